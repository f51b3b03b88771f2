name: reach
description: Trident's reach query, which counts the distinct people who follow anyone who has posted a URL.

sources:
  posts:
    fields: {url: text, author: text}
  follows:
    fields: {author: text, follower: text}

streams:
  authors_of_urls:
    from: posts
    steps:
      - group_by: [url]
      - persistent_aggregate:
          state: authors
          values: {authors: array_agg(author)}
  followers_of_authors:
    from: follows
    steps:
      - group_by: [author]
      - persistent_aggregate:
          state: followers
          values: {followers: array_agg(follower)}

queries:
  # GET /v1/topologies/reach/queries/reach?url=example.com/a
  reach:
    fields: {url: text}
    steps:
      - state_query: {state: authors, key: [url], values: {authors: authors}}
      - explode: {author: authors}
      - repartition: shuffle
      - parallelism_hint: 4
      - state_query: {state: followers, key: [author], values: {followers: followers}}
      - explode: {follower: followers}
      - aggregate: {reach: count(distinct follower)}

name: wordcount
description: Counts words, a word being a run of the letters a to z in lower-cased text.

sources:
  sentences:
    fields: {sentence: text}

streams:
  words:
    from: sentences
    steps:
      - explode:
          word: regexp_split_to_array(lower(sentence), '[^a-z]+')
      - filter: word <> ''
      - group_by: [word]
      - persistent_aggregate:
          state: counts
          values: {count: count(*)}

queries:
  # GET /v1/topologies/wordcount/queries/total?args=cat+dog sums the counts of those words.
  total:
    fields: {args: text}
    steps:
      - explode:
          word: string_to_array(lower(args), ' ')
      - state_query: {state: counts, key: [word], values: {n: count}}
      - aggregate: {total: sum(n)}

name: example
description: Bills the use of an API, meters it by the minute, and reports the slow requests. Correct a price, and the bills follow.

sources:
  requests:
    fields:
      time: timestamp
      customer: text
      route: text
      tokens: int
      ms: float
  # With a key, a source is a table, whose rows can be corrected and deleted.
  prices:
    key: [route]
    fields: {route: text, price: decimal}

views:
  # Decimal arithmetic is exact, so no cent is lost.
  bills:
    sql: |
      select customer, sum(tokens * price) as amount, sum(requests) as requests
      from (
        select customer, route, sum(tokens) as tokens, count(*) as requests
        from requests
        group by customer, route
      ) as used
      join prices using (route)
      group by customer

streams:
  metered:
    from: requests
    steps:
      - each:
          minute: date_trunc('minute', time)
      - group_by: [customer, route, minute]
      # These rows roll up to any one field of their key, the percentile too.
      - persistent_aggregate:
          state: usage
          ttl: 1d
          values:
            requests: count(*)
            tokens: sum(tokens)
            p99_ms: round(approx_percentile(ms, 0.99))

  slow:
    from: requests
    steps:
      - filter: ms > 900
      - output: slow_requests

queries:
  bill:
    fields: {customer: text}
    steps:
      - state_query: {state: bills, key: [customer], values: {amount: amount, requests: requests}}

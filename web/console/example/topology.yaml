name: example
description: Meters the use of an API by customer, route and minute, and reports the slow requests.

sources:
  requests:
    fields:
      time: timestamp
      customer: text
      route: text
      tokens: int
      ms: float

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

  billed:
    from: requests
    steps:
      - group_by: [customer]
      # Decimal arithmetic is exact, so no cent is lost.
      - persistent_aggregate:
          state: bills
          values:
            amount: sum(tokens * 0.00002)
            requests: count(*)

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

name: latency
description: Keeps latency percentiles by route and minute, and reports each five minutes that were slow.

sources:
  requests:
    fields: {time: timestamp, route: text, ms: float}

streams:
  # Read with ?rollup=route or ?rollup=minute: the percentiles of any larger group come out right.
  by_minute:
    from: requests
    steps:
      - each:
          minute: date_trunc('minute', time)
      - group_by: [route, minute]
      - persistent_aggregate:
          state: minutes
          ttl: 30d
          values:
            requests: count(*)
            p50: approx_percentile(ms, 0.5)
            p99: approx_percentile(ms, 0.99)

  slow:
    from: requests
    steps:
      - group_by: [route]
      - window:
          size: 5m
          time: time
          lateness: 30s
          idle: 1m
          values:
            p99: approx_percentile(ms, 0.99)
      - filter: p99 > 500
      - output: alerts

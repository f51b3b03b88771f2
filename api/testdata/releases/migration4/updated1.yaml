name: updated
retain: 36500d
sources:
  in:
    fields: {k: text, n: decimal}
streams:
  totals:
    from: in
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: totals, history: 36500d, values: {gone: min(n), total: sum(n), mean: avg(n)}}

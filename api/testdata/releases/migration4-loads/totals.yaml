sources:
  in:
    fields: {k: text, n: int}
streams:
  totals:
    from: in
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: totals, values: {total: sum(n)}}

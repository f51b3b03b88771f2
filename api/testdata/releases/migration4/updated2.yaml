name: updated
retain: 36500d
sources:
  in:
    fields: {k: text, n: decimal, note: text or null}
streams:
  totals:
    from: in
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: totals, history: 36500d, values: {mean: avg(n), kinds: count(distinct n), sum: sum(n)}}

name: members
retain: 36500d
sources:
  in:
    fields: {low: int, high: int}
streams:
  numbers:
    from: in
    steps:
      - explode: {i: "generate_series(low, high)"}
      - each: {k: i % 2, name: "'user-' || i"}
  fresh:
    from: numbers
    steps:
      - dedupe: {key: [i], within: 36500d}
      - dedupe: {key: [k, name], within: 36500d}
      - persistent_aggregate: {state: passed, values: {n: count(*), list: array_agg(i)}}
  totals:
    from: numbers
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: totals, values: {names: count(distinct name), thirds: count(distinct i / 3)}}
views:
  counted: select k, count(distinct i) as n, array_agg(i) as list from numbers group by k

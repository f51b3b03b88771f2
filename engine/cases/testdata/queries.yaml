name: a query merges its branches, in the order of the merge
topology:
  sources: {s: {fields: {k: text}}}
  queries:
    sizes:
      fields: {args: text}
      streams:
        short: {from: sizes, steps: [{map: {n: length(args)}}]}
        long: {from: sizes, steps: [{map: {n: length(args) * 2}}]}
      merge: [long, short]
    total:
      fields: {args: text}
      streams:
        long: {from: short, steps: [{map: {n: n * 2.5}}]}
        short: {from: total, steps: [{map: {n: length(args)}}]}
      merge: [short, long]
      steps: [{aggregate: {n: sum(n)}}]
    first:
      fields: {args: text}
      streams:
        wanted: {from: first, steps: [{map: {n: length(args)}}]}
        other: {from: first, steps: [{map: {word: upper(args)}}]}
      from: wanted
ordered: true
queries:
  - {name: sizes, args: {args: abc}, rows: [{n: 6}, {n: 3}]}
  - {name: total, args: {args: ab}, rows: [{n: 7}]}
  - {name: first, args: {args: abcd}, rows: [{n: 4}]}
---
name: a query joins a scan of one state with lookups of another
topology:
  sources:
    orders: {fields: {customer: text, amount: int}}
    limits: {fields: {customer: text, most: int}}
  streams:
    spend: {from: orders, steps: [{group_by: [customer]}, {persistent_aggregate: {state: spent, values: {total: sum(amount)}}}]}
    keep: {from: limits, steps: [{partition_persist: {state: allowed, key: [customer], values: [most]}}]}
  queries:
    against_limits:
      fields: {customers: text}
      streams:
        everyone:
          from: against_limits
          steps:
            - repartition: broadcast
            - state_query: {state: spent, scan: true, values: {customer: customer, total: total}}
            - project: [customer, total]
            - parallelism_hint: 3
        asked:
          from: against_limits
          steps:
            - explode: {customer: "string_to_array(customers, ' ')"}
            - state_query: {state: allowed, key: [customer], values: {most: most}}
            - project: [customer, most]
      join:
        - {from: asked, key: [customer]}
        - {from: everyone, key: [customer], optional: true}
      steps: [{each: {over: total > most}}]
batches:
  - push: {orders: [[a, 7], [b, 1], [a, 5], [d, 9]]}
  - push: {limits: [[a, 10], [b, 10]]}
queries:
  - name: against_limits
    args: {customers: a b c}
    rows:
      - {customer: a, most: 10, total: 12, over: true}
      - {customer: b, most: 10, total: 1, over: false}
      - {customer: c, most: null, total: null, over: null}

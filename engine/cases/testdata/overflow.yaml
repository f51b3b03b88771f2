name: a sum that overflows loses no tuple, and recovers
topology:
  sources: {s: {fields: {v: decimal}}}
  streams:
    t: {from: s, steps: [{persistent_aggregate: {state: t, values: {n: count(*), total: sum(v)}}}]}
batches:
  - {push: {s: [[1], ["99999999999999999999999999999999999999"], [2]]}, dead_letters: 1}
  - {push: {s: [["-99999999999999999999999999999999999999"]]}}
states: {t: [[4, 3]]}
---
name: only the value that overflows is null, in each batch that reaches its key
topology:
  sources: {s: {fields: {k: text, v: decimal}}}
  streams:
    t:
      from: s
      steps:
        - parallelism_hint: 3
        - group_by: [k]
        - persistent_aggregate: {state: t, values: {n: count(*), total: sum(v), mean: avg(v), shown: "coalesce(sum(v), 0)"}}
        - output: o
batches:
  - {push: {s: [[a, 9e37], [a, 9e37], [b, 1]]}, dead_letters: 2, outputs: {o: [[a, 2, null, 9e37, null], [b, 1, 1, 1, 1]]}}
  - {push: {s: [[b, 3]]}, outputs: {o: [[b, 2, 4, 2, 4]]}}
  - {push: {s: [[a, 6]]}, dead_letters: 2}
states: {t: [[a, 3, null, 60000000000000000000000000000000000002, null], [b, 2, 4, 2, 4]]}
---
name: a huge decimal does not round the cents away for good
topology:
  sources: {s: {fields: {v: decimal}}}
  streams:
    t: {from: s, steps: [{persistent_aggregate: {state: t, values: {total: sum(v)}}}, {output: o}]}
batches:
  - {push: {s: [[0.25], [9e37]]}, outputs: {o: [[90000000000000000000000000000000000000]]}}
  - {push: {s: [[0.01], [-9e37]]}, outputs: {o: [[0.26]]}}
---
name: a sum of floats comes back with its ordinary values
topology:
  sources: {s: {fields: {f: float}}}
  streams: {x: {from: s, steps: [{persistent_aggregate: {state: t, values: {total: sum(f), mean: avg(f)}}}, {output: o}]}}
batches:
  - push: {s: [[1], [1.5e308]]}
  - {push: {s: [[1.5e308], [2.5]]}, dead_letters: 1, outputs: {o: [[null, 0.75e308]]}}
  - {push: {s: [[-1.5e308]]}, outputs: {o: [[1.5e308, 0.3e308]]}}
  - push: {s: [[-1.5e308], [3.5]]}
states: {t: [[7, 1]]}
---
name: a variance that overflows is null, and its root is shown
topology:
  sources: {s: {fields: {f: float, d: decimal}}}
  streams:
    x:
      from: s
      steps:
        - parallelism_hint: 2
        - persistent_aggregate: {state: t, values: {n: count(*), vf: variance(f), sf: stddev(f), vd: variance(d), sd: stddev(d)}}
batches:
  - {push: {s: [[1, 1], [2e200, 2e30], [2, 2]]}, dead_letters: 2}
  - {push: {s: [[3, 3]]}, dead_letters: 2}
states: {t: [[4, null, 1.0e200, null, 1.0e30]]}
---
name: a variance comes back once enough tuples have thinned it
topology:
  sources: {s: {fields: {f: float}}}
  streams: {x: {from: s, steps: [{persistent_aggregate: {state: t, values: {v: variance(f)}}}]}}
batches:
  - {push: {s: [[0], [2e154]]}, dead_letters: 1}
  - push: {s: [[0], [0]]}
states: {t: [[1.0e308]]}
---
name: the spread of the largest floats of both signs
topology:
  sources: {s: {fields: {f: float}}}
  streams: {x: {from: s, steps: [{aggregate: {n: count(*), s: stddev(f), mean: avg(f)}}, {output: o}]}}
batches:
  - {push: {s: [[1.7e308], [-1.7e308], [0]]}, outputs: {o: [[3, 1.7e308, 0]]}}
  - {push: {s: [[1.7e308], [-1.7e308]]}, outputs: {o: [[2, null, 0]]}, dead_letters: 1}
---
name: the aggregates of one batch and of a query overflow only if their result does
topology:
  sources: {s: {fields: {v: decimal}}}
  streams:
    whole: {from: s, steps: [{parallelism_hint: 2}, {aggregate: {n: count(*), total: sum(v)}}, {output: whole}]}
    part: {from: s, steps: [{repartition: global}, {partition_aggregate: {n: count(*), total: sum(v)}}, {output: part}]}
  queries:
    q: {fields: {all: decimal array}, steps: [{explode: {v: all}}, {aggregate: {total: sum(v)}}]}
batches:
  - {push: {s: [[9e37], [9e37], [9e37], [9e37]]}, dead_letters: 2, outputs: {whole: [[4, null]], part: [[4, null]]}}
  - {push: {s: [[9e37], [9e37], [5], [-9e37], [-9e37]]}, outputs: {whole: [[5, 5]], part: [[5, 5]]}}
queries: [{name: q, args: [[9e37, 9e37, 1, -9e37, -9e37]], rows: [[1]]}]
---
name: windows keep the tuples of a piece that overflows
topology:
  sources: {s: {fields: {t: timestamp, v: decimal}}}
  streams:
    tumbling: {from: s, steps: [{window: {time: t, size: 1m, values: {n: count(*), total: sum(v)}}}, {project: [n, total]}, {output: tumbling}]}
    sliding: {from: s, steps: [{window: {time: t, size: 2m, slide: 1m, values: {n: count(*), total: sum(v)}}}, {project: [n, total]}, {output: sliding}]}
    session: {from: s, steps: [{window: {time: t, gap: 5m, values: {n: count(*), total: sum(v)}}}, {project: [n, total]}, {output: session}]}
    counted: {from: s, steps: [{window: {count: 4, values: {n: count(*), total: sum(v)}}}, {output: counted}]}
batches:
  - push: {s: [["2020-01-01T00:00:01Z", 9e37], ["2020-01-01T00:00:02Z", 9e37], ["2020-01-01T00:00:03Z", 7]]}
  - push: {s: [["2020-01-01T00:01:01Z", -9e37]]}
    watermark: "2020-01-01T01:00:00Z"
    dead_letters: 2
    outputs:
      tumbling: [[3, null], [1, -9e37]]
      sliding: [[3, null], [4, 90000000000000000000000000000000000007], [1, -9e37]]
      session: [[4, 90000000000000000000000000000000000007]]
      counted: [[4, 90000000000000000000000000000000000007]]

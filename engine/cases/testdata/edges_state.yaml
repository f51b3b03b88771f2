name: the aggregates of no tuples
topology:
  sources: {s: {fields: {n: int, f: float, b: bool}}}
  streams:
    x:
      from: s
      steps:
        - aggregate:
            {c: count(n), d: count(distinct n), s: sum(n), sf: sum(f), a: avg(n), m: min(n), all: bool_and(b), any: bool_or(b),
             sd: stddev(f), v: variance(n), list: array_agg(n), first: first(n), by: "max_by(n, f)"}
        - output: out
batches: [{push: {s: []}, outputs: {out: [[0, 0, 0, 0, null, null, null, null, null, null, null, null, null]]}}]
---
name: equal numbers are one key, in a group, a distinct count, an array and json
topology:
  sources: {s: {fields: {d: decimal, f: float, j: json}}}
  streams:
    x:
      from: s
      steps:
        - parallelism_hint: 3
        - each: {a: "array[d]"}
        - group_by: [d, f, j, a]
        - persistent_aggregate: {state: groups, values: {c: count(*), n: count(distinct d), m: count(distinct j)}}
        - parallelism_hint: 5
batches:
  - push: {s: [[1.5, 0, {a: 1, b: [2]}], [1.50, "-0", {b: [2.0], a: 1.00}]]}
  - push: {s: [[15e-1, "-0.0", {a: 1e0, b: [2]}]]}
states: {groups: [[1.5, 0, {a: 1, b: [2]}, [1.5], 3, 1, 1]]}
---
name: groups come in the order of their first tuple, when partitions have combined too
topology:
  sources: {s: {fields: {k: text or null}}}
  streams: {x: {from: s, steps: [{parallelism_hint: 3}, {group_by: [k]}, {aggregate: {c: count(*)}}, {output: out}]}}
ordered: true
batches: [{push: {s: [[z], [null], [a], [z], [m], [null]]}, outputs: {out: [[z, 2], [null, 2], [a, 1], [m, 1]]}}]
---
name: top puts nulls last either way, and keeps the order of ties
topology:
  sources: {s: {fields: {id: int, v: int or null}}}
  streams:
    up: {from: s, steps: [{parallelism_hint: 2}, {top: {n: 9, by: [v]}}, {project: [id]}, {output: up}]}
    down: {from: s, steps: [{top: {n: 3, by: [-v]}}, {project: [id]}, {output: down}]}
ordered: true
batches: [{push: {s: [[1, null], [2, 5], [3, 7], [4, 5], [5, 5]]}, outputs: {up: [[2], [4], [5], [3], [1]], down: [[3], [2], [4]]}}]
---
name: array_agg keeps nulls and order, and min_by keeps a null value, across partitions and batches
topology:
  sources: {s: {fields: {x: text or null, y: int or null}}}
  streams:
    x:
      from: s
      steps:
        - parallelism_hint: 2
        - persistent_aggregate: {state: all, values: {xs: array_agg(x), low: "min_by(x, y)", high: "max_by(x, y)", last: last(x)}}
batches:
  - push: {s: [[a, null], [null, 1], [b, 9]]}
  - push: {s: [[c, 1], [d, 9], [null, null]]}
states: {all: [[[a, null, b, c, d, null], null, b, d]]}
---
name: a failing expression around the calls is null, and the accumulators go on
topology:
  sources: {s: {fields: {k: text, a: int, b: int}}}
  streams:
    x: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: r, values: {ratio: sum(a) / sum(b), c: count(*)}}}, {output: out}]}
batches:
  - {push: {s: [[k, 4, 0]]}, outputs: {out: [[k, null, 1]]}, dead_letters: 1}
  - {push: {s: [[other, 1, 1]]}, outputs: {out: [[other, 1, 1]]}}
  - {push: {s: [[k, 2, 3]]}, outputs: {out: [[k, 2, 2]]}}
states: {r: [[k, 2, 2], [other, 1, 1]]}
---
name: a state has no row until a tuple has counted, and a filter shields its argument
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: bare, values: {v: sum(6 / n)}}}, {output: out}]}
    y: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: shielded, values: {v: sum(6 / n) filter (where n <> 0)}}}]}
    z: {from: s, steps: [{filter: n > 9}, {persistent_aggregate: {state: keyless, values: {c: count(*)}}}, {output: none}]}
batches: [{push: {s: [[a, 0], [b, 2]]}, outputs: {out: [[b, 3]], none: []}, dead_letters: 1}]
states: {bare: [[b, 3]], shielded: [[a, 0], [b, 3]], keyless: []}
---
name: a combiner that fails in several partitions makes one dead letter
topology:
  aggregators: {product: {args: {x: int}, type: int, zero: 1, init: x, combine: a * b}}
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x: {from: s, steps: [{parallelism_hint: 2}, {group_by: [k]}, {persistent_aggregate: {state: p, values: {p: product(n), c: count(*)}}}]}
batches:
  - push: {s: [[a, 4000000000]]}
  - {push: {s: [[b, 4000000000], [b, 4000000000], [b, 4000000000], [b, 4000000000]]}, dead_letters: 1}
  - {push: {s: [[a, 4000000000], [c, 2]]}, dead_letters: 1}
states: {p: [[a, 4000000000, 1], [c, 2, 1]]}
---
name: two general aggregators cross, and an empty one leaves nothing
topology:
  aggregators:
    each_of: {args: {x: int}, type: int array, init: "array[]::int[]", reduce: "array_append(acc, x)", complete: acc}
  sources: {s: {fields: {n: int}}}
  streams: {x: {from: s, steps: [{aggregate: {a: each_of(n), c: count(*), b: each_of(-n) filter (where n > 1)}}, {output: out}]}}
batches:
  - {push: {s: [[2], [3]]}, outputs: {out: [[2, 2, -2], [2, 2, -3], [3, 2, -2], [3, 2, -3]]}}
  - {push: {s: [[1]]}, outputs: {out: []}}
---
name: a lookup finds the null group, a keyless state, and a key of a wider type
topology:
  sources: {s: {fields: {k: int or null}}, ask: {fields: {d: decimal or null}}}
  streams:
    x: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: by_k, values: {c: count(*)}}}, {parallelism_hint: 4}]}
    y: {from: s, steps: [{persistent_aggregate: {state: all, values: {mean: avg(k)}}}]}
    z:
      from: ask
      steps:
        - state_query: {state: by_k, key: [d], values: {c: c}}
        - state_query: {state: all, key: [], values: {mean: mean}}
        - output: out
batches:
  - {push: {ask: [[1]]}, outputs: {out: [[1, null, null]]}}
  - push: {s: [[1], [null], [null], [2]]}
  - {push: {ask: [[1.0], [1.5], [null]]}, outputs: {out: [[1, 1, 1.5], [1.5, null, 1.5], [null, 2, 1.5]]}}
---
name: a scan goes by key, whatever the order of arrival
topology:
  sources: {s: {fields: {k: decimal or null}}, ask: {fields: {n: int}}}
  streams:
    x: {from: s, steps: [{partition_persist: {state: keys, key: [k], values: []}}, {parallelism_hint: 3}]}
    y: {from: ask, steps: [{state_query: {state: keys, scan: true, values: {k: k}}}, {project: [k]}, {output: out}]}
  queries: {all: {fields: {}, steps: [{state_query: {state: keys, scan: true, values: {k: k}}}]}}
ordered: true
batches:
  - push: {s: [[10], [null], [-2], [9.5]]}
  - push: {s: [[-10], [0]]}
  - {push: {ask: [[1]]}, outputs: {out: [[-10], [-2], [0], [9.5], [10], [null]]}}
queries: [{name: all, args: {}, rows: [[-10], [-2], [0], [9.5], [10], [null]]}]
---
name: a removed key can come back, a null delete_if stores, and a failing one changes nothing
topology:
  sources: {s: {fields: {k: text, v: int or null}}}
  streams: {x: {from: s, steps: [{partition_persist: {state: last, key: [k], values: [v], delete_if: 1 / v < 0}}, {output: out}]}}
batches:
  - {push: {s: [[a, 1], [b, null], [c, -1]]}, outputs: {out: [[a, 1], [b, null]]}}
  - {push: {s: [[a, -1], [b, 0]]}, outputs: {out: []}, dead_letters: 1}
  - {push: {s: [[a, 2]]}, outputs: {out: [[a, 2]]}}
states: {last: [[a, 2], [b, null]]}
---
name: delete_if is asked of a key's last tuple only
topology:
  sources: {s: {fields: {k: text, v: int}}}
  streams: {x: {from: s, steps: [{partition_persist: {state: last, key: [k], values: [v], delete_if: v < 0}}]}}
batches: [{push: {s: [[a, -1], [a, 1], [b, 1], [b, -1]]}}]
states: {last: [[a, 1]]}
---
name: the parts of a cut push see each other's state
topology:
  batch_size: 1
  sources: {s: {fields: {k: text}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: doubled, key: [k], values: {before: n}}
        - each: {n: "(coalesce(before, 1) * 2)::int"}
        - partition_persist: {state: doubled, key: [k], values: [n]}
batches: [{push: {s: [[a], [a], [a]]}}]
states: {doubled: [[a, 8]]}
---
name: a value whose type depends on itself needs a cast
topology:
  sources: {s: {fields: {k: text}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: loop, key: [k], values: {n: n}}
        - partition_persist: {state: loop, key: [k], values: [n]}
refused: [loop, cast]
---
name: every type is stored and comes back, at its extremes
topology:
  sources:
    s: {fields: {t: text, i: int, f: float, d: decimal, at: timestamp, j: json, ts: timestamp array, js: json array, bs: "bool[]"}}
  streams:
    x: {from: s, steps: [{partition_persist: {state: by_all, key: [t, i, f, d, at, j, ts, js, bs], values: []}}]}
    y: {from: s, steps: [{partition_persist: {state: whole, key: [], values: [t, i, f, d, at, j, ts, js, bs]}}]}
batches:
  - push:
      s: &extremes
        - ["\\N\t\"'{,}\U0001F600", -9223372036854775808, 5e-324, -99999999999999999999999999999999999999, "0001-01-01T00:00:00Z",
           {"": [9007199254740993, null]}, ["9999-12-31T23:59:59.999999Z", null], ["NULL", {}, null], []]
states: {by_all: *extremes, whole: *extremes}
---
name: a query has defaults, partitions, and the id of the batch that it sees
topology:
  sources: {s: {fields: {n: int}}}
  queries:
    q:
      fields: {n: {type: int, default: 3}, note: text or null}
      steps:
        - explode: {i: "generate_series(1, n)"}
        - repartition: shuffle
        - parallelism_hint: 2
        - partition_aggregate: {total: sum(i), note: last(note)}
        - each: {id: batch_id()}
ordered: true
batches: [{push: {s: []}}, {push: {s: [[1]]}}]
queries:
  - {name: q, args: {}, rows: [[4, null, 2], [2, null, 2]]}
  - {name: q, args: {n: 1, note: x}, rows: [[1, x, 2], [0, null, 2]]}
---
name: a lookup's key must fit the state's
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x: {from: s, steps: [{group_by: [k]}, {persistent_aggregate: {state: counts, values: {c: count(*)}}}]}
    type: {from: s, steps: [{state_query: {state: counts, key: [n], values: {c: c}}}]}
    width: {from: s, steps: [{state_query: {state: counts, key: [k, n], values: {c: c}}}]}
    name: {from: s, steps: [{state_query: {state: cuonts, key: [k], values: {c: c}}}]}
refused: [streams.type, streams.width, '"counts"?']

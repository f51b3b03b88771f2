name: the expressions of each see only the step's input
topology:
  sources: {s: {fields: {n: int}}}
  streams: {x: {from: s, steps: [{each: {twice: n * 2, more: twice + 1}}]}}
refused: [twice, "streams.x.steps[0]"]
---
name: map can swap two fields
topology:
  sources: {s: {fields: {a: int, b: int}}}
  streams: {x: {from: s, steps: [{map: {a: b, b: a}}, {output: out}]}}
batches: [{push: {s: [[1, 2]]}, outputs: {out: [{a: 2, b: 1}]}}]
---
name: explode keeps null elements, and skips null and empty arrays
topology:
  sources: {s: {fields: {id: int, xs: int array or null}}}
  streams: {x: {from: s, steps: [{explode: {x: xs}}, {drop: [xs]}, {output: out}]}}
ordered: true
batches: [{push: {s: [[1, [5, null]], [2, null], [3, []], [4, [6]]]}, outputs: {out: [[1, 5], [1, null], [4, 6]]}}]
---
name: a series reaches the last int, and a null or falling one is empty
topology:
  sources: {s: {fields: {a: int or null, b: int}}}
  streams: {x: {from: s, steps: [{explode: {i: "generate_series(a, b)"}}, {project: [i]}, {output: out}]}}
batches:
  - push: {s: [[9223372036854775806, 9223372036854775807], [null, 1], [2, 1]]}
    outputs: {out: [[9223372036854775806], [9223372036854775807]]}
---
name: a tuple that fails in one branch goes on in the other, and a field that nothing reads still fails it
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    risky: {from: s, steps: [{each: {unread: 1 / n, too: 2 / n}}, {aggregate: {c: count(*)}}, {output: survivors}]}
    safe: {from: s, steps: [{aggregate: {c: count(*)}}, {output: all}]}
batches: [{push: {s: [[0], [1]]}, outputs: {survivors: [[1]], all: [[2]]}, dead_letters: 1}]
---
name: a constant fails only when it is reached
topology:
  sources: {s: {fields: {n: int}}}
  streams: {x: {from: s, steps: [{map: {v: "case when n > 0 then n else 1 / 0 end"}}, {output: out}]}}
batches:
  - {push: {s: [[1]]}, outputs: {out: [[1]]}}
  - {push: {s: [[0], [2]]}, outputs: {out: [[2]]}, dead_letters: 1}
---
name: a YAML number is a decimal, and a YAML boolean an expression
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    x: {from: s, steps: [{filter: true}, {map: {a: 0.1, b: 0.20}}, {map: {exact: a + b = 0.3, text: "b::text"}}, {output: out}]}
batches: [{push: {s: [[1]]}, outputs: {out: [[true, "0.20"]]}}]
---
name: a value past a limit costs its tuple only, however large its neighbours are
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    x: {from: s, steps: [{each: {t: "repeat('x', n)"}}, {map: {length: length(t)}}, {output: out}]}
    y: {from: s, steps: [{aggregate: {longest: "max(length(lpad('', n)))", c: count(*)}}, {output: totals}]}
ordered: true
batches:
  - push: {s: [[8000000], [1], [8000000], [1000000000000], [7000000]]}
    outputs: {out: [[8000000], [1], [8000000], [7000000]], totals: [[8000000, 4]]}
    dead_letters: 2
---
name: a name matches exactly before it matches ignoring case, in steps too
topology:
  sources: {s: {fields: {id: int, ID: int, Name: text}}}
  streams:
    x: {from: s, steps: [{map: {a: id, b: ID, c: NAME}}, {group_by: [C]}, {aggregate: {d: sum(A - B)}}, {output: out}]}
batches: [{push: {s: [{id: 5, ID: 2, name: n}]}, outputs: {out: [[n, 3]]}}]
---
name: a tuple with no fields still counts
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    x: {from: s, steps: [{drop: [n]}, {output: empty}, {repartition: shuffle}, {parallelism_hint: 2}, {aggregate: {c: count(*)}}, {output: out}]}
batches: [{push: {s: [[1], [2], [3]]}, outputs: {empty: [[], [], []], out: [[3]]}}]
---
name: shuffle starts at the sender's index, afresh in each batch
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    x:
      from: s
      steps: [{parallelism_hint: 2}, {repartition: shuffle}, {parallelism_hint: 3}, {each: {p: partition_index()}}, {output: out}]
ordered: true
batches:
  - {push: {s: [[1], [2], [3], [4], [5]]}, outputs: {out: [[1, 0], [2, 1], [4, 1], [3, 2], [5, 2]]}}
  - {push: {s: [[6]]}, outputs: {out: [[6, 0]]}}
---
name: a partitioner's array sends a tuple once to each partition, and null is a dead letter
topology:
  sources: {s: {fields: {id: int, to: int array or null}}}
  streams:
    x: {from: s, steps: [{partition: to}, {parallelism_hint: 3}, {map: {id: id, p: partition_index()}}, {output: out}]}
ordered: true
batches:
  - push: {s: [[1, [0, 3, -1, 2]], [2, []], [3, null], [4, [-9223372036854775808]]]}
    outputs: {out: [[1, 0], [4, 1], [1, 2]]}
    dead_letters: 1
---
name: a hint in one branch holds for the other, and through a merge
topology:
  sources: {a: {fields: {n: int}}, b: {fields: {n: int}}}
  streams:
    wide: {from: a, steps: [{parallelism_hint: 2}]}
    both: {merge: [a, b], steps: [{each: {p: partition_index()}}, {output: out}]}
parallelism: {sources.a: 2, sources.b: 2, streams.both: 2}
ordered: true
batches: [{push: {b: [[3], [4]], a: [[1], [2]]}, outputs: {out: [[1, 0], [3, 0], [2, 1], [4, 1]]}}]
---
name: a merge with a repartitioned branch of itself leaves no cycle
topology:
  sources: {s: {fields: {n: int}}}
  streams:
    total: {from: s, steps: [{aggregate: {n: count(*)}}]}
    all: {merge: [total, s], steps: [{output: out}]}
ordered: true
batches: [{push: {s: [[7], [8]]}, outputs: {out: [[2], [7], [8]]}}]
---
name: a merge widens numbers, and can read one stream twice
topology:
  sources: {a: {fields: {n: int}}, b: {fields: {m: decimal or null}}}
  streams: {x: {merge: [a, b, a], steps: [{map: {half: n / 2}}, {output: out}]}}
ordered: true
batches: [{push: {a: [[1]], b: [[3], [null]]}, outputs: {out: [[0.5], [1.5], [null], [0.5]]}}]
---
name: a join's rows come by key, with the first side outermost, and its keys widen
topology:
  sources: {a: {fields: {k: int, x: text}}, b: {fields: {j: decimal, y: text}}}
  streams: {j: {join: [{from: a, key: [k]}, {from: b, key: [j]}], steps: [{output: out}]}}
ordered: true
batches:
  - push: {b: [[1.0, p], [2, q], [2.00, r], [2.5, s]], a: [[2, a], [1, b], [2, c]]}
    outputs: {out: [{k: 2, x: a, y: q}, [2, a, r], [2, c, q], [2, c, r], [1, b, p]]}
---
name: a join of three sides, one optional, on a key of which a part is null
topology:
  sources:
    a: {fields: {k: int, l: text or null, x: int}}
    b: {fields: {y: int, l: text or null, k: int}}
    c: {fields: {k: int, l: text, z: int}}
  streams:
    j:
      join: [{from: a, key: [k, l], optional: true}, {from: b, key: [k, l]}, {from: c, key: [k, l], optional: true}]
      steps: [{output: out}]
batches:
  - push: {a: [[1, m, 10], [2, null, 11], [3, m, 12]], b: [[20, m, 1], [21, null, 2], [22, n, 4]], c: [[4, n, 30], [3, m, 31]]}
    outputs: {out: [[1, m, 10, 20, null], [2, null, null, 21, null], [4, n, null, 22, 30]]}
---
name: a join whose names collide needs fields
topology:
  sources: {a: {fields: {k: int, v: int}}, b: {fields: {k: int, v: int}}}
  streams: {j: {join: [{from: a, key: [k]}, {from: b, key: [k]}]}}
refused: [streams.j, fields]
---
name: each part of a cut push has that run of each source
topology:
  batch_size: 2
  sources: {a: {fields: {n: int}}, b: {fields: {n: int}}}
  streams: {x: {merge: [a, b], steps: [{aggregate: {all: array_agg(n), id: batch_id()}}, {output: out}]}}
ordered: true
batches:
  - {push: {a: [[1], [2], [3]], b: [[4], [5], [6], [7], [8]]}, outputs: {out: [[[1, 2, 4, 5], 1], [[3, 6, 7], 2], [[8], 3]]}}
  - {push: {b: []}, outputs: {out: [[null, 4]]}}
---
name: an output has one writer, and two field names are reserved
topology:
  sources: {s: {fields: {_key: int}}}
  streams:
    x: {from: s, steps: [{output: twice}]}
    y: {from: s, steps: [{each: {_batch_id: 1}}, {output: twice}, {parallelism_hint: 257}]}
refused: [_key, _batch_id, twice, "256"]
---
name: a source and a stream cannot share a name
topology:
  sources: {s: {fields: {n: int}}, same: {fields: {n: int}}}
  streams: {same: {from: s}}
refused: [streams.same]
---
name: json has no order
topology:
  sources: {s: {fields: {j: json}}}
  streams:
    x: {from: s, steps: [{top: {n: 1, by: [j]}}]}
    y: {from: s, steps: [{aggregate: {m: max(j)}}]}
    z: {from: s, steps: [{filter: j < j}]}
refused: [streams.x, streams.y, streams.z, order]

name: a tuple replaces the row of its key, and an equal one changes nothing
topology:
  sources: {orders: {key: [id], fields: {status: text, id: int, total: decimal or null}}}
  streams: {changed: {from: orders, steps: [output: changed]}}
batches:
  - push: {orders: [[new, 1, 10], [new, 2, null], [new, 1, 10], [paid, 1, 10]]}
    outputs: {changed: [[new, 1, 10], [new, 2, null], [paid, 1, 10]]}
  - push: {orders: [[paid, 1, 10], [new, 2, null], [new, 2, 5]]}
    outputs: {changed: [[new, 2, 5]]}
states: {orders: [[1, paid, 10], [2, new, 5]]}
ordered: true
---
name: a lower version does not replace a row, and an equal one does
topology:
  sources: {s: {key: [shop, id], version: at, fields: {id: int, shop: text, at: timestamp, v: text}}}
batches:
  - push: {s: [[1, a, "2026-01-02", second], [1, a, "2026-01-01", first], [1, b, "2026-01-01", other]]}
  - push: {s: [[1, a, "2026-01-01", first], [1, b, "2026-01-01", mended]]}
states: {s: [[a, 1, "2026-01-02T00:00:00Z", second], [b, 1, "2026-01-01T00:00:00Z", mended]]}
---
name: a deletion keeps its version, even if it comes before its row
topology:
  sources: {s: {key: [id], version: v, delete_if: gone, fields: {id: int, v: int, gone: {type: bool, default: false}}}}
  streams: {changed: {from: s, steps: [project: [id, v], output: changed]}}
batches:
  - push: {s: [{id: 1, v: 1}, [1, 2, true], [2, 5, true], {id: 3, v: 4}, [3, 3, true], [4, 1, true], [4, 3, true], [4, 2, true]]}
    outputs: {changed: [[1, 1], [3, 4]]}
  - push: {s: [{id: 1, v: 1}, {id: 2, v: 4}, {id: 4, v: 2}]}
    outputs: {changed: []}
  - push: {s: [{id: 1, v: 3}, {id: 2, v: 5}]}
states: {s: [[1, 3, false], [2, 5, false], [3, 4, false]]}
---
name: without a version, tuples delete and write in their order
topology:
  sources: {s: {key: [id], delete_if: 10 / n < 0, fields: {id: int, n: int}}}
batches:
  - push: {s: [[1, 1], [1, -1], [2, -1], [2, 2], [3, 3], [3, 0]]}
    dead_letters: 1
states: {s: [[2, 2], [3, 3]]}
---
name: a row that is deleted by its key leaves no version behind
topology:
  sources: {s: {key: [id], version: v, fields: {v: int, id: text}}}
batches:
  - push: {s: [[5, a], [5, b], [5, c]]}
    delete: {s: [[c]]}
  - delete: {s: [[a], {id: nothing}]}
  - push: {s: [[1, a], [1, b]]}
states: {s: [[a, 1], [b, 5]]}
---
name: a lookup sees the table as the previous batch left it
topology:
  sources:
    prices: {key: [model], delete_if: price is null, fields: {price: int or null, model: text}}
    usage: {fields: {model: text}}
  streams:
    spread: {from: prices, steps: [parallelism_hint: 3]}
    priced:
      from: usage
      steps: [state_query: {state: prices, key: [model], values: {price: price}}, output: priced]
  queries:
    total: {steps: [state_query: {state: prices, scan: true, values: {price: price}}, aggregate: {total: sum(price)}]}
batches:
  - push: {prices: [[1, a], [2, b], [3, c]], usage: [[a]]}
    outputs: {priced: [[a, null]]}
  - push: {prices: [[null, a], [10, a], [20, b], [null, b]], usage: [[a], [b]]}
    outputs: {priced: [[a, 1], [b, 2]]}
  - push: {usage: [[a], [b], [c]]}
    outputs: {priced: [[a, 10], [b, null], [c, 3]]}
    delete: {prices: [[c]]}
  - push: {usage: [[c]]}
    outputs: {priced: [[c, null]]}
queries: [{name: total, rows: [[10]]}]
---
name: counting the versions of rows is refused
topology:
  sources: {orders: {key: [id], fields: {id: int, status: text}}}
  streams: {b: {from: orders, steps: [group_by: [status], persistent_aggregate: {state: counts, values: {n: count(*)}}]}}
refused: ["streams.b.steps[1]", orders, as_events]
---
name: as_events counts the versions of rows, and no repeat
topology:
  sources: {orders: {key: [id], fields: {id: int, status: text}}}
  streams: {b: {from: orders, steps: [as_events: true, group_by: [status], persistent_aggregate: {state: counts, values: {n: count(*)}}]}}
batches: [{push: {orders: [[1, new], [1, new], [2, new]]}}, {push: {orders: [[1, paid], [2, new]]}}]
states: {counts: [[new, 2], [paid, 1]]}

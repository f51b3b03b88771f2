name: two deposits in one push both count, and each new row is passed on
topology:
  sources: {s: {fields: {account: text, amount: decimal}}}
  streams:
    b:
      from: s
      steps:
        - state_query: {state: balances, key: [account], values: {previous: balance}}
        - each: {balance: "coalesce(previous::decimal, 0) + amount"}
        - partition_persist: {state: balances, key: [account], values: [balance]}
        - output: stored
  queries:
    balance: {fields: {account: text}, steps: [{state_query: {state: balances, key: [account], values: {balance: balance}}}]}
ordered: true
batches:
  - {push: {s: [[a, 10], [b, 1], [a, 5], [c, 2]]}, outputs: {stored: [[a, 10], [b, 1], [a, 15], [c, 2]]}}
  - {push: {s: []}, outputs: {stored: []}}
  - {push: {s: [[a, 1], [a, 1]]}, outputs: {stored: [[a, 16], [a, 17]]}}
states: {balances: [[a, 17], [b, 1], [c, 2]]}
queries: [{name: balance, args: {account: a}, rows: [[a, 17]]}]
---
name: turns follow the push, whatever a shuffle does, and a branch sees what was refused
topology:
  sources: {s: {fields: {account: text, amount: int}}}
  streams:
    tried:
      from: s
      steps:
        - repartition: shuffle
        - parallelism_hint: 3
        - state_query: {state: balances, key: [account], values: {previous: balance}}
        - each: {balance: "coalesce(previous::int, 0) + amount"}
    good: {from: tried, steps: [{filter: balance >= 0}, {partition_persist: {state: balances, key: [account], values: [balance]}}]}
    bad: {from: tried, steps: [{filter: balance < 0}, {aggregate: {n: count(*), short: sum(balance)}}, {output: refused}]}
batches:
  - {push: {s: [[a, 10], [a, -8], [a, -8], [a, 1], [a, -4], [a, -3]]}, outputs: {refused: [[2, -7]]}}
states: {balances: [[a, 0]]}
---
name: branches of one source take turns in the order of the push, and several sources in that of the merge
topology:
  sources: {s: {fields: {k: text, op: text, n: int}}, reset: {fields: {k: text, v: int}}}
  streams:
    add:
      from: s
      steps: [{filter: "op = '+'"}, {state_query: {state: t, key: [k], values: {old: v}}}, {map: {k: k, v: "old::int + n"}}]
    multiply:
      from: s
      steps: [{filter: "op = '*'"}, {state_query: {state: t, key: [k], values: {old: v}}}, {map: {k: k, v: "old::int * n"}}]
    all: {merge: [reset, add, multiply], steps: [{partition_persist: {state: t, key: [k], values: [v]}}]}
batches: [{push: {s: [[a, "*", 2], [a, "+", 1], [a, "*", 10], [a, "+", 3]], reset: [[a, 1]]}}]
states: {t: [[a, 33]]}
---
name: the elements of one tuple take turns
topology:
  sources: {s: {fields: {line: text}}}
  streams:
    words:
      from: s
      steps:
        - explode: {word: "string_to_array(line, ' ')"}
        - state_query: {state: counts, key: [word], values: {old: n}}
        - each: {n: "coalesce(old::int, 0) + 1"}
        - partition_persist: {state: counts, key: [word], values: [n]}
batches: [{push: {s: [[a b a], [a]]}}]
states: {counts: [[a, 3], [b, 1]]}
---
name: a transfer reads one key and writes two, which may be the same
topology:
  sources: {open: {fields: {account: text, balance: int}}, transfers: {fields: {payer: text, payee: text, amount: int}}}
  streams:
    legs:
      from: transfers
      steps:
        - state_query: {state: balances, key: [payer], values: {funds: balance}}
        - filter: funds::int >= amount
        - explode: {sign: "array[-1, 1]"}
        - each: {account: "case when sign < 0 then payer else payee end"}
        - state_query: {state: balances, key: [account], values: {old: balance}}
        - map: {account: account, balance: "coalesce(old::int, 0) + sign * amount"}
    all: {merge: [open, legs], steps: [{partition_persist: {state: balances, key: [account], values: [balance]}}, {parallelism_hint: 4}]}
batches: [{push: {open: [[a, 10]], transfers: [[a, b, 7], [a, c, 7], [b, c, 5], [c, c, 5]]}}]
states: {balances: [[a, 3], [b, 2], [c, 5]]}
---
name: a deleted key starts afresh, and a failed tuple changes nothing
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [k], values: {found: k, old: total}}
        - output: seen
        - each: {total: "coalesce(old::int, 100) + n"}
        - partition_persist: {state: t, key: [k], values: [total], delete_if: 10 / n = 10}
ordered: true
batches:
  - push: {s: [[a, 5], [b, 5]]}
  - push: {s: [[a, 1], [a, 2], [a, 0], [a, 3], [b, 2], [b, 1]]}
    outputs: {seen: [[a, 1, a, 105], [a, 2, null, null], [a, 0, a, 102], [a, 3, a, 102], [b, 2, b, 105], [b, 1, b, 107]]}
    dead_letters: 1
states: {t: [[a, 105]]}
---
name: a state with no key numbers the tuples, and other streams see it as the previous batch left it
topology:
  sources: {s: {fields: {k: text}}}
  streams:
    numbered:
      from: s
      steps:
        - parallelism_hint: 2
        - state_query: {state: last, key: [], values: {old: id}}
        - each: {id: "coalesce(old::int, 0) + 1"}
        - partition_persist: {state: last, key: [], values: [id]}
        - state_query: {state: last, key: [], values: {before: id}}
        - output: after
    beside: {from: s, steps: [{state_query: {state: last, key: [], values: {id: id}}}, {output: beside}]}
batches:
  - {push: {s: [[a], [b]]}, outputs: {after: [[1, null], [2, null]], beside: [[a, null], [b, null]]}}
  - {push: {s: [[c], [d]]}, outputs: {after: [[3, 2], [4, 2]], beside: [[c, 2], [d, 2]]}}
---
name: equal numbers of different types and spellings are one key
topology:
  sources: {s: {fields: {id: decimal or null}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [id], values: {old: n}}
        - map: {id: "id::int", n: "coalesce(old::int, 0) + 1"}
        - partition_persist: {state: t, key: [id], values: [n]}
batches: [{push: {s: [[1], ["1.00"], [null], [1], [null]]}}]
states: {t: [[1, 3], [null, 2]]}
---
name: two states that read each other are each seen as they were before the tuple
topology:
  sources: {s: {fields: {k: text}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: right, key: [k], values: {old: v}}
        - each: {v: "coalesce(old::int, 0) + 1"}
        - partition_persist: {state: left, key: [k], values: [v]}
    y:
      from: s
      steps:
        - state_query: {state: left, key: [k], values: {old: v}}
        - each: {v: "coalesce(old::int, 0) + 10"}
        - partition_persist: {state: right, key: [k], values: [v]}
batches: [{push: {s: [[a], [a], [b], [a]]}}, {push: {s: [[b]]}}]
states: {left: [[a, 12], [b, 11]], right: [[a, 21], [b, 11]]}
---
name: each scan sees what the one before wrote
topology:
  sources: {open: {fields: {k: text, v: int}}, scale: {fields: {by: int}}}
  streams:
    scaled:
      from: scale
      steps:
        - repartition: broadcast
        - parallelism_hint: 3
        - state_query: {state: t, scan: true, values: {k: k, old: v}}
        - map: {k: "k::text", v: "old::int * by"}
    all: {merge: [open, scaled], steps: [{partition_persist: {state: t, key: [k], values: [v], delete_if: v > 50}}]}
batches:
  - push: {open: [[a, 1], [b, 30]]}
  - push: {open: [[c, 2]], scale: [[2], [3], [-1]]}
states: {t: [[a, -6], [c, -12]]}
---
name: an aggregate before the lookup works on the batch, and one after it on each turn
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    before:
      from: s
      steps:
        - group_by: [k]
        - aggregate: {n: "sum(n)::int"}
        - state_query: {state: early, key: [k], values: {old: v}}
        - each: {v: "coalesce(old::int, 0) + n"}
        - partition_persist: {state: early, key: [k], values: [v]}
        - output: early
    after:
      from: s
      steps:
        - parallelism_hint: 2
        - state_query: {state: late, key: [k], values: {old: v}}
        - filter: "coalesce(old::int, 0) + n >= 0"
        - group_by: [k]
        - aggregate: {v: "(coalesce(max(old::int), 0) + sum(n))::int"}
        - parallelism_hint: 3
        - top: {n: 1, by: [v]}
        - partition_persist: {state: late, key: [k], values: [v]}
        - output: late
batches:
  - {push: {s: [[a, 10], [b, 1], [a, -8], [a, -8]]}, outputs: {early: [[a, -6], [b, 1]], late: [[a, 10], [b, 1], [a, 2]]}}
---
name: a persistent_aggregate between the lookup and the write counts each turn
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: full, key: [k], values: {full: full}}
        - filter: full::bool is not true
        - group_by: [k]
        - persistent_aggregate: {state: used, values: {total: sum(n), kinds: count(distinct n)}}
        - each: {full: total >= 10}
        - partition_persist: {state: full, key: [k], values: [full]}
batches: [{push: {s: [[a, 4], [a, 4], [b, 1], [a, 3], [a, 100]]}}]
states: {used: [[a, 11, 2], [b, 1, 1]], full: [[a, true], [b, false]]}
---
name: the results of windows take turns
topology:
  sources: {s: {fields: {k: text, t: timestamp}}}
  streams:
    x:
      from: s
      steps:
        - group_by: [k]
        - window: {time: t, size: 1m, values: {n: count(*)}}
        - state_query: {state: totals, key: [k], values: {old: total}}
        - each: {total: "coalesce(old::int, 0) + n"}
        - partition_persist: {state: totals, key: [k], values: [total]}
batches:
  - push: {s: [[a, "2025-01-01T00:00:00Z"], [a, "2025-01-01T00:01:00Z"], [a, "2025-01-01T00:01:10Z"]]}
    watermark: "2025-01-01T00:05:00Z"
states: {totals: [[a, 3]]}
---
name: a lookup may decide which tuples go into a window that writes its state
topology:
  sources: {s: {fields: {user: text}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: banned, key: [user], values: {ban: n}}
        - filter: ban is null
        - group_by: [user]
        - window: {count: 2, values: {n: count(*)}}
        - partition_persist: {state: banned, key: [user], values: [n]}
        - output: bans
batches:
  - {push: {s: [[a], [a], [b]]}, outputs: {bans: [[a, 2]]}}
  - {push: {s: [[a], [a], [b]]}, outputs: {bans: [[b, 2]]}}
---
name: a value that is read before a window and written after it would be stale
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [k], values: {old: v}}
        - group_by: [k]
        - window: {count: 2, values: {v: "(coalesce(max(old::int), 0) + sum(n))::int"}}
        - partition_persist: {state: t, key: [k], values: [v]}
refused: ["streams.x.steps[0]", "window at streams.x.steps[2]", put the state_query after it]
---
name: tuples cannot take turns through a join
topology:
  sources: {s: {fields: {k: text, n: int}}, rates: {fields: {k: text, rate: int}}}
  streams:
    x: {from: s, steps: [{state_query: {state: t, key: [k], values: {old: v}}}]}
    j:
      join: [{from: x, key: [k]}, {from: rates, key: [k]}]
      steps: [{each: {v: "coalesce(old::int, 0) + n * rate"}}, {partition_persist: {state: t, key: [k], values: [v]}}]
refused: ["streams.x.steps[0]", "at streams.j", put the state_query after it]
---
name: the elements of an explode after the lookup would overwrite each other
topology:
  sources: {s: {fields: {k: text, amounts: int array}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [k], values: {old: v}}
        - explode: {n: amounts}
        - each: {v: "coalesce(old::int, 0) + n"}
        - partition_persist: {state: t, key: [k], values: [v]}
refused: ["streams.x.steps[0]", put the state_query after the explode]
---
name: an explode after the lookup may write different keys, or be aggregated
topology:
  sources: {s: {fields: {k: text, amounts: int array}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [k], values: {old: v}}
        - explode: {n: amounts}
        - group_by: [k]
        - aggregate: {v: "(coalesce(max(old::int), 0) + sum(n))::int"}
        - partition_persist: {state: t, key: [k], values: [v]}
    y:
      from: s
      steps:
        - state_query: {state: u, key: [k], values: {old: v}}
        - explode: {n: amounts}
        - map: {k: "n::text", v: "coalesce(old::int, 0) + n"}
        - partition_persist: {state: u, key: [k], values: [v]}
batches: [{push: {s: [[a, [1, 2]], [a, [4]], ["2", [3]]]}}]
states: {t: [[a, 7], ["2", 3]], u: [["1", 1], ["2", 2], ["4", 4], ["3", 5]]}
---
name: the copies of a tuple share a turn if an aggregate is to add the old row to the new amount
topology:
  sources: {s: {fields: {keys: text array, v: int}}}
  streams:
    new: {from: s, steps: [{parallelism_hint: 2}, {explode: {k: keys}}, {project: [k, v]}]}
    twice: {from: new, steps: [{explode: {part: "array[v, v]"}}, {map: {k: k, v: part}}]}
    old: {from: new, steps: [{state_query: {state: t, key: [k], values: {old: v}}}, {map: {k: k, v: "old::int"}}]}
    both:
      merge: [twice, old]
      steps:
        - group_by: [k]
        - aggregate: {v: "sum(v)::int"}
        - partition_persist: {state: t, key: [k], values: [v]}
        - output: o
batches:
  - {push: {s: [[[a, a, b], 10], [[a], 5]]}, outputs: {o: [[a, 20], [a, 40], [b, 20], [a, 50]]}}
  - push: {s: [[[a], 1]]}
states: {t: [[a, 52], [b, 20]]}
---
name: old rows that are merged with a whole batch are aggregated with all of it
topology:
  sources: {s: {fields: {k: text, v: decimal}}}
  streams:
    old:
      from: s
      steps:
        - group_by: [k]
        - aggregate: {n: count(*)}
        - state_query: {state: t, key: [k], values: {v: v}}
        - map: {k: k, v: "v::decimal"}
    both:
      merge: [old, s]
      steps: [{group_by: [k]}, {aggregate: {v: sum(v)}}, {partition_persist: {state: t, key: [k], values: [v]}}]
batches: [{push: {s: [[a, 10], [a, 5]]}}, {push: {s: [[a, 7]]}}]
states: {t: [[a, 22]]}
---
name: a top picks from the stored rows and the whole batch
topology:
  sources: {s: {fields: {k: text, v: int}}}
  streams:
    old:
      from: s
      steps:
        - aggregate: {n: count(*)}
        - state_query: {state: best, scan: true, values: {k: k, v: v}}
        - map: {k: "k::text", v: "v::int"}
    both: {merge: [old, s], steps: [{top: {n: 1, by: [-v]}}, {partition_persist: {state: best, key: [k], values: [v]}}]}
batches: [{push: {s: [[a, 10], [b, 5]]}}, {push: {s: [[c, 7]]}}]
states: {best: [[a, 10]]}
---
name: a join may stand between the lookup and the write if a batch has one tuple for each key
topology:
  sources: {s: {fields: {k: text, v: int}}}
  streams:
    added: {from: s, steps: [{filter: v > 0}, {group_by: [k]}, {aggregate: {added: sum(v)}}]}
    old: {from: s, steps: [{group_by: [k]}, {aggregate: {n: count(*)}}, {state_query: {state: t, key: [k], values: {old: v}}}]}
    j:
      join: [{from: added, key: [k]}, {from: old, key: [k]}]
      steps: [{each: {v: "coalesce(old::decimal, 0) + added"}}, {partition_persist: {state: t, key: [k], values: [v]}}]
batches: [{push: {s: [[a, 10], [a, 5]]}}, {push: {s: [[a, 1]]}}]
states: {t: [[a, 16]]}
---
name: a join that pairs one looked-up row with many tuples would lose all but the last
topology:
  sources: {s: {fields: {k: text, n: int}}}
  streams:
    old: {from: s, steps: [{group_by: [k]}, {aggregate: {c: count(*)}}, {state_query: {state: t, key: [k], values: {old: v}}}]}
    j:
      join: [{from: s, key: [k]}, {from: old, key: [k]}]
      steps: [{each: {v: "coalesce(old::int, 0) + n"}}, {partition_persist: {state: t, key: [k], values: [v]}}]
refused: ["streams.old.steps[2]", put the state_query after it]
---
name: the copies of a broadcast share a turn, so a top after a scan sees the rows of all partitions
topology:
  sources: {add: {fields: {id: int}}, take: {fields: {worker: text}}}
  streams:
    added: {from: add, steps: [{each: {taken: false}}]}
    taken:
      from: take
      steps:
        - repartition: broadcast
        - parallelism_hint: 4
        - state_query: {state: queue, scan: true, values: {id: id}}
        - map: {id: "id::int", taken: true}
        - top: {n: 1, by: [id]}
        - output: taken
    all: {merge: [added, taken], steps: [{partition_persist: {state: queue, key: [id], delete_if: taken}}]}
batches:
  - push: {add: [[1], [2], [3], [4], [5], [6]]}
  - {push: {take: [[ann]]}, outputs: {taken: [[1, true]]}}
  - {push: {take: [[ann], [bob]]}, outputs: {taken: [[2, true], [3, true]]}}
states: {queue: [[4], [5], [6]]}
---
name: an aggregate of a scan that finds no row still gives its result
topology:
  sources: {s: {fields: {x: int}}}
  streams:
    x:
      from: s
      steps:
        - repartition: broadcast
        - state_query: {state: tickets, scan: true, values: {number: number}}
        - parallelism_hint: 4
        - aggregate: {number: count(*)}
        - parallelism_hint: 3
        - partition_persist: {state: tickets, key: [number]}
        - output: o
batches:
  - {push: {s: [[1], [1], [1]]}, outputs: {o: [[0], [1], [2]]}}
  - {push: {s: [[1]]}, outputs: {o: [[3]]}}
---
name: the partitions of one scan do not find the rows that it writes
topology:
  sources: {add: {fields: {id: int}}, copy: {fields: {by: int}}}
  streams:
    copies:
      from: copy
      steps:
        - repartition: broadcast
        - parallelism_hint: 4
        - state_query: {state: t, scan: true, values: {id: id}}
        - map: {id: "id::int + by"}
    all: {merge: [add, copies], steps: [{partition_persist: {state: t, key: [id]}}]}
batches: [{push: {add: [[1], [4]]}}, {push: {copy: [[10], [100]]}}]
states: {t: [[1], [4], [11], [14], [101], [104], [111], [114]]}

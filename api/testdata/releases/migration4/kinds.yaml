name: kinds
retain: 36500d
batch_size: 3
aggregators:
  product: {args: {x: int}, type: int, zero: 1, init: "coalesce(x, 1)", combine: a * b}
  path: {args: {x: text}, type: text, init: "''", reduce: "concat(acc, '/', x)"}
sources:
  in:
    fields: {id: int, k: text, n: int, d: decimal, f: float, at: timestamp, j: json or null}
streams:
  fresh:
    from: in
    steps:
      - dedupe: {key: [id], within: 36500d}
      - each: {share: 100 / n}
  totals:
    from: fresh
    steps:
      - group_by: [k]
      - persistent_aggregate:
          state: totals
          history: 36500d
          ttl: 36500d
          index: [ints]
          values:
            all: count(*)
            ints: sum(n)
            decimals: sum(d)
            floats: sum(f)
            mean: avg(n)
            decimal_mean: avg(d)
            float_mean: avg(f)
            spread: variance(d)
            float_spread: stddev(f)
            ratio: sum(d) / count(*)
            kinds: count(distinct n)
            least: min(at)
            most: max(d)
            any: bool_or(n > 5)
            opening: first(j)
            closing: last(id)
            best: "max_by(id, f)"
            list: array_agg(n)
            about: approx_count_distinct(n)
            median: "approx_percentile(f, 0.5)"
            top: "approx_top_k(n, 2)"
            product: product(n)
            path: path(k)
      - project: [k, all, decimals]
      - output: changes
  overall:
    from: fresh
    steps:
      - persistent_aggregate: {state: overall, values: {floats: sum(f), keys: count(distinct k)}}
  months:
    from: fresh
    steps:
      - each: {month: "date_trunc('month', at at time zone 'Asia/Tokyo')"}
      - group_by: [month, d]
      - persistent_aggregate: {state: months, values: {n: count(*), last: max(at at time zone 'Asia/Tokyo')}}
  latest:
    from: fresh
    steps:
      - partition_persist: {state: latest, key: [k], values: [n, j, at], delete_if: n = 9, history: 36500d}
  tumbling:
    from: fresh
    steps:
      - group_by: [k]
      - window: {size: 1m, time: at, state: open, values: {decimals: sum(d), kinds: count(distinct n)}}
      - output: tumbling
  sliding:
    from: fresh
    steps:
      - window: {size: 2m, slide: 1m, time: at, lateness: 10s, values: {floats: sum(f), spread: variance(f), path: path(k)}}
      - output: sliding
  sessions:
    from: fresh
    steps:
      - group_by: [k]
      - window: {gap: 90s, time: at, values: {mean: avg(d), list: array_agg(id)}}
      - output: sessions
  counted:
    from: fresh
    steps:
      - window: {count: 4, slide: 2, values: {decimals: sum(d), closing: last(id)}}
      - output: counted

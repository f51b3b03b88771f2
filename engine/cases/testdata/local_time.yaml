name: the start of a month in a zone, as PostgreSQL users write it
topology:
  sources: {s: {fields: {t: timestamp}}}
  streams:
    m:
      from: s
      steps:
        - map: {start: "date_trunc('month', t at time zone 'America/Los_Angeles') at time zone 'America/Los_Angeles'"}
        - output: o
batches: [{push: {s: [["2026-10-15T12:00:00Z"]]}, outputs: {o: [["2026-10-01T07:00:00Z"]]}}]
---
name: a local timestamp stays local through keys, aggregates, arrays and lookups
topology:
  sources: {s: {fields: {t: timestamp}}, ask: {fields: {day: timestamp}}}
  streams:
    asked:
      from: ask
      steps:
        - state_query: {state: days, key: [day], values: {latest: latest}}
        - map: {t: "latest at time zone 'Asia/Tokyo'"}
        - output: answers
    days:
      from: s
      steps:
        - parallelism_hint: 2
        - each: {l: "t at time zone 'Asia/Tokyo'"}
        - each: {day: "date_trunc('day', l)"}
        - group_by: [day]
        - persistent_aggregate:
            state: days
            values:
              latest: max(l)
              earliest: first(l)
              by: min_by(l, t)
              all: array_agg(l)
              top: approx_top_k(l, 1)
              start: "day at time zone 'Asia/Tokyo'"
        - explode: {each: all}
        - map:
            start: start
            day: "day at time zone 'Asia/Tokyo'"
            same: "array[latest, earliest, by, each, top[1]]"
        - explode: {l: same}
        - group_by: [start, day]
        - aggregate: {n: "count(*) filter (where l at time zone 'Asia/Tokyo' = '2026-01-01T20:00:00Z')"}
        - output: o
  queries:
    q:
      fields: {day: timestamp}
      steps: [{state_query: {state: days, key: [day], values: {latest: latest}}}, {map: {t: "latest at time zone 'Asia/Tokyo'"}}]
batches:
  - {push: {s: [["2026-01-01T20:00:00Z"]]}, outputs: {o: [["2026-01-01T15:00:00Z", "2026-01-01T15:00:00Z", 5]]}}
  - {push: {ask: [["2026-01-02T00:00:00Z"]]}, outputs: {answers: [["2026-01-01T20:00:00Z"]]}}
states:
  days:
    - ["2026-01-02T00:00:00Z", "2026-01-02T05:00:00Z", "2026-01-02T05:00:00Z", "2026-01-02T05:00:00Z",
       ["2026-01-02T05:00:00Z"], ["2026-01-02T05:00:00Z"], "2026-01-01T15:00:00Z"]
queries: [{name: q, args: ["2026-01-02T00:00:00Z"], rows: [["2026-01-01T20:00:00Z"]]}]
---
name: local timestamps stay local in a merge or a join, unless they meet an instant
topology:
  sources: {s: {fields: {t: timestamp}}}
  streams:
    a: {from: s, steps: [{map: {l: "t at time zone 'Asia/Tokyo'"}}]}
    b: {from: s, steps: [{map: {l: "t at time zone 'Asia/Tokyo'"}}]}
    both: {merge: [a, b], steps: [{map: {t: "l at time zone 'Asia/Tokyo'"}}, {output: both}]}
    mixed: {merge: [a, s], steps: [{map: {t: "l at time zone 'Asia/Tokyo'"}}, {output: mixed}]}
    joined:
      join: [{from: a, key: [l]}, {from: b, key: [l]}]
      fields: [l]
      steps: [{map: {t: "l at time zone 'Asia/Tokyo'"}}, {output: joined}]
batches:
  - push: {s: [["2026-01-01T00:00:00Z"]]}
    outputs:
      both: [["2026-01-01T00:00:00Z"], ["2026-01-01T00:00:00Z"]]
      mixed: [["2026-01-01T18:00:00Z"], ["2026-01-01T09:00:00Z"]]
      joined: [["2026-01-01T00:00:00Z"]]
---
name: a local timestamp that is computed from itself stays local, and tuples of its key take turns
topology:
  sources: {s: {fields: {t: timestamp}}}
  streams:
    x:
      from: s
      steps:
        - each: {l: "t at time zone 'Asia/Tokyo'", day: "date_trunc('day', t at time zone 'UTC')"}
        - state_query: {state: seen, key: [day], values: {before: since}}
        - each: {since: "least(before::timestamp, l)"}
        - partition_persist: {state: seen, key: [day], values: [since]}
        - map: {t: "since at time zone 'Asia/Tokyo'"}
        - output: o
batches:
  - {push: {s: [["2026-01-01T03:00:00Z"]]}, outputs: {o: [["2026-01-01T03:00:00Z"]]}}
  - push: {s: [["2026-01-01T01:00:00Z"], ["2026-01-01T02:00:00Z"]]}
states: {seen: [["2026-01-01T00:00:00Z", "2026-01-01T10:00:00Z"]]}
---
name: a timestamp that changes its kind each time it is stored is accepted
topology:
  sources: {s: {fields: {k: int}}}
  streams:
    x:
      from: s
      steps:
        - state_query: {state: t, key: [k], values: {before: at}}
        - each: {at: "coalesce(before::timestamp, '2026-01-01') at time zone 'UTC'"}
        - partition_persist: {state: t, key: [k], values: [at]}
batches: [{push: {s: [[1]]}}, {push: {s: [[1]]}}]
states: {t: [[1, "2026-01-01T00:00:00Z"]]}
---
name: the bounds of a window over local times are local
topology:
  sources: {s: {fields: {t: timestamp}}}
  streams:
    x:
      from: s
      steps:
        - each: {l: "t at time zone 'Asia/Tokyo'"}
        - window: {time: l, size: 24h, values: {latest: max(l)}}
        - map: {start: "window_start at time zone 'Asia/Tokyo'", stop: "window_end at time zone 'Asia/Tokyo'", t: "latest at time zone 'Asia/Tokyo'"}
        - output: o
batches:
  - push: {s: [["2020-01-01T20:00:00Z"]]}
    watermark: "2020-01-04T00:00:00Z"
    outputs: {o: [["2020-01-01T15:00:00Z", "2020-01-02T15:00:00Z", "2020-01-01T20:00:00Z"]]}

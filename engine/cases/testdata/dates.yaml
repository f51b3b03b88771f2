name: dates are read, grouped, and taken as the least and the greatest
topology:
  sources:
    s:
      fields:
        date: date
        due: {type: date or null, format: "%d/%m/%Y"}
        seen: {type: date, format: unix, default: "2000-01-01"}
        off: date array or null
  streams:
    months:
      from: s
      steps:
        - each: {month: "date_trunc('month', date)::date"}
        - group_by: [month]
        - persistent_aggregate:
            state: months
            values: {first: min(date), due: max(due), seen: min(seen), days: count(distinct date), off: "count(*) filter (where date = any(off))"}
batches:
  - push: {s: [["2026-03-08", "01/04/2026", -1, ["2026-03-08", null]], ["2026-03-31T23:30:00-08:00", null, null, null]]}
  - push: {s: [["20260301", "31/03/2026", 0, []], ["1969-12-31", null, null, null]]}
states:
  months: [["1969-12-01", "1969-12-31", null, "2000-01-01", 1, 0], ["2026-03-01", "2026-03-01", "2026-04-01", "1969-12-31", 3, 1]]
---
name: a date meets a timestamp as its midnight, in a merge and in a lookup
topology:
  sources: {days: {fields: {at: date}}, times: {fields: {at: timestamp}}}
  streams:
    d: {from: days}
    t: {from: times}
    both: {merge: [d, t], steps: [{output: both}]}
    by_day: {from: days, steps: [{group_by: [at]}, {persistent_aggregate: {state: by_day, values: {n: count(*)}}}]}
    by_time: {from: times, steps: [{group_by: [at]}, {persistent_aggregate: {state: by_time, values: {n: count(*)}}}]}
    day_in_times: {from: days, steps: [{state_query: {state: by_time, key: [at], values: {n: n}}}, {output: day_in_times}]}
    time_in_days: {from: times, steps: [{state_query: {state: by_day, key: [at], values: {n: n}}}, {output: time_in_days}]}
batches:
  - push: {days: [["2026-03-08"]]}
    outputs: {both: [["2026-03-08T00:00:00Z"]], day_in_times: [["2026-03-08", null]]}
  - push: {times: [["2026-03-08T00:00:00Z"], ["2026-03-08T12:00:00Z"]]}
    outputs: {time_in_days: [["2026-03-08T00:00:00Z", 1], ["2026-03-08T12:00:00Z", null]]}
  - push: {days: [["2026-03-08"]]}
    outputs: {day_in_times: [["2026-03-08", 1]]}

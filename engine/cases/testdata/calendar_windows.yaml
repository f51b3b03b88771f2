name: a day in New York
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1d, zone: America/New_York, time: at, values: {n: count(*)}}}, {output: o}]}
batches:
  - push: {s: [["2026-03-08T15:00:00Z"], ["2026-03-09T02:00:00Z"]]}
    watermark: "2026-03-10T00:00:00Z"
    outputs: {o: [["2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z", 2]]}
---
name: a day in autumn has 25 hours
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1d, zone: America/New_York, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-11-03T04:00:00Z"], ["2024-11-04T04:59:00Z"], ["2024-11-04T05:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z", 2]
        - ["2024-11-04T05:00:00Z", "2024-11-05T05:00:00Z", 1]
---
name: the hour that repeats is two windows
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1h, zone: America/New_York, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-11-03T05:30:00Z"], ["2024-11-03T06:30:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-11-03T05:00:00Z", "2024-11-03T06:00:00Z", 1]
        - ["2024-11-03T06:00:00Z", "2024-11-03T07:00:00Z", 1]
---
name: hours that slide keep their length when the clocks change
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 2h, slide: 1h, zone: Australia/Adelaide, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-04-06T16:45:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-04-06T15:30:00Z", "2024-04-06T17:30:00Z", 1]
        - ["2024-04-06T16:30:00Z", "2024-04-06T18:30:00Z", 1]
---
name: a quarter of a day stays on the local clock
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 6h, zone: America/New_York, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-03-10T08:00:00Z"], ["2024-03-10T10:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-03-10T05:00:00Z", "2024-03-10T10:00:00Z", 1]
        - ["2024-03-10T10:00:00Z", "2024-03-10T16:00:00Z", 1]
---
name: hours in Kathmandu start at a quarter past in UTC
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1h, zone: Asia/Kathmandu, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-05-01T10:14:00Z"], ["2024-05-01T10:15:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-05-01T09:15:00Z", "2024-05-01T10:15:00Z", 1]
        - ["2024-05-01T10:15:00Z", "2024-05-01T11:15:00Z", 1]
---
name: a change of half an hour lengthens or shortens one hour
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1h, zone: Australia/Lord_Howe, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-04-06T14:10:00Z"], ["2024-04-06T15:10:00Z"], ["2024-10-05T15:40:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-04-06T14:00:00Z", "2024-04-06T15:30:00Z", 2]
        - ["2024-10-05T15:30:00Z", "2024-10-05T16:00:00Z", 1]
---
name: a day whose midnight is skipped starts at one
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1d, zone: America/Havana, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-03-10T04:59:00Z"], ["2024-03-10T05:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-03-09T05:00:00Z", "2024-03-10T05:00:00Z", 1]
        - ["2024-03-10T05:00:00Z", "2024-03-11T04:00:00Z", 1]
---
name: a day whose midnight repeats starts at the first
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1d, zone: America/Havana, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-11-03T04:30:00Z"], ["2024-11-03T05:30:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-11-03T04:00:00Z", "2024-11-04T05:00:00Z", 2]
---
name: a month that has begun goes on when the clocks go back into the one before
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1 month, zone: America/St_Johns, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2009-11-01T02:29:00Z"], ["2009-11-01T02:30:00Z"], ["2009-11-01T03:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2009-10-01T02:30:00Z", "2009-11-01T02:30:00Z", 1]
        - ["2009-11-01T02:30:00Z", "2009-12-01T03:30:00Z", 2]
---
name: a day that is skipped has no window
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1d, zone: Pacific/Apia, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2011-12-30T09:59:00Z"], ["2011-12-30T10:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2011-12-29T10:00:00Z", "2011-12-30T10:00:00Z", 1]
        - ["2011-12-30T10:00:00Z", "2011-12-31T10:00:00Z", 1]
---
name: a week starts on Monday
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1 week, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["1969-12-28T23:59:00Z"], ["2024-05-01T00:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["1969-12-22T00:00:00Z", "1969-12-29T00:00:00Z", 1]
        - ["2024-04-29T00:00:00Z", "2024-05-06T00:00:00Z", 1]
---
name: seven days count from 1 January 1970, a Thursday
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 7d, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-05-01T00:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-04-25T00:00:00Z", "2024-05-02T00:00:00Z", 1]
---
name: two weeks count from the week of 1 January 1970
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 2w, zone: Europe/Berlin, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["1970-01-11T12:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["1969-12-28T23:00:00Z", "1970-01-11T23:00:00Z", 1]
---
name: three months slide by one
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 3 months, slide: 1 month, zone: Europe/Berlin, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-02-29T12:00:00Z"], ["2024-03-31T22:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2023-11-30T23:00:00Z", "2024-02-29T23:00:00Z", 1]
        - ["2023-12-31T23:00:00Z", "2024-03-31T22:00:00Z", 1]
        - ["2024-01-31T23:00:00Z", "2024-04-30T22:00:00Z", 2]
        - ["2024-02-29T23:00:00Z", "2024-05-31T22:00:00Z", 1]
        - ["2024-03-31T22:00:00Z", "2024-06-30T22:00:00Z", 1]
---
name: a year long ago is in local mean time, and one before the year 1 is a dead letter
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{window: {size: 1 year, zone: America/New_York, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["0001-01-01T00:00:00Z"], ["1850-06-01T00:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    dead_letters: 1
    outputs:
      o:
        - ["1850-01-01T04:56:02Z", "1851-01-01T04:56:02Z", 1]
---
name: a month of local times has local bounds
topology:
  sources: {s: {fields: {at: timestamp}}}
  streams:
    m: {from: s, steps: [{map: {at: "at at time zone 'Asia/Tokyo'"}}, {window: {size: 1 month, time: at, values: {n: count(*)}}}, {output: o}]}
ordered: true
batches:
  - push: {s: [["2024-01-31T15:00:00Z"]]}
    watermark: "2025-12-01T00:00:00Z"
    outputs:
      o:
        - ["2024-02-01T00:00:00Z", "2024-03-01T00:00:00Z", 1]

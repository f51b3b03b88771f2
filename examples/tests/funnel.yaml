name: each visitor counts once at each step, in whatever order the events come
topology: ../funnel.yaml
batches:
  - push: {events: [[ann, 2026-03-01 10:09, purchase], [bob, 2026-03-01 11:00, visit], [cy, 2026-03-01 12:00, visit]]}
  - push: {events: [[ann, 2026-03-01 10:00, visit], [bob, 2026-03-02 09:00, visit], [cy, 2026-03-01 12:05, purchase]]}
  - push: {events: [[ann, 2026-03-01 10:05, signup], [bob, 2026-03-02 09:01, signup]]}
states:
  funnel: [[2026-03-01, 3, 2, 1]]
---
name: an earlier visit that comes late moves its visitor to that day
topology: ../funnel.yaml
batches:
  - push: {events: [[ann, 2026-03-02 10:00, visit], [ann, 2026-03-02 10:05, signup]]}
  - push: {events: [[ann, 2026-03-01 23:00, visit]]}
states:
  funnel: [[2026-03-01, 1, 1, 0]]

name: a minute closes once a visit is ten seconds past it, and visits follow their user's plan
topology: ../kafka.yaml
batches:
  - push: {users: [[1, free], [2, free]]}
  - push: {visits: [[1, /home, 2025-01-01T10:00:05Z], [2, /home, 2025-01-01T10:00:50Z]]}
  - push: {visits: [[2, /pricing, 2025-01-01T10:01:10Z]]}
    outputs:
      minutes: [[/home, 2025-01-01T10:00:00Z, 2025-01-01T10:01:00Z, 2]]
  - push: {users: [[2, pro]]}
states:
  by_plan: [[free, 1], [pro, 2]]

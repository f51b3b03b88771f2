name: a visit ends after half an hour of silence
topology: ../sessions.yaml
batches:
  - push:
      views:
        - ["2025-05-01T10:02:00Z", v1, /pricing]
        - ["2025-05-01T10:00:00Z", v1, /]
        - ["2025-05-01T10:05:00Z", v2, /]
    outputs: {visits: []}
  - push: {views: [["2025-05-01T11:00:00Z", v1, /docs]]}
    outputs:
      visits:
        - [v1, "2025-05-01T10:00:00Z", "2025-05-01T10:32:00Z", 2, /, 120]
        - [v2, "2025-05-01T10:05:00Z", "2025-05-01T10:35:00Z", 1, /, 0]
states:
  online: [[v1, "2025-05-01T11:00:00Z", "2025-05-01T11:30:00Z", 1, /docs, 0]]
  landings: [[/, 2, 1]]

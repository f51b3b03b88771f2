name: only a slow window is reported
topology: ../latency.yaml
batches:
  - push:
      requests:
        - ["2025-05-01T10:00:01Z", /search, 40]
        - ["2025-05-01T10:00:02Z", /search, 900]
        - ["2025-05-01T10:01:00Z", /health, 2]
    watermark: "2025-05-01T10:05:00Z"
    outputs:
      alerts: [[/search, "2025-05-01T10:00:00Z", "2025-05-01T10:05:00Z", 900]]
states:
  minutes:
    - [/search, "2025-05-01T10:00:00Z", 2, 40, 900]
    - [/health, "2025-05-01T10:01:00Z", 1, 2, 2]

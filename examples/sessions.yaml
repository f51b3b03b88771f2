name: sessions
description: Turns page views into visits, each of which ends after half an hour of silence.

sources:
  views:
    fields: {time: timestamp, visitor: text, page: text}

streams:
  visits:
    from: views
    steps:
      - group_by: [visitor]
      - window:
          gap: 30m
          time: time
          lateness: 5m
          idle: 1m
          # GET /v1/topologies/sessions/states/online lists the visits that are still going on.
          state: online
          values:
            pages: count(*)
            landing: min_by(page, time)
            seconds: extract(epoch from max(time) - min(time))
      - output: visits

  by_landing_page:
    from: visits
    steps:
      - group_by: [landing]
      - persistent_aggregate:
          state: landings
          values:
            visits: count(*)
            bounces: count(*) filter (where pages = 1)

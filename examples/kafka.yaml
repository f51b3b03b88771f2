name: traffic
description: Counts page views from a Kafka topic by the minute, and by the present plan of their users, who come from a compacted topic.

# The server needs --connection bus=kafka://HOST:PORT.
sources:
  visits:
    kafka: {connection: bus, topic: visits}
    fields: {user_id: int, page: text, at: timestamp}
  # A record with no value deletes the user that its key names.
  users:
    kafka: {connection: bus, topic: users}
    key: [id]
    fields: {id: int, plan: text}

streams:
  minutes:
    from: visits
    steps:
      - group_by: [page]
      - window: {size: 1m, time: at, lateness: 10s, idle: 1m, values: {visits: count(*)}}
      - output: minutes

views:
  by_plan: |
    select plan, sum(visits) as visits
    from (select user_id, count(*) as visits from visits group by user_id) v join users u on u.id = v.user_id
    group by plan

# The tests fill in the name and the batch size. The streams with outputs are in one job of two.
name: {{.Name}}
batch_size: {{.BatchSize}}

sources:
  entries:
    fields: {push: int, line: int, account: int, amount: int, hazard: text or null}

streams:
  journal:
    from: entries
    steps:
      - each: {batch: batch_id()}
      - group_by: [batch, push]
      - persistent_aggregate:
          state: journal
          values: {first: min(line), count: count(*), now: "(extract(epoch from min(now())) * 1000000)::int"}

  # Each of these values can be one that Postgres has no way to store.
  hazards:
    from: entries
    steps:
      - filter: hazard is not null
      - each: {document: "hazard::jsonb"}
      - each:
          key: "concat(document ->> 'key', push)"
          time: "to_timestamp((document ->> 'seconds')::float)"
          square: "(document ->> 'root')::float * (document ->> 'root')::float"
      - partition_persist: {state: hazards, key: [key, document], values: [time, square]}

  balances:
    from: entries
    steps:
      - group_by: [account]
      - persistent_aggregate:
          state: balances
          values: {entries: count(*), total: sum(amount), last_push: last(push)}
      - parallelism_hint: 3
{{if .HasOutput}}
      - output: changes

  clock:
    from: entries
    steps:
      - window: {size: 500ms, state: open_windows, values: {count: count(*), total: sum(amount)}}
      - map: {key: "(extract(epoch from window_start) * 1000000)::int", count: count, total: total}
      - output: clock

  event:
    from: entries
    steps:
      - filter: line = 0
      - each: {time: to_timestamp(push)}
      - window: {size: 10s, time: time, lateness: 5s, values: {count: count(*), total: sum(amount)}}
      - map: {key: "extract(epoch from window_start)::int", count: count, total: total}
      - output: event

  firsts:
    from: entries
    steps:
      - filter: line < 5
      - dedupe: {key: [account], within: 24h}
      - map: {key: account, count: 1, total: amount}
      - output: firsts

  streaks:
    from: entries
    steps:
      - filter: line = 0
      - each: {key: account % 16}
      - group_by: [key]
      - persistent_aggregate:
          state: streaks
          ttl: 300ms
          values: {count: count(*), total: count(distinct amount % 10)}
      - output: streaks
{{end}}

# The tests fill in the name, the batch size and the last step.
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
          values: {first: min(line), count: count(*)}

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
      {{if .HasOutput}}- output: changes{{end}}

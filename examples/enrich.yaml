name: enrich
description: Looks each flight's origin up in a table of airports, and totals the flights by state.

sources:
  # Push the table first: a lookup sees what earlier batches stored. Push a row again to change or remove it.
  airports:
    key: [iata]
    delete_if: closed
    fields:
      iata: text
      name: text
      state: text or null
      closed: {type: bool, default: false}
  flights:
    fields: {origin: text, delay: int}

streams:
  located:
    from: flights
    steps:
      - state_query:
          state: airports
          key: [origin]
          values: {airport: name, state: state}

  totals:
    from: located
    steps:
      - filter: airport is not null
      - group_by: [state]
      - persistent_aggregate:
          state: by_state
          values: {flights: count(*), mean_delay: avg(delay)}

  unmatched:
    from: located
    steps:
      - filter: airport is null
      - project: [origin, delay]
      - output: unknown_origins

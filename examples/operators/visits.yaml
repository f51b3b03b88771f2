name: visits
description: Counts visits from outside the office by host. It needs the operators of the binary beside it.

sources:
  requests:
    fields: {client: text, url: text}

streams:
  visits:
    from: requests
    steps:
      - call: {function: outside_network, input: [client], config: {network: 10.0.0.0/8}}
      - call: {function: split_url, input: [url], output: {host: text, path: text}}
      - group_by: [host]
      - persistent_aggregate:
          state: hosts
          values: {visits: count(*), longest_path: longest(path)}

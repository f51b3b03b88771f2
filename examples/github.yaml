name: github
description: Counts a GitHub webhook's events. Start the server with TINE_CONNECTION_GITHUB=secret:YOUR-SECRET.

sources:
  deliveries:
    verify: {scheme: github, connection: github}
    fields:
      event: {type: text, header: X-GitHub-Event}
      signature: {type: text, header: X-Hub-Signature-256}
      action: text or null
      repository: {type: text or null, path: repository.full_name}

streams:
  # GitHub signs only the body, so a copy of a request can come back under a new delivery id. It cannot get a new signature.
  events:
    from: deliveries
    steps:
      - filter: event <> 'ping'
      - dedupe: {key: [signature], within: 30d}

views:
  activity: select repository, event, action, count(*) as events from events group by 1, 2, 3

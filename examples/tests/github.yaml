name: a ping and a replayed body are not counted
topology: ../github.yaml
batches:
  - push:
      deliveries:
        - {event: ping, signature: a}
        - {event: issues, signature: b, action: opened, repository: {full_name: acme/shop}}
        - {event: issues, signature: c, action: opened, repository: {full_name: acme/shop}}
  - push: {deliveries: [[issues, b, opened, acme/shop]]}
states:
  activity: [[acme/shop, issues, opened, 2]]

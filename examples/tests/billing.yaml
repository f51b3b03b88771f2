name: a new price applies from its time on, even if it comes after the events
topology: ../billing.yaml
batches:
  - push:
      prices: [[small, 2026-01-01, 0.002]]
      usage:
        - {id: e1, at: 2026-03-10, customer: acme, model: small, tokens: 1000}
        - {id: e2, at: 2026-03-20, customer: acme, model: small, tokens: 1000}
  - push: {prices: [[small, 2026-03-15, 0.001]]}
    outputs:
      bill_changes: [[acme, 2026-03-01, 4, 0, delete], [acme, 2026-03-01, 3, 0, insert]]
states:
  bills: [[acme, 2026-03-01, 3, 0]]
---
name: repeated, corrected and voided events are charged as they now stand
topology: ../billing.yaml
batches:
  - push:
      prices: [[small, 2026-01-01, 0.002]]
      usage:
        - [e1, 2026-03-10, acme, small, 1000, false]
        - [e2, 2026-03-11, acme, small, 9000, false]
        - [e3, 2026-03-12, globex, small, 500, false]
  - push:
      usage:
        - [e1, 2026-03-10, acme, small, 1000, false]
        - [e2, 2026-03-11, acme, small, 2000, false]
        - [e3, 2026-03-12, globex, small, 500, true]
states:
  bills: [[acme, 2026-03-01, 6, 0]]
---
name: an event with no price is counted as unpriced
topology: ../billing.yaml
batches:
  - push: {usage: [[e1, 2026-03-10, acme, large, 1000, false]]}
states:
  bills: [[acme, 2026-03-01, null, 1]]

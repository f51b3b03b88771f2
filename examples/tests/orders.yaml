name: an order counts once, under its latest status
topology: ../orders.yaml
batches:
  - push: {orders: [[1, 1, ann, placed, 100], [2, 1, bob, placed, 40]]}
  - push: {orders: [[1, 3, ann, shipped, 90]]}
  - push: {orders: [[1, 2, ann, packed, 100]]}
states:
  by_status: [[placed, 1, 40], [shipped, 1, 90]]
---
name: payments meet their orders across batches
topology: ../orders.yaml
batches:
  - push: {payments: [[p1, 1, 60], [p2, 2, 40], [p3, 3, 25]]}
  - push: {orders: [[1, 1, ann, placed, 100], [2, 1, bob, placed, 40]]}
states:
  unpaid: [[1, ann, 40]]
  unmatched: [[p3, 3, 25]]
---
name: a payment that is taken back is due again, and one for a cancelled order is unmatched
topology: ../orders.yaml
batches:
  - push:
      orders: [[1, 1, ann, placed, 100], [2, 1, bob, placed, 40]]
      payments: [[p1, 1, 100], [p2, 2, 40]]
  - delete: {payments: [[p1]]}
  - push: {orders: [[2, 2, bob, cancelled, 40]]}
states:
  unpaid: [[1, ann, 100]]
  unmatched: [[p2, 2, 40]]

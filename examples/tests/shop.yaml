name: revenue follows payments, refunds and moves
topology: ../shop.yaml
batches:
  - push:
      customers: [[1, France], [2, Japan]]
      orders: [[1, 1, paid, 100], [2, 2, paid, 40], [3, 2, open, 25]]
  - push: {orders: [[3, 2, paid, 25]], customers: [[1, Spain]]}
  - delete: {orders: [[2]]}
states:
  revenue: [[Japan, 1, 25], [Spain, 1, 100]]

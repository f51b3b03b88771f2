name: orders
description: Matches orders with their payments, whichever comes first, and totals revenue by the orders' present status.

sources:
  # Updates may come out of order: one with a lower revision than its row's is dropped.
  orders:
    key: [id]
    version: revision
    fields: {id: int, revision: int, customer: text, status: text, total: decimal}
  payments:
    key: [id]
    fields: {id: text, order_id: int, amount: decimal}

views:
  by_status: select status, count(*) as orders, sum(total) as revenue from orders group by status

  unpaid: |
    select o.id, o.customer, o.total - coalesce(sum(p.amount), 0) as due
    from orders o left join payments p on p.order_id = o.id
    where o.status <> 'cancelled'
    group by o.id, o.customer, o.total
    having coalesce(sum(p.amount), 0) < o.total

  # Money that came for an order which is unknown or cancelled.
  unmatched: |
    select id, order_id, amount from payments p
    where not exists (select 1 from orders o where o.id = p.order_id and o.status <> 'cancelled')

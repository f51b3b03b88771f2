name: shop
description: |
  Revenue by country, from two tables of the connection app. The server would read the fields and the keys from the tables.
  They are declared here so that tine test, which connects to nothing, can run the cases.
sources:
  orders:
    postgres: {connection: app, table: public.orders}
    key: [id]
    fields: {id: int, customer_id: int or null, status: text or null, total: decimal or null}
  customers:
    postgres: {connection: app, table: public.customers}
    key: [id]
    fields: {id: int, country: text or null}
views:
  revenue: |
    select country, count(*) as orders, sum(total) as total
    from orders o join customers c on c.id = o.customer_id
    where status = 'paid' group by 1

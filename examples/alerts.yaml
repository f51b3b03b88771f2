name: alerts
description: >
  Tells a webhook when a customer's spending passes 1,000, and of each tuple that fails.
  Start the server with --connection 'ops=https://HOST/PATH#whsec_SECRET'.

sources:
  charges:
    fields: {customer: text, amount: int}

views:
  big_spenders:
    output: crossings
    sql: select customer from charges group by customer having sum(amount) > 1000

sinks:
  notify: {from: crossings, webhook: {connection: ops}}
  failures: {from: dead-letters, max_items: 10, webhook: {connection: ops}}

name: billing
description: Bills usage at the price that held when it happened, and follows late or corrected events and prices.

sources:
  # An event that is sent again replaces itself, so it is charged once.
  usage:
    key: [id]
    delete_if: voided
    fields:
      id: text
      at: timestamp
      customer: text
      model: text
      tokens: int
      voided: {type: bool, default: false}
  # A price holds from its time until the model's next one.
  prices:
    key: [model, since]
    fields: {model: text, since: timestamp, price: decimal}

views:
  price_periods: |
    select model, price, since, lead(since) over (partition by model order by since) as ends
    from prices

  charges: |
    select u.id, u.at, u.customer, u.model, u.tokens * p.price as amount
    from usage u
    left join price_periods p on p.model = u.model and u.at >= p.since and (u.at < p.ends or p.ends is null)

  bills:
    # Put a read's batch_id on the invoice: ?as_of= that id gives the same amounts after any correction.
    history: 400d
    output: bill_changes
    # unpriced counts the events that still wait for a price, so a bill is never short in silence.
    sql: |
      select customer, date_trunc('month', at)::date as month,
             sum(amount) as amount, count(*) filter (where amount is null) as unpriced
      from charges
      group by 1, 2

name: metering
description: Meters the use of an API by customer and hour, and keeps an exact bill for each month.

sources:
  requests:
    fields:
      id: text
      time: timestamp
      customer: text
      input_tokens: int
      output_tokens: {type: int, default: 0}

streams:
  priced:
    from: requests
    steps:
      # A sender that reports a request twice, in any two pushes, is charged once. With the customer in the key,
      # no customer's id can pass for a repeat of another's.
      - dedupe: {key: [customer, id], within: 24h}
      - each:
          hour: date_trunc('hour', time)
          month: date_trunc('month', time)
          # Decimal arithmetic is exact, so no cent is lost however many requests are summed.
          price: input_tokens * 0.000003 + output_tokens * 0.000015

  hourly:
    from: priced
    steps:
      - group_by: [customer, hour]
      - persistent_aggregate:
          state: usage
          values:
            requests: count(*)
            tokens: sum(input_tokens + output_tokens)
            largest: max(input_tokens)

  monthly:
    from: priced
    steps:
      - group_by: [customer, month]
      - persistent_aggregate:
          state: bills
          # Put a read's batch_id on the invoice: ?as_of= that id gives the same amounts for 90 days.
          history: 90d
          values: {amount: sum(price)}
      # A push with ?return=totals records its requests and answers with the customer's new total.
      - output: totals

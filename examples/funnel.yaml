name: funnel
description: Counts the visitors who came, then signed up, then bought, by the day of their first visit.

sources:
  # The source has no key, so its events are not stored as rows. A repeated one changes no minimum.
  events:
    fields: {visitor: text, at: timestamp, action: text}

views:
  firsts: |
    select visitor,
           min(at) filter (where action = 'visit') as visited,
           min(at) filter (where action = 'signup') as signed_up,
           min(at) filter (where action = 'purchase') as bought
    from events
    group by visitor

  # A visitor's row in firsts changes with each step, and still counts once here.
  funnel: |
    select visited::date as day,
           count(*) as visitors,
           count(*) filter (where signed_up >= visited) as signups,
           count(*) filter (where signed_up >= visited and bought >= signed_up) as buyers
    from firsts
    where visited is not null
    group by 1
    order by 1

# Nexmark's queries, in PostgreSQL's dialect. q12 (the clock) and q13 (a lookup) are left to the window and state_query steps.
sources:
  person:
    fields: {id: int, name: text, email: text, city: text, state: text, ts: timestamp, extra: text}
  auction:
    fields: {id: int, item: text, description: text, opening: int, reserve: int, ts: timestamp, expires: timestamp, seller: int, category: int, extra: text}
  bid:
    fields: {id: int, auction: int, bidder: int, price: int, channel: text, url: text, ts: timestamp, extra: text}
views:
  q0: select auction, bidder, price, ts, extra from bid
  q1: select auction, bidder, 0.908 * price as euros, ts, extra from bid
  q2: select auction, price from bid where auction % 123 = 0
  q3: |
    select p.name, p.city, p.state, a.id
    from auction a join person p on p.id = a.seller
    where a.category = 10 and p.state in ('OR', 'ID', 'CA')
  q4: |
    select category, avg(closing) as mean
    from (select a.category, max(b.price) as closing
          from auction a, bid b
          where b.auction = a.id and b.ts between a.ts and a.expires
          group by a.id, a.category) closed
    group by category
  q5: |
    with counted as (
      select date_bin('2 seconds', ts, '2000-01-01') - k * interval '2 seconds' as opens, auction, count(*) as bids
      from bid, generate_series(0, 4) as k
      group by 1, 2)
    select opens, auction, bids
    from (select *, rank() over (partition by opens order by bids desc) as place from counted) ranked
    where place = 1
  q6: |
    with won as (
      select distinct on (a.id) a.seller, a.id as auction, b.price, b.ts
      from auction a join bid b on b.auction = a.id and b.ts between a.ts and a.expires
      order by a.id, b.price desc, b.id)
    select seller, auction, avg(price) over (partition by seller order by ts, auction rows between 10 preceding and current row) as mean
    from won
  q7: |
    select auction, bidder, price, ts, extra
    from (select *, rank() over (partition by date_bin('10 seconds', ts, '2000-01-01') order by price desc) as place from bid) ranked
    where place = 1
  q8: |
    select distinct p.id, p.name, date_bin('10 seconds', p.ts, '2000-01-01') as opens
    from person p
    where exists (select 1 from auction a
                  where a.seller = p.id and date_bin('10 seconds', a.ts, '2000-01-01') = date_bin('10 seconds', p.ts, '2000-01-01'))
  q9: |
    select id, item, description, seller, category, bidder, price, ts
    from (select a.id, a.item, a.description, a.seller, a.category, b.bidder, b.price, b.ts,
                 row_number() over (partition by a.id order by b.price desc, b.id) as place
          from auction a join bid b on b.auction = a.id and b.ts between a.ts and a.expires) ranked
    where place = 1
  q10: select auction, bidder, price, to_char(ts, 'YYYY-MM-DD') as on_day, to_char(ts, 'HH24:MI') as at_minute from bid
  q11: |
    with marked as (
      select bidder, id, ts, case when ts - lag(ts) over (partition by bidder order by ts, id) < interval '10 seconds' then 0 else 1 end as opens
      from bid),
    numbered as (select bidder, ts, sum(opens) over (partition by bidder order by ts, id) as visit from marked)
    select bidder, count(*) as bids, min(ts) as began, max(ts) + interval '10 seconds' as ended from numbered group by bidder, visit
  q14: |
    select auction, bidder, 0.908 * price as euros, ts, length(extra) - length(replace(extra, 'c', '')) as cs,
           case when extract(hour from ts) between 8 and 18 then 'day' when extract(hour from ts) in (7, 19) then 'other' else 'night' end as period
    from bid where 0.908 * price > 1000000 and 0.908 * price < 50000000
  q15: |
    select date_trunc('day', ts) as on_day,
           count(*) as bids, count(*) filter (where price < 10000) as low_bids,
           count(*) filter (where price between 10000 and 999999) as middle_bids, count(*) filter (where price >= 1000000) as high_bids,
           count(distinct bidder) as bidders, count(distinct bidder) filter (where price < 10000) as low_bidders,
           count(distinct bidder) filter (where price between 10000 and 999999) as middle_bidders,
           count(distinct bidder) filter (where price >= 1000000) as high_bidders,
           count(distinct auction) as auctions, count(distinct auction) filter (where price < 10000) as low_auctions,
           count(distinct auction) filter (where price between 10000 and 999999) as middle_auctions,
           count(distinct auction) filter (where price >= 1000000) as high_auctions
    from bid group by 1
  q16: |
    select channel, date_trunc('day', ts) as on_day, max(date_trunc('minute', ts)) as last_minute,
           count(*) as bids, count(*) filter (where price < 10000) as low_bids,
           count(*) filter (where price between 10000 and 999999) as middle_bids, count(*) filter (where price >= 1000000) as high_bids,
           count(distinct bidder) as bidders, count(distinct bidder) filter (where price < 10000) as low_bidders,
           count(distinct bidder) filter (where price between 10000 and 999999) as middle_bidders,
           count(distinct bidder) filter (where price >= 1000000) as high_bidders,
           count(distinct auction) as auctions, count(distinct auction) filter (where price < 10000) as low_auctions,
           count(distinct auction) filter (where price between 10000 and 999999) as middle_auctions,
           count(distinct auction) filter (where price >= 1000000) as high_auctions
    from bid group by 1, 2
  q17: |
    select auction, date_trunc('day', ts) as on_day,
           count(*) as bids, count(*) filter (where price < 10000) as low_bids,
           count(*) filter (where price between 10000 and 999999) as middle_bids, count(*) filter (where price >= 1000000) as high_bids,
           min(price) as lowest, max(price) as highest, avg(price) as mean, sum(price) as total
    from bid group by 1, 2
  q18: select distinct on (bidder, auction) bidder, auction, price, channel, url, ts, extra from bid order by bidder, auction, ts desc, id desc
  q19: select * from (select *, row_number() over (partition by auction order by price desc, id) as place from bid) ranked where place <= 10
  q20: |
    select b.auction, b.bidder, b.price, b.channel, b.url, b.ts, a.item, a.description, a.seller
    from bid b join auction a on a.id = b.auction
    where a.category = 10
  q21: |
    select * from (
      select auction, bidder, price, channel,
             coalesce((array_position(array['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::text,
                      (regexp_match(url, '&channel_id=([^&]*)'))[1]) as channel_id
      from bid) named
    where channel_id is not null
  q22: select auction, bidder, price, channel, split_part(url, '/', 4) as dir1, split_part(url, '/', 5) as dir2, split_part(url, '/', 6) as dir3 from bid

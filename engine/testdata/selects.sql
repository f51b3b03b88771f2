-- Each line is a SELECT that must give what PostgreSQL gives, column names too. See select_property_test.go for the tables.

-- Rows
select * from a
select * from e
select e.*, a.n as other from e join a using (id)
SELECT A.ID, "k" AS "Key" FROM A WHERE N > 0
select id, n + 1, upper(s), d::int, at::date, case when ok then 1 end, coalesce(k, 0), extract(year from at), array[id, k] from a
select tags[1], doc -> 'p' as p, doc ->> 'q' as q, cardinality(tags), 'x' as literal, null as nothing, 1.50 as number, true as yes from a
select k, k as again, k as thrice from a
select id, id as same from a
select 1 as one, 'x' as word
values (1, 'a'), (2, null), (1, 'a')
select * from (values (1), (2.5), (null)) v (x)
select distinct doc, tags from a
select distinct ok, f from e
select distinct on (k) k, id from a order by k, at desc, id
select distinct on (k, ok) * from a order by ok, k, id desc
select distinct on (n % 2) n % 2 as odd, id from a order by n % 2, id
select id from a order by at desc, id limit 2
select id, n from a order by n nulls first, 1 desc offset 1 limit 2
select k from a order by id fetch first 2 rows only
select k from a order by k fetch first 1 row with ties
select k from e order by k desc limit 3
select id from a order by -id limit all
select id /* a comment */ from a where s like 'x%' or s ilike 'Y' or n between 1 and 2 or k in (0, null) or 'x' = any(tags)
select id from a where (k, n) = (1, 1) or (k, n) > (1, 2) or (k, n) in ((0, 0), (0, 1))
select id from a where ok
select id from a where not ok or ok is null
select id from a where n <> 0 and 12 / n > 3
select id, case when n <> 0 then 12 / n end as ratio from a

-- Groups
select count(*), sum(n), avg(d), min(s), max(at), bool_and(ok), bool_or(ok) from a
select count(*), sum(n), avg(n), min(s), max(at), bool_and(ok), every(ok) from e
select count(*) from a where false
select k, sum(f), avg(f), min(f), max(f) from a group by k
select k, sum(f), avg(f), sum(d) as d, count(distinct d) from e group by k
select k, round(stddev(n), 6) as s, round(variance(d), 6) as v, round(stddev_pop(n), 6) as p, round(var_samp(f)::numeric, 6) as f from a group by 1
select date_trunc('month', at) as month, count(*) from a group by month
select date_trunc('month', at), count(*) from e group by date_trunc('month', at)
select at::date as day, to_char(at, 'YYYY-MM') as month, sum(n) from a group by 1, 2
select k + 1 as next, count(*) from a group by k
select (k + n) * 2 as twice, count(*) from a group by k + n
select count(*) from a group by k
select count(*) from e group by k
select k from e group by k
select k, 100.0 * count(*) filter (where ok) / count(*) as share from a group by k
select k, sum(n) / nullif(count(n), 0) as mean, max(n) - min(n) as spread from e group by k
select k, count(*) from a group by k having count(*) > 1 or min(s) = 'x'
select 1 as one from a having count(*) > 1
select k, array_agg(id order by id desc), array_agg(distinct n) as ns, array_agg(s order by at, id) filter (where ok) as ss from a group by k
select k, array_agg(n order by n nulls first), string_agg(s, '-' order by s desc) from e group by k
select k, string_agg(distinct s, ', ' order by s), sum(distinct n), round(avg(distinct d), 6) from a group by k
select k, percentile_cont(0.5) within group (order by n), percentile_disc(0.9) within group (order by s desc) from a group by k
select percentile_cont(0.25) within group (order by f desc), count(*) from e
select doc, count(*) from a group by doc
select tags, ok, count(*) from e group by tags, ok
select doc ->> 'p' as p, sum((doc ->> 'p')::int) from a group by 1
select k, sum(n) as total from a group by k order by sum(n) desc nulls last, k limit 2
select n, count(*) as groups from (select k, count(*) as n from e group by k) t group by n
select max(total) from (select sum(d) as total from a group by k) t
select k, max(at) - min(at) > interval '1 day' as long, extract(epoch from max(at) - min(at)) as seconds from a group by k

-- A sum of PostgreSQL's narrow integers is a whole number, and one of bigints is not
select sum(case when ok then 1 else 0 end) / count(*) as whole, 100 * sum(case k when 1 then 1 end) / 7 as percent, sum(n) / 7 as exact from a having count(*) > 0
select k, sum(1) / 4 as ones, sum(n::int) / 4 as narrow, sum(n::bigint) / 4 as wide, sum(length(s) + 1) / 4 as letters, sum(ok::int) / 2.0 as halves from e group by k
select k, sum(case when ok then n else 0 end) / 3 as mixed, sum(at::date - date '2026-01-01') / 7 as weeks, coalesce(sum(2), 0) / 3 as thirds from a group by k
select k, hits / 2 as pairs, 7 / hits as share, sum(hits) over () / 3 as thirds from (select k, sum(one) as hits from (select k, 1 as one from a) t group by k) u
select id, sum(1) over (order by id) / 2 as pair, (select sum(g) from generate_series(1, 3) g) / 4 as series from a
select sum(x) / 4 as whole from (select 1 as x from a union all select * from (values (2), (null)) v) t

-- Intervals
select id, at - '2026-01-01' as since, age(at, '2020-02-20 03:04:05.678'), '2026-02-01 05:00' - at as until, interval '1 day' * n from a
select id, gap from (select id, at - lag(at) over (order by id) as gap from a) t where gap > interval '10 hours' or gap < '-1 month'
with gaps as (select k, at - '2026-02-01 01:02:03.4' as gap from e) select k, min(gap), max(gap), sum(gap), avg(gap), count(gap) from gaps group by k
select k, min(age(at, '2025-01-20')), max(at - '2026-02-01') filter (where ok), sum(age(at, '2025-01-20')), avg(interval '1.5 seconds' * n) from a group by k
select k, max(at) - min(at) as length from a group by k order by length desc, k limit 2
select k, max(at) - min(at) as length, (max(at) - min(at))::text as spelled from e group by k
select * from (select id, interval '7 months' * k + interval '213 days' * n as length from a) t order by length, id limit 3
select id, rank() over (order by interval '1 year' * k - interval '360 days' * n) from a
select id, lag(gap, 1, '1 day') over w, first_value(gap) over w, sum(gap) over w, max(gap) over w from (select id, at - '2026-02-01' as gap from a) t window w as (order by id)
select id, at + (select max(at) - min(at) from b) as later, (select b.at - a.at from b where b.id = a.id) as gap from a
select id from a where interval '1 day' * n in (select interval '24 hours' * k from b)
select max(gap) from (select at - '2026-02-01' as gap from a union all select at - '2026-01-01' from e) t

-- Joins
select * from (select id, n from a) x join (select id, d from b) y using (id)
select * from (select id, k, n from a) x natural left join (select id, k, d from b) y
select * from (select k, n from a) x full join (select k, d from b) y using (k)
select * from (select k, n from a) x right outer join (select n as k, d from e) y using (k)
select id, a.n, b.d, e.s from a full join b using (id) full join e using (id)
select a.id, b.id as other from a, b where a.k = b.k and a.id < b.id
select a.id, b.id as other from a join b on a.k = b.k or a.n = b.n
select a.id, b.id as other from a left join b on a.at between b.at - interval '1 day' and b.at + interval '1 day'
select a.id, b.id as other from a join b on a.d = b.n
select a.id, b.id as other from a join b on a.f = b.d or a.f * 8 = b.n
select a.id, b.id as other from a join b on a.at::date = b.at::date and a.doc = b.doc
select a.id from a left join b on b.k = a.k where b.id is null
select a.id, b.id as other from a left join b on false
select a.id, e.n from a left join (b join e on b.k = e.k) on a.id = b.id
select a.id, x.one from a left join (select id, 1 as one from b) x on x.id = a.id
select a.id, count(e.id), coalesce(sum(e.n), 0) as total from a left join e on e.k = a.id group by a.id
select x.id, y.id as next from a x join a y on y.id = x.id + 1
select e.id, p.d from e left join lateral (select d from a where a.k = e.k and a.at <= e.at order by a.at desc, a.id limit 1) p on true
select a.id, t.* from a, lateral (select a.n * 2 as twice, a.k + 1 as next) t
select a.id, t.n from a cross join lateral (values (a.n), (a.k)) t (n)
select id, tag from a, unnest(tags) as tag
select tag, count(*) from e cross join unnest(tags) tag group by tag
select id, t.* from a left join unnest(tags) with ordinality t (tag, place) on true
select id, unnest(tags) from a
select id, key, value from a, jsonb_each(doc)
select id, kv.* from a, jsonb_each_text(doc) kv
select jsonb_object_keys, count(*) from a, jsonb_object_keys(doc) group by 1
select id, item from a, jsonb_array_elements(doc -> 'list') item
select id, value from e, jsonb_array_elements_text(doc -> 'list')
select id, item ->> 'r' as r from a, lateral jsonb_array_elements(doc -> 'list') as items (item)
select g, count(a.id) from generate_series(0, 3) g left join a on a.k = g group by g
select day, count(e.id) from generate_series('2026-01-01'::timestamptz, '2026-01-15', interval '1 day') day left join e on date_trunc('day', at) = day group by day
select id, generate_series(1, n) as i from a

-- Subqueries
select id, (select count(*) from e where e.k = a.k), (select s from b where b.id = a.id) from a
select id, n - (select avg(n) from a) > 0 as above from a
select id from a where n = (select max(n) from a x where x.k = a.k)
select id, exists (select from b where b.k = a.k), k in (select k from b) as is_in, k not in (select n from e) as is_out from a
select id from a where exists (select 1 from b where b.id = a.id) or n in (select n from e where e.k = a.k)
select id from a where not exists (select * from b where not exists (select * from e where e.id = b.id and e.k = a.k))
select id from a where k in (values (0), (1))
select id from a where 'x' in (select unnest(tags))
select id, (select count(*) from unnest(tags) tag where tag = 'y') as ys from a
select id from a where exists (select 1 from jsonb_each(doc) where key = 'q')
select id, (select string_agg(key, ',' order by key) from jsonb_each(doc)) as keys from a
select k, count(*) from a group by k having count(*) > (select count(*) from b where b.k = a.k)
select bool_or(exists (select from b where b.id = a.id)), count(k in (select k from e)) from a
select sum((select count(*) from e where e.id = a.id)) from a
select (select s from b where b.id = a.k) as name, count(*) from a group by 1
select id from a order by (select count(*) from e where e.id = a.id) desc, id limit 2
select (select count(*) from a) as first, (select sum(n) from e) as second
select id from a where n > all (select n from b where b.k = a.k) or n = some (select k from e)
with x as (select k, sum(n) as total from a group by k), y (top) as (select max(total) from x) select k from x, y where total = top
with a as (select k from b) select k, count(*) from a group by k
with unused as (select 1 as one) select id from a

-- Sets
select k from a union select d from b
select k, 'a' as source from a union all select k, 'e' from e union all select null, null
select k from a intersect all select k from b except select 0
select k from a union select n from b intersect select n from e
select k from e except all select k from a order by 1 limit 3
(select id from a order by id limit 1) union all (select id from a order by id desc limit 1)
select at from a union select at::date from b
select doc, tags from a except select doc, tags from b

-- Window functions
select id, row_number() over (order by at, id), rank() over (partition by k order by at), dense_rank() over (order by n desc) from a
select id, n - lag(n) over w as delta, lead(at, 2) over w from a window w as (partition by k order by id)
select id, sum(n) over (w rows 1 preceding), count(*) over (w) from a window w as (order by id)
select id, sum(d) over (order by k), sum(f) over (order by id) as f, round(avg(n) over (partition by k), 6) from a
select id, round(100.0 * n / nullif(sum(n) over (), 0), 4) as share from a
select k, sum(n), sum(sum(n)) over (order by k) as running, rank() over (order by count(*) desc) from a group by k
select id, first_value(s) over (partition by k order by id), last_value(s) over (partition by k order by id rows between unbounded preceding and unbounded following) from a
select id, count(*) filter (where ok) over (order by id), bool_or(ok) over (order by id), array_agg(n) over (order by id rows between 1 preceding and 1 following) from a
select id, round(stddev(n) over (order by id rows between 2 preceding and current row), 6) from a
select id, sum(n) over (order by k range between unbounded preceding and current row) from a
select id, coalesce(at - lag(at) over (order by at, id) > interval '1 day', true) as opens from a
select distinct k, max(n) over (partition by k) from e
select id from a order by rank() over (order by n), id limit 2
select k, n from (select k, n, row_number() over (partition by k order by n desc) as place from e) t where place between 2 and 3

-- PostgreSQL's spellings
select id, at::timestamp at time zone 'America/New_York' as there, cast(at as timestamp)::timestamptz from a
select id, t at time zone 'Asia/Tokyo' as there from (select id, '2026-01-01 12:00'::text::timestamp as t from a) x
select id::varchar, n::varchar as word, ceiling(d), pow(n, 2), char_length(s), character_length(s) from a
select * from (select k, n, row_number() over (partition by k order by n desc) as place from e) ranked where place <= 3
select place, s, k from (select k, s, row_number() over (partition by k, s order by n) as place from a) ranked where place between 2 and 4
select * from (select d, row_number() over (order by d) as place from a) ranked where place <= 3

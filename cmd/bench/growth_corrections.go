package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

// correctedView is a view of orders, under which one order at a time is corrected.
type correctedView struct{ name, sql string }

var correctedViews = []correctedView{
	{"max", "select customer, max(amount) from orders group by customer"},
	{"distinct", "select customer, count(distinct amount) from orders group by customer"},
	{"top", "select * from (select id, customer, amount, row_number() over (partition by customer order by amount desc, id) as place from orders) o where place <= 10"},
	{"lag", "select id, amount - lag(amount) over (partition by customer order by id) as step from orders"},
	{"join", "select id, amount, region from orders join customers using (customer)"},
}

const ordersTopology = `
sources:
  orders: {key: [id], fields: {id: int, customer: int, amount: int}}
  customers: {key: [customer], fields: {customer: int, region: text}}
views:
  result: {sql: %q}`

// costs times corrections with all orders in one group, and with a hundred in each.
func (v correctedView) costs(ctx context.Context, b *bench, rows int) ([]timedRequest, error) {
	one, err := v.costsInGroups(ctx, b, "one group", rows, 1)
	if err != nil {
		return nil, err
	}
	many, err := v.costsInGroups(ctx, b, "groups of 100", rows, rows/100)
	return append(one, many...), err
}

func (v correctedView) costsInGroups(ctx context.Context, b *bench, name string, rows, customers int) ([]timedRequest, error) {
	const corrections, restarts = 101, 5
	order := func(id, amount int) string {
		return fmt.Sprintf(`{"id":%d,"customer":%d,"amount":%d}`, id, id%customers, amount)
	}
	// Corrections take turns: one makes an order its customer's greatest, and the next takes that back.
	made := 0
	correct := func(s *server, took *timings) error {
		id, amount := made/2*7919%rows, rows+made
		if made%2 == 1 {
			amount = id
		}
		made++
		return took.time(ctx, http.MethodPost, s.jobURL(0)+"/sources/orders?"+untilCommitted, push{body: []byte(order(id, amount))})
	}
	var warm, first, cold timings
	err := b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, fmt.Sprintf(ordersTopology, v.sql))
		if err != nil {
			return err
		}
		err = cmp.Or(j.fill(ctx, "customers", customers, func(i int) string { return fmt.Sprintf(`{"customer":%d,"region":"r%d"}`, i, i%7) }),
			j.fill(ctx, "orders", rows, func(i int) string { return order(i, i) }))
		for i := 0; i < corrections && err == nil; i++ {
			err = correct(s, &warm)
		}
		if err == nil {
			s.jobs = 0 // The job outlasts this server.
		}
		return err
	})
	for restart := 1; restart <= restarts && err == nil; restart++ {
		err = b.withServer(ctx, func(s *server) error {
			err := correct(s, &first)
			for i := 0; i < corrections/restarts && err == nil; i++ {
				err = correct(s, &cold)
			}
			if err != nil || restart == restarts {
				s.jobs = 1
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return []timedRequest{
		{"one correction, " + name, warm.percentile(50)},
		{"one correction, " + name + ", the first after a restart", first.percentile(50)},
		{"one correction, " + name + ", the next 20", cold.percentile(50)},
	}, nil
}

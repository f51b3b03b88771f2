package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// shopDocument joins two keyed sources. reportView adds a view of those and of the unkeyed one, for a given tax.
const (
	shopDocument = `
name: shop
sources:
  orders: {key: [id], delete_if: quantity = 0, fields: {id: int, item: int, quantity: int}}
  prices: {key: [item], delete_if: price = 0, fields: {item: int, price: int}}
  visits: {fields: {item: int}}
views:
  lines:
    output: lines_changes
    sql: select id, quantity as n, quantity * price as amount from orders join prices using (item)`
	reportView = `
  report:
    output: report_changes
    sql: |
      select item as id, coalesce(n, 0) as n, coalesce(amount, 0)::int as amount
      from (select item, count(*) as n from visits group by item) seen
      full join (select item, sum(quantity * (price + %d)) as amount from orders join prices using (item) group by item) sold using (item)`
	shopOrders, shopItems = 600, 40
)

type shopOrder struct{ item, quantity int }

// A viewRow is a row of either view.
type viewRow struct{ ID, N, Amount int }

// A shop is a job with views, and a model of its sources.
type shop struct {
	*writer
	// An order with no quantity and a price of 0 stand for no row.
	orders         map[int]shopOrder
	prices, visits map[int]int
	// tax is 0 while there is no report.
	tax int
}

func newShop(c *cluster) *shop {
	s := &shop{orders: map[int]shopOrder{}, prices: map[int]int{}, visits: map[int]int{}}
	s.writer = c.newWriter("shop", shopDocument, s.nextRequest)
	return s
}

// nextRequest goes round the sources, so that a few requests give each of them some rows.
func (s *shop) nextRequest() request {
	switch s.requests.Load() % 7 {
	case 1, 4:
		return s.push("prices", shopItems/2, func() string {
			item, price := s.choices.IntN(shopItems), s.choices.IntN(6)
			s.prices[item] = price
			return fmt.Sprintf(`{"item":%d,"price":%d}`, item, price)
		})
	case 2, 5:
		return s.push("orders", shopOrders/3, func() string {
			id, order := s.choices.IntN(shopOrders), shopOrder{s.choices.IntN(shopItems), s.choices.IntN(5)}
			s.orders[id] = order
			return fmt.Sprintf(`{"id":%d,"item":%d,"quantity":%d}`, id, order.item, order.quantity)
		})
	case 3, 6:
		return s.push("visits", shopItems, func() string {
			item := s.choices.IntN(shopItems)
			s.visits[item]++
			return fmt.Sprintf(`{"item":%d}`, item)
		})
	default:
		deletion, item := s.sourceRequest(http.MethodDelete, "orders"), s.choices.IntN(shopItems)
		maps.DeleteFunc(s.orders, func(_ int, order shopOrder) bool { return order.item == item })
		deletion.path += fmt.Sprint("&item=", item)
		return deletion
	}
}

func (s *shop) push(source string, tuples int, next func() string) request {
	var body strings.Builder
	for range tuples {
		body.WriteString(next() + "\n")
	}
	push := s.sourceRequest(http.MethodPost, source)
	push.body = body.String()
	return push
}

// verify computes the views from the model's sources, and demands that the job has the same.
func (s *shop) verify(batchID int64) {
	lines, report := map[int]viewRow{}, map[int]viewRow{}
	for item, visits := range s.visits {
		report[item] = viewRow{ID: item, N: visits}
	}
	for id, order := range s.orders {
		if price := s.prices[order.item]; price != 0 && order.quantity != 0 {
			lines[id] = viewRow{id, order.quantity, order.quantity * price}
			report[order.item] = viewRow{order.item, s.visits[order.item], report[order.item].Amount + order.quantity*(price+s.tax)}
		}
	}
	s.verifyView("lines", batchID, lines)
	if s.tax != 0 {
		s.verifyView("report", batchID, report)
	}
}

func (s *shop) verifyView(view string, batchID int64, want map[int]viewRow) {
	if difference := firstDifference(readState[viewRow](s.writer, view, "id", batchID), inOrder(want)); difference != "" {
		s.t.Fatalf("after %d requests, the view %s %s", s.requests.Load(), view, difference)
	}
	type change struct {
		viewRow
		Change string `json:"_change"`
	}
	followed := map[int]viewRow{}
	for i, c := range readOutput[change](s.writer, view+"_changes") {
		switch old, exists := followed[c.ID]; {
		case c.Change == "insert" && !exists:
			followed[c.ID] = c.viewRow
		case c.Change == "delete" && exists && old == c.viewRow:
			delete(followed, c.ID)
		default:
			s.t.Fatalf("change %d in the output of %s is %+v, and those before it leave %+v under that id", i, view, c, old)
		}
	}
	if difference := firstDifference(inOrder(followed), inOrder(want)); difference != "" {
		s.t.Fatalf("after %d requests, what the output of %s adds up to %s", s.requests.Load(), view, difference)
	}
}

func inOrder(rows map[int]viewRow) []viewRow {
	return slices.SortedFunc(maps.Values(rows), func(a, b viewRow) int { return a.ID - b.ID })
}

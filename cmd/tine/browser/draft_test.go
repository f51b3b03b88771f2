//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"
)

func TestADraftSumsMoneyByDateAndRegion(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new?dry-run=on")
	p.choose(writeFile(t, "orders.csv", "Order ID,Customer No,Order Date,Region,Net Amount,Discount\n"+
		"1001,501,3/15/2026,Z\xfcrich,\"$1,250.50\",5%\n1002,502,3/15/2026,Z\xfcrich,$20.00,0%\n1003,501,3/16/2026,Bern,N/A,5%\n"))
	p.sees("[role=alert]", "line 2 is not UTF-8 text")
	p.fill("[role=alert] select", "windows-1252")
	p.sees(".notice", `"Discount" is kept as text: "5%" is not`)
	p.sees(".notice", `"N/A" is read as a missing value, in "Net Amount"`)
	p.sees("[aria-label=by_day_and_region]", "2026-03-15 Zürich 1270.50 2")
	p.press("Create job")
	p.sees(".drop", "orders.csv")
	p.press("Push")
	p.follow("See the states")
	p.sees(".bars", "Zürich 1270.50")
}

func TestAnAwkwardFileGetsAValidDraftOrAdvice(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new?dry-run=on")
	for _, sample := range []struct{ name, content, view, rows string }{
		{"days.csv", "Date,Day,qty\n2026-01-05,Mon,1\n2026-01-12,Mon,2\n", "by_day", "Mon 2 3"},
		{"売上.csv", "地域," + strings.Repeat("消費税込みの", 4) + "売上金額\n東京,100\n東京,250\n", "by_category", "東京 350 2"},
		{"unsorted.csv", "at,n\n2026-01-05 10:00,1\n2026-09-30 08:00,2\n2026-01-05 10:01,4\n", "by_month", "2026-01-01T00:00:00Z 2 5"},
	} {
		p.choose(writeFile(t, sample.name, sample.content))
		p.sees("[aria-label="+sample.view+"]", sample.rows)
	}
	p.choose(writeFile(t, "book.xlsx", "PK\x03\x04\x14\x00\x06\x00"))
	p.sees("[role=alert]", "save the sheet as CSV")
}

func TestADryRunReadsItsSampleAsAPushDoes(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `{name: sums, sources: {s: {fields: {k: text, n: int}}},
		views: {sums: "select '[' || k || ']' as k, sum(n) as n from s group by 1"}}`)
	p := open(t, s.URL+"/#/jobs/sums/topology?dry-run=on")
	p.fill(".field textarea", "k,n,more\na,1,\na ,2,\n,4,\n")
	p.sees("[aria-label=sums] tbody", "[] 4 [a ] 2 [a] 1")
	p.sees(".notice", `no field takes the key "more"`)
	p.fill(".field textarea", "k,n\na,1\nb,2,3\n")
	p.sees("[role=alert]", "s: line 3: malformed row")
}

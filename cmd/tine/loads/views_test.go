package loads

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withViews has views that Spark can run too. Rows fail in the first, and the last has two totals.
const withViews = `
sources:
  events:
    fields: {user_id: int, status: int}
views:
  shares:
    output: changes
    sql: select user_id, count(*) as n, sum(12 / status) as shares from events group by 1
  total: select sum(n) as n, sum(shares) as shares from shares
  two: select count(*) as n from events where status = 0 union all select sum(status) from events
`

// writeEvents writes two files, in each of which every one of 10 users has the statuses from 0 to 3, 25 times over.
func (s *fixture) writeEvents() {
	for _, name := range []string{"a.ndjson", "b.ndjson"} {
		var text strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&text, `{"user_id":%d,"status":%d}`+"\n", i/4%10, i%4)
		}
		s.must(os.WriteFile(filepath.Join(s.folder, name), []byte(text.String()), 0o644))
	}
}

// wantView demands a view's rows, in any order, and its count of failing rows.
func (s *fixture) wantView(topology, view string, failing int, rows ...string) {
	s.Helper()
	var page struct {
		Rows    []json.RawMessage
		Failing int
	}
	s.must(json.Unmarshal([]byte(s.server.Do(s.T, http.StatusOK, http.MethodGet, "/v1/topologies/"+topology+"/states/"+view, "")), &page))
	var got []string
	for _, row := range page.Rows {
		got = append(got, string(row))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(rows))) || page.Failing != failing {
		s.Errorf("the view %s has %s with %d failing, want %s with %d", view, got, page.Failing, rows, failing)
	}
}

// backfill puts a document that adds a view, and waits until that serves.
func (s *fixture) backfill(topology, document string) {
	s.Helper()
	path := "/v1/topologies/" + topology
	s.server.Do(s.T, http.StatusAccepted, http.MethodPut, path+"?timeout=0s", document)
	s.await("the backfill", func() bool {
		return !strings.Contains(s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/job", ""), "rebuilding")
	})
}

// checkViews loads files into views, pushes on top of that, and then adds a view that needs the loaded tuples again.
func (s *fixture) checkViews(engine string) {
	const path = "/v1/topologies/views"
	s.writeEvents()
	s.create("views", withViews)
	if load := s.ended("views", s.startInto("views", "events", engine), "done"); load.Accepted != 2000 || load.Rejected != 500 {
		s.Errorf("the load accepted %d tuples and rejected %d, want 2000 and 500", load.Accepted, load.Rejected)
	}
	s.wantView("views", "total", 500, `{"n":1500,"shares":11000}`)
	s.wantView("views", "two", 0, `{"n":500}`, `{"n":3000}`)

	s.server.Do(s.T, http.StatusOK, http.MethodPost, path+"/sources/events?wait=true", `[{"user_id":3,"status":0},{"user_id":3,"status":6}]`)
	s.wantView("views", "shares?user_id=3", 501, `{"user_id":3,"n":151,"shares":1102}`)
	changes := s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/outputs/changes?limit=1000", "")
	if rows := strings.Count(changes, `"insert"`) - strings.Count(changes, `"delete"`); rows != 10 {
		s.Errorf("the output leaves %d rows, want 10: %s", rows, changes)
	}

	// Spark could not run this stream, but the backfill does not need it.
	withStream := withViews + "streams:\n  copies: {from: events, steps: [{output: copies}]}\n"
	s.server.Do(s.T, http.StatusOK, http.MethodPut, path, withStream)
	s.backfill("views", strings.Replace(withStream, "views:\n", "views:\n  added: select sum(6 / (status - 1)) as n from events\n", 1))
	s.wantView("views", "added", 500, `{"n":1495}`)
	s.wantView("views", "total", 501, `{"n":1501,"shares":11002}`)
	if letters := s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/dead-letters?limit=10000", ""); !strings.Contains(letters, "views.added") {
		s.Error("the added view has no dead letter")
	}
}

func TestALocalLoadFeedsViewsAndKeyedSources(t *testing.T) {
	s := newFixture(t)
	s.checkViews("local")

	// Each user's last status is 3, so the earlier ones must have been withdrawn from the join.
	s.create("keyed", `
sources:
  events: {key: [user_id], fields: {user_id: int, status: int}}
  prices: {key: [status], fields: {status: int, price: int}}
views:
  bill: select count(*) as users, sum(price) as amount from events join prices using (status)`)
	s.server.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/keyed/sources/prices?wait=true", `[{"status":0,"price":100},{"status":3,"price":7}]`)
	s.ended("keyed", s.startInto("keyed", "events", "local"), "done")
	s.wantView("keyed", "bill", 0, `{"users":10,"amount":70}`)
	s.wantView("keyed", "events?user_id=9", 0, `{"user_id":9,"status":3}`)
}

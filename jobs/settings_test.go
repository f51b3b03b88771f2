package jobs

import (
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestJobsDependOnNoSetting(t *testing.T) {
	t.Parallel()
	testJobsDependOnNoSetting(t, func(_ testing.TB, url string) string { return url })
}

// testJobsDependOnNoSetting takes a job through its life, as a role with odd settings. via gives the URL to use.
func testJobsDependOnNoSetting(t *testing.T, via func(testing.TB, string) string) {
	adminURL, url := pgtest.OddDatabase(t)
	n := start(t, Config{DatabaseURL: via(t, url)})
	admin := server{&Manager{config: Config{DatabaseURL: adminURL}}, t}
	n.create(summing("{total: sum(n)}"))
	peer := n.peer()
	done := make(chan struct{})
	for _, pusher := range []server{n, peer, n, peer} {
		go func() {
			defer func() { done <- struct{}{} }()
			for range 10 {
				if _, err := pusher.Writes.Push(t.Context(), pushOf(`{"key":"é\\","n":1}`, waiting)); err != nil {
					t.Error(err)
				}
			}
		}()
	}
	for range 4 {
		<-done
	}
	want(t, peer.totals(40), `{"key":"é\\","total":40}`)

	// The new columns' first values go through text.
	const values = `{total: sum(n), third: "count(*) + 1 / 3::float", slash: "coalesce(max(key), '\\''')"}, history: 1d, ttl: 1h`
	n.update(summing(values), catalog.UpdateRequest{})
	want(t, n.totals(0), `{"key":"é\\","total":40,"third":0.3333333333333333,"slash":"\\'"}`)
	var table string
	check(t, admin.session("").QueryRow(t.Context(), `SELECT tablename FROM `+stateTables+` AND tablename LIKE '%state\_0'`).Scan(&table))
	want(t, admin.numbers()(`
		SELECT count(*) FROM tine.`+table+` state, jsonb_each_text(to_jsonb(state))
		WHERE CASE WHEN value ~ '^\d{4}-' THEN value::timestamptz - now() BETWEEN '55 minutes' AND '1 hour' END`), 1)

	n.update(summing("{total: sum(2 * n)}"), catalog.UpdateRequest{Rebuild: true, Discard: true})
	want(t, n.rebuilt().Job.Status, catalog.StatusRunning)
	want(t, n.totals(n.push(`{"key":"é\\","n":1}`)), `{"key":"é\\","total":82}`)
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}))
	admin.countComesTo(0, stateTables)
}

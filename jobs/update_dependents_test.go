package jobs

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestAnUpdateLeavesNoObjectOfTheUsersOnATableThatItAbandons(t *testing.T) {
	t.Parallel()
	const table = "tine.job_1_generation_1_state_0"
	document := summing("{total: sum(n)}, history: 1d")
	n := startWith(t, document)
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	wantRefusal := func(next string, request catalog.UpdateRequest, object string) {
		t.Helper()
		for _, request.DryRun = range []bool{true, false} {
			_, err := n.tryUpdate(next, request)
			wantError(t, err, joberr.ErrConflict, "is used by "+object+";")
		}
	}
	n.session(`CREATE VIEW past AS SELECT _key FROM ` + table + `_versions`)
	wantRefusal(summing("{total: sum(n)}"), catalog.UpdateRequest{Discard: true}, "view public.past")

	n.session(`DROP VIEW past; CREATE VIEW raw AS SELECT _key FROM ` + table)
	wantRefusal(strings.Replace(document, "state: totals", "state: sums", 1), catalog.UpdateRequest{Discard: true}, "view public.raw")

	// A view on the state's own view follows it to the new table, so it is not in the way.
	n.session(`CREATE VIEW invoices AS TABLE tine_t.totals`)
	wantRefusal(document, rebuilding, "view public.raw")

	// An update that keeps the table keeps the user's view of it.
	n.update(summing("{total: sum(n), most: max(n)}, history: 1d"), catalog.UpdateRequest{})
	n.send(pushOf(`{"key":"b","n":1}`, waiting))
	n.wantCount(2, "raw")

	n.session(`DROP VIEW raw`)
	n.update(summing("{total: sum(2 * n), most: max(n)}, history: 1d"), rebuilding)
	want(t, n.rebuilt().Version, 3)
	n.wantCount(2, "invoices WHERE total = 2")
}

func TestAViewOfAnotherOwnerRefusesAnUpdateAndIsDeleted(t *testing.T) {
	t.Parallel()
	adminURL := pgtest.Database(t)
	_, url := pgtest.Role(t, adminURL)
	analyst, _ := pgtest.Role(t, adminURL)
	n := start(t, Config{DatabaseURL: url})
	n.create(summing("{total: sum(n)}"))
	pgtest.Execute(t, adminURL, `ALTER VIEW tine_t.totals OWNER TO `+analyst)
	for _, dryRun := range []bool{true, false} {
		_, err := n.tryUpdate(summing("{total: sum(n), most: max(n)}"), catalog.UpdateRequest{DryRun: dryRun})
		wantError(t, err, joberr.ErrConflict, "totals is "+analyst)
	}
	check(t, n.Catalog.Delete(t.Context(), "t", catalog.DeleteOptions{}))
	n.wantCount(0, "tine.deleted_jobs")
}

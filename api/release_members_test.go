package api_test

import (
	"net/http"
	"path/filepath"
	"testing"
)

// The database has had the numbers from 1 to 600.
func TestMembersAndKeysThatWereStoredOneToARowAreStillKnown(t *testing.T) {
	t.Parallel()
	r := release{t, filepath.Join("testdata", "releases", "migration10-members")}
	c := r.openWith(nil)
	const job = "/v1/topologies/members"
	c.get(job+"/states/totals?rollup=").has("rows", `[{"names":600,"thirds":201}]`)

	// Only the odd numbers' sets are upgraded, so the roll-up finds the same members in both formats.
	c.post(job+"/sources/in?wait=true", `{"low": 77, "high": 77}`).is(http.StatusOK)
	c.get(job+"/states/totals?rollup=").has("rows", `[{"names":600,"thirds":201}]`)

	c.send(http.MethodPut, job, r.file("members.yaml")+"description: again").is(http.StatusOK).has("added", "[]").has("dropped", "[]")
	c.post(job+"/sources/in?wait=true", `{"low": 1, "high": 610}`).is(http.StatusOK)
	c.get(job+"/states/totals").has("rows", `[{"k":0,"names":305,"thirds":204},{"k":1,"names":305,"thirds":204}]`)
	var got string
	err := c.connect().QueryRow(t.Context(), `
		SELECT concat_ws(' ', (SELECT concat_ws(' ', n, list = ARRAY(SELECT generate_series(1::bigint, 610))) FROM tine_members.passed),
			(SELECT string_agg(concat_ws(' ', n, cardinality(list)), ' ' ORDER BY k) FROM tine_members.counted))`).Scan(&got)
	if want := "610 t 305 605 305 606"; err != nil || got != want {
		t.Errorf("the states have %q (%v), want %q", got, err, want)
	}
}

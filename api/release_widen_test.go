package api_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// The database has had the numbers from 1 to 600.
func TestMembersAndKeysThatWereStoredOneToARowCanBeWidened(t *testing.T) {
	t.Parallel()
	r := release{t, filepath.Join("testdata", "releases", "migration10-members")}
	c := r.openWith(nil)
	const job = "/v1/topologies/members"
	wider := strings.Replace(r.file("members.yaml"), `explode: {i: "generate_series(low, high)"}`,
		`explode: {whole: "generate_series(low, high)"}`+"\n      - each: {i: whole::decimal}", 1)
	c.send(http.MethodPut, job, wider).is(http.StatusOK).has("action", `"update"`).has("added", "[]").has("dropped", "[]")
	c.post(job+"/sources/in?wait=true", `{"low": 1, "high": 610}`).is(http.StatusOK)
	var got string
	err := c.connect().QueryRow(t.Context(), `
		SELECT concat_ws(' ', (SELECT concat_ws(' ', n, list = ARRAY(SELECT generate_series(1::numeric, 610))) FROM tine_members.passed),
			(SELECT string_agg(concat_ws(' ', k, names, n), ' ' ORDER BY k) FROM tine_members.totals JOIN tine_members.counted USING (k)))`).Scan(&got)
	if want := "610 t 0 305 305 1 305 305"; err != nil || got != want {
		t.Errorf("the states have %q (%v), want %q", got, err, want)
	}
}

package cli

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestTuples(t *testing.T) {
	sh := newShell(t)
	sh.ok("tuples t s", "no tuples")
	sh.run(true, `{"k":"a","n":1}`+"\n"+`{"k":"b","n":2}`, "push t s")
	sh.run(true, strings.Repeat(`{"k":"a","n":3}`+"\n", tuplesPerPage+1), "push t s")
	for line, want := range map[string]string{
		"tuples t s --fresh --limit 2":                          "batch  k  n\n    1  a  1\n    1  b  2\n",
		"tuples t s --fresh k=b --json --from-time 2020-01-01":  `{"batch_id":1,"tuple":{"k":"b","n":2}}` + "\n",
		"tuples t s --fresh --where n<3 --format csv":           "batch_id,k,n\n1,a,1\n1,b,2\n",
		"tuples t s --fresh --to-time 2020-01-01 --format csv":  "batch_id,k,n\n",
		"tuples t s --fresh --from-batch 2 --to-batch 2 --json": strings.Repeat(`{"batch_id":2,"tuple":{"k":"a","n":3}}`+"\n", tuplesPerPage+1),
	} {
		if got := sh.ok(line); got != want {
			t.Errorf("tine %s:\n%.300s\nwant\n%.300s", line, got, want)
		}
	}
	sh.fails("tuples t s --from-time soon", "--from-time")

	conn, err := pgx.Connect(t.Context(), sh.databaseURL)
	if err == nil {
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), `DELETE FROM tine.job_1_log WHERE last_id = 1`)
	}
	if err != nil {
		t.Fatal(err)
	}
	sh.ok("tuples t s k=b", "warning: these may not be all: the log no longer reaches back")
	sh.ok("tuples t s k=b --format ndjson", "swept, in batches 1 to 1")
	sh.fails("tuples t s --from-batch 1", "a later --from-batch")
}

package postgres_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestATablesChangesAreListedAsTuples(t *testing.T) {
	// The copy is too large for one record, so most of it is staged.
	const rows = 3000
	w := newWorld(t, fmt.Sprintf(`
		CREATE TABLE notes (id int PRIMARY KEY, n int NOT NULL, body text); ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
		INSERT INTO notes SELECT id, 0, repeat('x', 4000) FROM generate_series(1, %d) id`, rows))
	w.create(follow("notes"))
	w.fresh("notes")
	w.sql(`UPDATE notes SET n = 1 WHERE id = 7; DELETE FROM notes WHERE id = 7`)
	list := func(query string) (items []wire.TupleItem) {
		for cursor := new(""); cursor != nil; {
			page := decode[wire.TuplePage](w, w.send(http.StatusOK, http.MethodGet, job+"/sources/notes/tuples?fresh=true&"+query+"&cursor="+*cursor, ""))
			items, cursor = append(items, page.Items...), page.Cursor
		}
		return items
	}
	var got []string
	for _, item := range list("id=7&limit=1") {
		got = append(got, fmt.Sprintf("%s %.25s %v", item.Change, item.Tuple, item.Omitted))
	}
	if want := `copy {"id":7,"n":0,"body":"xxx [], put {"id":7,"n":1,"body":null [body], delete {"id":7,"n":null,"body":n []`; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	copied := list("n=0&limit=700")
	for i, item := range copied {
		if !strings.HasPrefix(string(item.Tuple), fmt.Sprintf(`{"id":%d,`, i+1)) {
			t.Fatalf("item %d is %.50s", i, item.Tuple)
		}
	}
	if staged := w.askOf(connect(t, w.config.DatabaseURL), `SELECT count(*)::text FROM tine.staged_chunks`); len(copied) != rows || staged == "0" {
		t.Errorf("%d rows were listed, from %s staged chunks", len(copied), staged)
	}
}

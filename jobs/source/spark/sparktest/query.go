package sparktest

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/jobs/source/spark/connect"
)

// Open returns a session with these options on the server at URL, which ends with the test.
func Open(t testing.TB, options map[string]string) *connect.Session {
	t.Helper()
	server, err := connect.NewServer(URL(t))
	check(t, err)
	session, err := server.Open(t.Context(), options)
	check(t, err)
	t.Cleanup(session.Close)
	return session
}

// Rows runs one statement. A value is nil, or what Arrow would marshal as JSON: a bool, a number of its own width,
// a string for text, decimals and times, or JSON text for an array.
func Rows(t testing.TB, session *connect.Session, sql string) (rows [][]any) {
	t.Helper()
	check(t, session.Query(t.Context(), sql, func(batch arrow.Record) error {
		for i := range int(batch.NumRows()) {
			var row []any
			for _, col := range batch.Columns() {
				row = append(row, col.GetOneForMarshal(i))
			}
			rows = append(rows, row)
		}
		return nil
	}))
	return rows
}

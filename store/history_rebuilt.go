package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/layout"
)

// PriorHistory is the history that a state had before its rows were rebuilt.
type PriorHistory struct {
	From *Table
	// Columns has, for each column of the rebuilt table, its position in From, or layout.NoColumn.
	Columns []int
	// Merges says that the old accumulators have the same form as the rebuilt ones, so a roll-up can still merge them.
	Merges bool
}

// neverSQL is the expiry of the rows that were written while their state had no ttl.
const neverSQL = `'9999-12-31 00:00:00+00'`

// continueHistory gives a rebuilt table the history of the table that it replaces,
// and records that its RebuiltAt batch replaced
// every row. So a read of an earlier batch gives the figures that it has always given.
func (d *ddl) continueHistory(ctx context.Context, t *Table, past *PriorHistory) {
	d.moveHistory(ctx, past.From, t)
	d.reshapeHistory(ctx, t, past)
	// A job that is paused or has failed can be rebuilt again before it commits that batch.
	d.run(ctx, fmt.Sprintf(`DELETE FROM %s WHERE _batch_id = $1`, t.versions()), t.RebuiltAt)
	const at = `(SELECT accepted_at FROM tine.progress WHERE job_id = $1 AND generation = $2)`
	d.run(ctx, fmt.Sprintf(`
		INSERT INTO %[1]s (_key, _batch_id, _at, _gone)
		SELECT _key, $3, `+at+`, true FROM (SELECT DISTINCT ON (_key) _key, _gone FROM %[1]s ORDER BY _key DESC, _batch_id DESC) latest
		WHERE NOT _gone AND NOT EXISTS (SELECT FROM %[2]s WHERE _key = latest._key)`, t.versions(), t.name), t.job, t.generation, t.RebuiltAt)
	d.run(ctx, fmt.Sprintf(`INSERT INTO %s (%s, _at, _gone) SELECT %s, `+at+`, false FROM %s`,
		t.versions(), t.columnList(len(t.Columns)), strings.Join(append([]string{"_key", "$3"}, t.ColumnNames...), ", "), t.name),
		t.job, t.generation, t.RebuiltAt)
}

// reshapeHistory gives the old versions the rebuilt table's columns. It renames them in two steps, since two
// columns may swap names.
func (d *ddl) reshapeHistory(ctx context.Context, t *Table, past *PriorHistory) {
	alter := func(format string, args ...any) {
		d.run(ctx, "ALTER TABLE "+t.versions()+" "+fmt.Sprintf(format, args...))
	}
	added := len(t.Columns)
	for from, name := range past.From.ColumnNames {
		if slices.Contains(past.Columns, from) {
			alter("RENAME %s TO old_%[1]s", name)
			added--
		} else {
			alter("DROP %s", name)
		}
	}
	d.copyIfFull(ctx, t.versions(), added)
	for position, from := range past.Columns {
		switch name := t.ColumnNames[position]; {
		case from != layout.NoColumn:
			alter("RENAME old_%s TO %s", past.From.ColumnNames[from], name)
		case position == t.Expiry():
			alter("ADD %s timestamptz DEFAULT %s", name, neverSQL)
			alter("ALTER %s DROP DEFAULT", name)
			d.run(ctx, fmt.Sprintf("CREATE INDEX ON %s (%s)", t.versions(), name))
		default:
			alter("ADD %s %s", name, sqlType(t.Columns[position].Type))
		}
	}
}

package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Gaps says what the rows of some states lack.
type Gaps struct {
	// Failing counts the rows that views leave out because an expression fails on them, and those of tables that their sources
	// cannot hold.
	Failing int64
	// Copying says that some source waits for a copy of its table.
	Copying bool
}

// Failing finds the Gaps of some states.
type Failing struct {
	// Progress has a table for each of their views and of the sources that follow tables, whose first column is its own count.
	Progress []*Table
	// Mirrors are those of the sources again. Their second column is 1 once they have their copy.
	Mirrors []*Table
	// Gaps is set by the read that is given this.
	Gaps
}

func (f *Failing) queue(batch *pgx.Batch, asOf *Position) {
	var p parameters
	counts, copying := make([]string, len(f.Progress)), []string{"false"}
	for i, t := range f.Progress {
		from := t.name
		if asOf != nil {
			from = Selection{Table: t, AsOf: asOf}.scanSQL(&p, primaryKey, false) + " state"
		}
		counts[i] = fmt.Sprintf("coalesce((SELECT %s FROM %s), 0)", t.ColumnNames[0], from)
	}
	for _, t := range f.Mirrors {
		if asOf == nil {
			copying = append(copying, "NOT "+t.isCopiedSQL())
		}
	}
	batch.Queue("SELECT "+strings.Join(counts, " + ")+", "+strings.Join(copying, " OR "), p...).
		QueryRow(func(row pgx.Row) error { return row.Scan(&f.Failing, &f.Copying) })
}

// AreCopied says of each of the progress tables of some sources whether that has a copy of its table.
func (s *Store) AreCopied(ctx context.Context, mirrors []*Table) (copied []bool, err error) {
	tests := make([]string, len(mirrors))
	for i, t := range mirrors {
		tests[i] = t.isCopiedSQL()
	}
	err = s.owners.QueryRow(ctx, `SELECT ARRAY[`+strings.Join(tests, ", ")+`]`).Scan(&copied)
	return copied, classify(err)
}

func (t *Table) isCopiedSQL() string {
	return fmt.Sprintf("EXISTS (SELECT FROM %s WHERE %s = 1)", t.name, t.ColumnNames[1])
}

// CountFailing sets f.Gaps as of the snapshot, or of an earlier batch. It does nothing if f is nil.
func (s *Snapshot) CountFailing(ctx context.Context, f *Failing, asOf *Position) error {
	if f == nil {
		return nil
	}
	var batch pgx.Batch
	if asOf != nil {
		batch.Queue(followIndexesSQL)
	}
	f.queue(&batch, asOf)
	return classify(s.tx.SendBatch(ctx, &batch).Close())
}

// Total returns the gaps, of which there are none if f is nil.
func (f *Failing) Total() Gaps {
	if f == nil {
		return Gaps{}
	}
	return f.Gaps
}

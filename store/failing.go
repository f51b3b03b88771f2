package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Failing counts the rows that some views leave out because an expression fails on them.
type Failing struct {
	// Progress has a table for each of the views, whose first column is its own count.
	Progress []*Table
	// Count is set by the read that is given this.
	Count int64
}

func (f *Failing) queue(batch *pgx.Batch, asOf *Position) {
	var p parameters
	counts := make([]string, len(f.Progress))
	for i, t := range f.Progress {
		from := t.name
		if asOf != nil {
			from = Selection{Table: t, AsOf: asOf}.scanSQL(&p, primaryKey, false) + " state"
		}
		counts[i] = fmt.Sprintf("coalesce((SELECT %s FROM %s), 0)", t.ColumnNames[0], from)
	}
	batch.Queue("SELECT "+strings.Join(counts, " + "), p...).QueryRow(func(row pgx.Row) error { return row.Scan(&f.Count) })
}

// CountFailing sets f.Count as of the snapshot, or of an earlier batch. It does nothing if f is nil.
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

// Total returns the count, which is 0 if f is nil.
func (f *Failing) Total() int64 {
	if f == nil {
		return 0
	}
	return f.Count
}

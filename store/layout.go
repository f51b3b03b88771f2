package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/layout"
)

// Upgrade brings a generation's tables, and the record of their layout, to the formats that this program writes.
// It changes neither the job's version nor any value.
type Upgrade struct {
	Job Status
	// OfRebuild says that it is for the job's rebuild, and not for the version that serves.
	OfRebuild bool
	// Record is the layout's text as it was read, and Recorded what that says. Bound may have more columns.
	Record          string
	Recorded, Bound *layout.Layout
}

// Upgrade returns ErrChanged if another server has updated or upgraded the job since it was read.
func (s *Store) Upgrade(ctx context.Context, u Upgrade) error {
	tablesOf, record, args := Tables, `UPDATE tine.definitions SET layout = $3 WHERE job_id = $1 AND layout = $2 AND version = $4`, []any{u.Job.Version}
	if u.OfRebuild {
		u.Job.Generation = u.Job.Rebuilding
		tablesOf, record, args = RebuildTables, `UPDATE tine.rebuilds SET layout = $3 WHERE job_id = $1 AND layout = $2`, nil
	}
	return s.changeJob(ctx, u.Job, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, record, append([]any{u.Job.ID, u.Record, u.Bound.Record()}, args...)...)
		if err != nil {
			return classify(err)
		}
		if tag.RowsAffected() == 0 {
			return ErrChanged
		}
		before := tablesOf(u.Job, u.Recorded)
		for _, t := range tablesOf(u.Job, u.Bound) {
			from := tableNamed(before, t.Name)
			if t.History > 0 && from.History == 0 {
				d := &ddl{tx: tx}
				if d.addHistory(ctx, from); d.err != nil {
					return d.outcome()
				}
				from.History = t.History
			}
			if err := widen(ctx, tx, u.Job.Name, from, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// widen adds the hidden columns that a table lacks. No view shows those, so whatever the user has made of the state's
// view stays as it is, unless the table has no room for them and must be copied.
func widen(ctx context.Context, tx pgx.Tx, jobName string, from, to *Table) error {
	if slices.Equal(from.ColumnNames, to.ColumnNames) {
		return nil
	}
	var isFull bool
	err := tx.QueryRow(ctx, `SELECT relnatts + $2 > $3 FROM pg_class WHERE oid = $1::text::regclass`,
		from.name, len(to.Columns)-len(from.Columns), maxTableColumns).Scan(&isFull)
	if err != nil {
		return classify(err)
	}
	mapping := TableMapping{From: from, KeepsHistory: to.History > 0}
	if isFull {
		return moveTables(ctx, tx, jobName, []*Table{from}, []*Table{to}, []TableMapping{mapping})
	}
	d := &ddl{tx: tx}
	alteration{d, to, mapping}.apply(ctx)
	return d.outcome()
}

// CountRows counts a table's rows that have not expired or, with ofHistory, the past versions of its rows.
func (s *Store) CountRows(ctx context.Context, t *Table, ofHistory bool) (count int64, err error) {
	sql := "SELECT count(*) FROM " + t.name + " WHERE " + t.liveCondition("now()")
	if ofHistory {
		sql = "SELECT count(*) FROM " + t.versions()
	}
	err = s.scanLimiter.take(ctx, t.job, func() error { return classify(s.reads.QueryRow(ctx, sql).Scan(&count)) })
	return count, err
}

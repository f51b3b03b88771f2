package store

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// DeleteRows commits an advance that removes rows: of those that the selection finds, the ones that choose returns.
func (s *Store) DeleteRows(ctx context.Context, advance Advance, from Selection, choose func(*column.StateRows) column.Selection) error {
	return s.transactBulk(ctx, func(tx pgx.Tx) error {
		var fence pgx.Batch
		advance.queueFence(&fence)
		if err := tx.SendBatch(ctx, &fence).Close(); err != nil {
			return classify(err)
		}
		return stream(ctx, tx, from, func(rows *column.StateRows) (bool, error) {
			return true, from.Table.deleteChosen(ctx, tx, rows, choose(rows), advance.To)
		})
	})
}

func (t *Table) deleteChosen(ctx context.Context, tx pgx.Tx, rows *column.StateRows, chosen column.Selection, at Position) error {
	keys := column.Vector{Type: rows.Keys.Type}
	keys.View(rows.Keys, chosen)
	var deletes pgx.Batch
	t.queueMemberDeletes(&deletes, vector(keys))
	deletes.Queue(t.deleteSQL(), vector(keys))
	if t.History > 0 {
		t.queueRemovals(&deletes, vector(keys), at)
	}
	return classify(tx.SendBatch(ctx, &deletes).Close())
}

// DeleteSlice is DeleteRows for the next few rows of a selection that has no Order. It returns those that it has removed,
// and moves the selection on. more is false after the last.
func (c *OpenCommit) DeleteSlice(ctx context.Context, from *Selection, choose func(*column.StateRows) column.Selection) (
	removed column.Rows, more bool, err error,
) {
	from.Limit = from.Table.rowSize.rowsPerFetch(maxFetchRows)
	sql, args := from.sql()
	rows, stopped, err := c.Reader().readUpTo(ctx, from.columns(), FetchBytes, sql, args...)
	if err != nil || rows.Len == 0 {
		return removed, false, err
	}
	from.Table.rowSize.observe(rows)
	from.After = &Bookmark{Key: bytes.Clone(rows.Keys.Text(rows.Len - 1))}
	removed = column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: choose(rows)}
	err = c.use(func(tx pgx.Tx) error { return from.Table.deleteChosen(ctx, tx, rows, removed.Sel, c.advance.To) })
	return removed, stopped || rows.Len == from.Limit, err
}

package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// A state with a history has a second table, with a version of each row for each batch that changed it. Besides the
// state's columns, a version has that batch's time as _at, and _gone if the batch removed the row.

// Versions are what some batches add to a state's history. At is in microseconds since 1970.
type Versions struct {
	*column.StateRows
	At   []int64
	Gone []bool
}

func (t *Table) versions() string { return t.name + "_versions" }

func (t *Table) createVersionsSQL() []string {
	statements := []string{
		fmt.Sprintf(`CREATE TABLE %s (LIKE %s, _at timestamptz NOT NULL, _gone boolean NOT NULL, PRIMARY KEY (_key, _batch_id))`, t.versions(), t.name),
		fmt.Sprintf(`CREATE INDEX ON %s (_batch_id, _key)`, t.versions()),
	}
	if t.Expires() {
		statements = append(statements, fmt.Sprintf(`CREATE INDEX ON %s (%s)`, t.versions(), t.expiry()))
	}
	return append(statements, t.createLookupIndexesSQL(t.versions())...)
}

// startHistory makes a table's present rows its oldest versions, and the committed batch the oldest that can be read.
func (d *ddl) startHistory(ctx context.Context, t *Table) {
	// The sets of a count(distinct) that an update adds have been empty for as far back as their state's history goes.
	if isNew := t.Generation == t.generation && t.RebuiltAt == 0; t.History > 0 && (!t.holdsMembers || !isNew) {
		d.recordPresentRows(ctx, t)
	}
}

// addHistory gives a history to a table of members that was stored without one.
func (d *ddl) addHistory(ctx context.Context, t *Table) {
	d.run(ctx, "LOCK "+t.name+" IN SHARE MODE;"+strings.Join(t.createVersionsSQL(), ";"))
	d.recordPresentRows(ctx, t)
}

func (d *ddl) recordPresentRows(ctx context.Context, t *Table) {
	const progress = `tine.progress WHERE job_id = $1 AND generation = $2`
	d.run(ctx, fmt.Sprintf(`INSERT INTO %s (%s, _at, _gone) SELECT %[2]s, accepted_at, false FROM %s, %s`,
		t.versions(), t.columnList(len(t.Columns)), t.name, progress), t.job, t.generation)
	d.run(ctx, `INSERT INTO tine.histories SELECT $1, $3, greatest(committed, $4), accepted_at, '' FROM `+progress, t.job, t.generation, t.name, t.RebuiltAt)
}

// moveHistory gives one table's history to another.
func (d *ddl) moveHistory(ctx context.Context, from, to *Table) {
	d.rename(ctx, from.versions(), to.versions())
	d.run(ctx, `UPDATE tine.histories SET state_table = $3 WHERE job_id = $1 AND state_table = $2`, to.job, from.name, to.name)
}

// replaceVersionsSQL returns the ON CONFLICT clause, if one is needed, for an insert of versions from this batch on.
// Only the batch with which a rebuild's rows entered the history can have versions already, so later ones skip the check.
func (t *Table) replaceVersionsSQL(firstBatch BatchID) string {
	if firstBatch > t.RebuiltAt {
		return ""
	}
	return t.onVersionConflictSQL()
}

func (t *Table) onVersionConflictSQL() string {
	return " ON CONFLICT (_key, _batch_id) DO UPDATE SET _at = excluded._at, _gone = excluded._gone, " + t.assignments("excluded", t.allColumns())
}

func (w *writes) addVersions(t *Table, versions Versions) {
	if t.History == 0 || versions.StateRows == nil || versions.Len == 0 {
		return
	}
	gone := column.NewVector(column.Bool.Type())
	for _, isGone := range versions.Gone {
		gone.AppendBool(isGone)
	}
	cols := slices.Concat(versions.Cols[:len(t.Columns)], []*column.Vector{{Type: column.Timestamp.Type(), Ints: versions.At}, gone})
	sql := fmt.Sprintf(`INSERT INTO %s (%s, _at, _gone) %s, %s, %s`, t.versions(), t.columnList(len(t.Columns)), t.unnestSQL(t.allColumns()),
		unnest(len(t.Columns)+3, column.Timestamp.Type()), unnest(len(t.Columns)+4, column.Bool.Type()))
	if w.replacesVersions {
		sql += t.onVersionConflictSQL()
	} else {
		sql += t.replaceVersionsSQL(BatchID(slices.Min(versions.BatchIDs[:versions.Len])))
	}
	for start, end := range statementRanges(versions.Len, versions.Size()+versions.Keys.Size()) {
		w.small.Queue(sql, rowParameters(versions.StateRows, cols, start, end)...)
	}
}

func (t *Table) queueRemovals(batch *pgx.Batch, keys vector, at Position) {
	batch.Queue(t.removalsSQL("unnest($1::bytea[])", at), keys, at.BatchID, at.AcceptedAt)
}

// removalsSQL records that the batch $2, at the time $3, has removed the rows whose keys are selected.
func (t *Table) removalsSQL(keys string, at Position) string {
	return `INSERT INTO ` + t.versions() + ` (_batch_id, _at, _gone, _key) SELECT $2, $3, true, ` + keys + t.replaceVersionsSQL(at.BatchID)
}

// PositionAt returns the position of a committed batch, and whether the table's history still reaches back to it.
// The time is the batch's own while the log has it, and otherwise that of the table's last change before it.
func (s *Snapshot) PositionAt(ctx context.Context, t *Table, batchID BatchID) (at Position, kept bool, err error) {
	at.BatchID = batchID
	err = s.tx.QueryRow(ctx, `SELECT * FROM tine.find_in_history($1, $2, $3, $4)`, t.job, t.name, t.History, batchID).Scan(&at.AcceptedAt, &kept)
	return at, kept, classify(err)
}

// MembersFrom returns the first batch for which the histories of a table's sets have all their members.
func (s *Snapshot) MembersFrom(ctx context.Context, t *Table) (first BatchID, err error) {
	names := make([]string, len(t.members))
	for i, members := range t.members {
		names[i] = members.name
	}
	err = s.tx.QueryRow(ctx, `SELECT coalesce(max(oldest_batch), 0) FROM tine.histories WHERE job_id = $1 AND state_table = ANY($2)`, t.job, names).Scan(&first)
	return first, classify(err)
}

// soughtVersionsSQL is a relation with the versions that were current just after a batch, in the order of their keys. It steps
// from each key to the next in the index, and from there to the one version, so it passes over none of the others.
// The lookup names the key in two comparisons, since an equality would let the planner use the index of batches.
func (t *Table) soughtVersionsSQL(p *parameters, keys keyRanges, batchID BatchID) string {
	return keys.eachSQL(p, fmt.Sprintf(`(
		WITH RECURSIVE keys(key) AS (
			(SELECT _key FROM %[1]s WHERE _key >= low AND _key < high ORDER BY _key LIMIT 1)
			UNION ALL
			SELECT (SELECT _key FROM %[1]s WHERE _key > key AND _key < high ORDER BY _key LIMIT 1) FROM keys WHERE key IS NOT NULL)
		SELECT version.* FROM keys, LATERAL (
			SELECT * FROM %[1]s WHERE _key >= key AND _key <= key AND _batch_id <= $%[2]d ORDER BY _key DESC, _batch_id DESC LIMIT 1) version
		WHERE NOT _gone OFFSET 0)`, t.versions(), p.add(batchID)))
}

// passedVersionsSQL has the rows of soughtVersionsSQL, and reads all the other versions too.
func (t *Table) passedVersionsSQL(p *parameters, keys keyRanges, batchID BatchID) string {
	return keys.eachSQL(p, fmt.Sprintf(`(
		SELECT * FROM (
			SELECT *, lead(_key) OVER (ORDER BY _key, _batch_id) AS _next FROM %s WHERE _key >= low AND _key < high AND _batch_id <= $%d) version
		WHERE _next IS DISTINCT FROM _key AND NOT _gone OFFSET 0)`, t.versions(), p.add(batchID)))
}

// isWorthPassingVersions reports whether a selection may read all keys of a history in which they have few versions.
// Seeking one version costs as much as passing about five. A state's pages are half empty, so a history of twice its
// size has about four versions of each row.
func (s *Snapshot) isWorthPassingVersions(ctx context.Context, from Selection) (is bool, err error) {
	if from.AsOf == nil || from.keyRanges().fields > 0 || from.Limit > 0 && len(from.Order) == 0 {
		return false, nil
	}
	err = s.tx.QueryRow(ctx, `SELECT pg_relation_size($1::text::regclass) <= 2 * pg_relation_size($2::text::regclass)`,
		from.Table.versions(), from.Table.name).Scan(&is)
	return is, classify(err)
}

// SweepVersions takes the next slice of versions that are older than the history, and removes what they replaced.
// Its Rows count that slice.
func (s *Store) SweepVersions(ctx context.Context, t *Table) (Swept, error) {
	horizon := horizonSQL("$5", "$3")
	return s.sweep(ctx, t.job, fmt.Sprintf(`
		WITH recorded AS (
			SELECT coalesce(max(oldest_batch), 0) AS batch_id, coalesce((array_agg(swept_key))[1], '') AS key
			FROM tine.histories WHERE job_id = $1 AND state_table = $2),
		old AS (
			SELECT * FROM (
				SELECT _batch_id, _key, _at, _gone FROM %[1]s
				WHERE (_batch_id, _key) > ((SELECT batch_id FROM recorded), (SELECT key FROM recorded)) ORDER BY _batch_id, _key LIMIT $4) slice
			WHERE %[2]s),
		removed AS (
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT replaced.ctid FROM old, LATERAL (
					SELECT ctid FROM %[1]s WHERE _key = old._key AND _batch_id < old._batch_id ORDER BY _batch_id DESC LIMIT 1) replaced
				UNION ALL SELECT v.ctid FROM old JOIN %[1]s v USING (_key, _batch_id) WHERE old._gone))),
		saved AS (
			INSERT INTO tine.histories SELECT $1, $2, _batch_id, least(_at, %[3]s), _key FROM old ORDER BY _batch_id DESC, _key DESC LIMIT 1
			ON CONFLICT (job_id, state_table) DO UPDATE
			SET oldest_batch = excluded.oldest_batch, oldest_at = excluded.oldest_at, swept_key = excluded.swept_key)
		SELECT count(*), 0::bigint FROM old`, t.versions(), olderSQL("_at", "_batch_id", horizon), horizon), t.name, t.History, sliceRows, s.steadyNow())
}

// SweepExpiredVersions removes a slice of the versions that had expired by the oldest batch that can be read.
func (s *Store) SweepExpiredVersions(ctx context.Context, t *Table) (Swept, error) {
	return s.sweep(ctx, t.job, fmt.Sprintf(`
		WITH removed AS (
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM %[1]s WHERE NOT _gone AND %[2]s <= (
					SELECT least(oldest_at, now(), $4) FROM tine.histories WHERE job_id = $1 AND state_table = $2)
				LIMIT $3))
			RETURNING 1)
		SELECT count(*), 0::bigint FROM removed`, t.versions(), t.expiry()), t.name, sliceRows, s.steadyNow())
}

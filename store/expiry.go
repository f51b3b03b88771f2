package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// expiry names the column with the time from which a row is gone.
func (t *Table) expiry() string { return t.ColumnNames[t.Expiry()] }

// SweepExpired removes a slice of the rows that had expired at the committed batch's time, and so are gone for every
// later batch too. It passes over those that a commit is writing.
//
// Only a batch that sets the job's time back could make an expired row count again. For the sake of such a batch the
// sweep records the latest expiry that it has removed (see OpenCommit.SetBack), and removes nothing while one is uncommitted.
func (s *Store) SweepExpired(ctx context.Context, t *Table) (Swept, error) {
	return s.sweep(ctx, t.job, fmt.Sprintf(`
		WITH removed AS (
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM %[1]s WHERE %[2]s <= (
					SELECT least(accepted_at, now(), $4) FROM tine.progress LEFT JOIN tine.clocks USING (job_id)
					WHERE job_id = $1 AND generation = $2 AND committed >= coalesce(set_back_batch, 0))
				ORDER BY %[2]s LIMIT $3 FOR UPDATE SKIP LOCKED))
			RETURNING %[2]s AS expiry),
		noted AS (
			INSERT INTO tine.clocks AS old (job_id, swept_through) SELECT $1, max(expiry) FROM removed HAVING count(*) > 0
			ON CONFLICT (job_id) DO UPDATE SET swept_through = greatest(old.swept_through, excluded.swept_through)),
		finals AS (%[3]s)
		SELECT count(*), 0::bigint FROM removed`, t.name, t.expiry(), t.noteFinalsSQL()), t.generation, sliceRows, s.steadyNow())
}

// noteFinalsSQL records that a keyed source has lost rows, if the relation "removed" has any. For any other table it does nothing.
func (t *Table) noteFinalsSQL() string {
	if t.finals == nil {
		return "SELECT"
	}
	return fmt.Sprintf(`INSERT INTO %s (%s) SELECT '', 0, 1 FROM removed LIMIT 1 ON CONFLICT DO NOTHING`, t.finals.name, t.finals.columnList(1))
}

// HasLostRows reports whether a keyed source lacks rows because they have become final.
func (s *Store) HasLostRows(ctx context.Context, t *Table) (has bool, err error) {
	if t.finals == nil {
		return false, nil
	}
	err = s.owners.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+t.finals.name+`)`).Scan(&has)
	return has, classify(err)
}

// sameKeySQL is true of a set's member and a state's row if they have the same key.
func (t *Table) sameKeySQL(members *Table) string {
	conditions := []string{"true"}
	for position := range t.KeyCount {
		conditions = append(conditions, fmt.Sprintf("member.%s IS NOT DISTINCT FROM state.%s", members.ColumnNames[position], t.ColumnNames[position]))
	}
	return strings.Join(conditions, " AND ")
}

// prefixedSQL is true if one stored key starts with another. It compares only the first column.MaxPlainKey bytes, since
// the rest of a longer key is stored as a digest.
func prefixedSQL(key, prefix string) string {
	return fmt.Sprintf(`%[1]s >= substr(%[2]s, 1, %[3]d) AND %[1]s < substr(%[2]s, 1, %[3]d) || decode(repeat('ff', 33), 'hex')`, key, prefix, column.MaxPlainKey)
}

// queueMemberDeletes removes the members of rows that are about to be deleted.
func (t *Table) queueMemberDeletes(batch *pgx.Batch, keys vector, at Position) {
	for _, members := range t.members {
		sql := fmt.Sprintf(`
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT found.ctid FROM %[2]s state, LATERAL (SELECT ctid FROM %[1]s member WHERE %[3]s AND %[4]s OFFSET 0) found
				WHERE state._key = ANY($1)))`, members.name, t.name, prefixedSQL("member._key", "state._key"), t.sameKeySQL(members))
		if members.History == 0 {
			batch.Queue(sql, keys)
			continue
		}
		batch.Queue(`WITH removed AS (`+sql+` RETURNING _key) `+members.removalsSQL("_key FROM removed", at), keys, at.BatchID, at.AcceptedAt)
	}
}

// SweepMembers looks at the slice of a set's pages from a key on, and removes those whose row has expired and been
// swept or begun again. A page stays, with its versions, for as long as the history has a version of the row that counts it.
// It returns the key to go on from, or nil at the end.
func (s *Store) SweepMembers(ctx context.Context, t *Table, set int, from []byte) (next []byte, err error) {
	members := t.members[set]
	// A page's key is its row's key followed by its name. A key so long that it is hashed does not show its row, so
	// that page stays. It is harmless, since a member of an expired row is never counted.
	rowKey := fmt.Sprintf("substr(member._key, 1, greatest(length(member._key) - length(member.%s) - 2, 0))", members.ColumnNames[t.KeyCount])
	since, rowSince := members.ColumnNames[t.KeyCount+1], t.ColumnNames[t.Sets[set].Since]
	isUnused, removeVersions := fmt.Sprintf("member.%s IS DISTINCT FROM (SELECT %s FROM %s WHERE _key = %s)", since, rowSince, t.name, rowKey), "SELECT"
	if t.History > 0 {
		isUnused += fmt.Sprintf(" AND NOT EXISTS (SELECT FROM %s WHERE _key = %s AND %s = member.%s OFFSET 0)", t.versions(), rowKey, rowSince, since)
		removeVersions = "DELETE FROM " + members.versions() + " WHERE _key = ANY(ARRAY(SELECT _key FROM removed))"
	}
	err = s.owners.QueryRow(ctx, fmt.Sprintf(`
		WITH slice AS (SELECT ctid, * FROM %[1]s WHERE _key >= $1 ORDER BY _key LIMIT $2),
		removed AS (
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM %[1]s WHERE ctid = ANY(ARRAY(
					SELECT member.ctid FROM slice member WHERE length(member._key) <= %[2]d AND %[3]s))
				FOR UPDATE SKIP LOCKED))
			RETURNING _key),
		versions AS (%[4]s)
		SELECT CASE WHEN count(*) = $2 THEN (array_agg(_key ORDER BY _key DESC))[1] END FROM slice`,
		members.name, column.MaxPlainKey, isUnused, removeVersions),
		append([]byte{}, from...), sliceRows).Scan(&next)
	return next, classify(err)
}

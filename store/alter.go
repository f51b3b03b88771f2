package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// Heir says where a state of a new version gets its rows.
type Heir struct {
	// From is nil if the state starts empty.
	From *Table
	// Columns has, for each column, its position in From, or -1 if it is new.
	Columns      []int
	KeepsHistory bool
	// TTL is the state's, and OldTTL that of From.
	TTL, OldTTL time.Duration
	// Initial returns what a new column holds in n rows with these keys. That is the same in all, unless DependsOnKey.
	Initial      func(position int, keys []*column.Vector, n int) *column.Vector
	DependsOnKey func(position int) bool
}

// moveTables gives each state of the new version its table and view.
func (u Update) moveTables(ctx context.Context, tx pgx.Tx) error {
	d, tables := &ddl{tx: tx}, u.nextTables()
	views, err := u.readViews(ctx, tx)
	if err != nil {
		return err
	}
	for _, v := range views {
		d.run(ctx, v.detachSQL())
	}
	for i, t := range tables {
		if heir := u.Heirs[i]; heir.From != nil {
			alteration{d, t, heir}.apply(ctx)
		} else {
			d.run(ctx, strings.Join(t.definitionSQL(), ";"))
			d.startHistory(ctx, t)
		}
		if !t.Internal {
			d.run(ctx, views[t.Name].attachSQL(viewSchema(u.Job.Name), t))
		}
	}
	if codeOf(d.err) == pgerrcode.LockNotAvailable {
		return ErrInUse
	}
	return d.err
}

// ddl runs statements until one fails.
type ddl struct {
	tx  pgx.Tx
	err error
}

func (d *ddl) run(ctx context.Context, sql string, args ...any) {
	if d.err == nil {
		d.err = execute(ctx, d.tx, sql, args...)
	}
}

// texts returns what a query selects.
func (d *ddl) texts(ctx context.Context, sql string, args ...any) (texts []string) {
	if d.err == nil {
		texts, d.err = collect(ctx, d.tx, pgx.RowTo[string], sql, args...)
	}
	return texts
}

// startHistory makes a table's present rows its oldest versions, and the committed batch the oldest that can be read.
func (d *ddl) startHistory(ctx context.Context, t *Table) {
	if t.History == 0 {
		return
	}
	const progress = `tine.progress WHERE job_id = $1 AND generation = $2`
	d.run(ctx, fmt.Sprintf(`INSERT INTO %s (%s, _at, _gone) SELECT %[2]s, accepted_at, false FROM %s, %s`,
		t.versions(), columnList(len(t.Columns)), t.name, progress), t.job, t.generation)
	d.run(ctx, `INSERT INTO tine.histories SELECT $1, $3, committed, accepted_at, '' FROM `+progress, t.job, t.generation, t.name)
}

// alteration turns an old table into a new one where it stands. Postgres adds, drops and renames a column without
// touching a row, so the time that it takes does not depend on the state's size, but for an index, a ttl or a history.
type alteration struct {
	*ddl
	to *Table
	Heir
}

func (a alteration) apply(ctx context.Context) {
	a.rename(ctx, a.From.name, a.to.name)
	if a.KeepsHistory {
		a.rename(ctx, a.From.versions(), a.to.versions())
		a.run(ctx, `UPDATE tine.histories SET state_table = $3 WHERE job_id = $1 AND state_table = $2`, a.to.job, a.From.name, a.to.name)
	}
	if a.OldTTL > 0 && a.TTL != a.OldTTL {
		a.changeTTL(ctx)
	}
	a.moveColumns(ctx)
	for position, from := range a.Columns {
		if from < 0 {
			a.addColumn(ctx, position)
		}
		switch was, is := slices.Contains(a.From.Indexed, from), slices.Contains(a.to.Indexed, position); {
		case is && !was:
			a.run(ctx, strings.Join(a.to.indexSQL(position), ";"))
		case was && !is:
			a.dropIndexes(ctx, position)
		}
	}
	if a.to.History > 0 && !a.KeepsHistory {
		a.run(ctx, strings.Join(a.to.createVersionsSQL(), ";"))
		a.startHistory(ctx, a.to)
	}
}

func (a alteration) rename(ctx context.Context, from, to string) {
	a.run(ctx, "ALTER TABLE "+from+" RENAME TO "+strings.TrimPrefix(to, "tine."))
}

// tables names the state's table, and that of its history if it has one yet.
func (a alteration) tables() []string {
	if a.KeepsHistory {
		return []string{a.to.name, a.to.versions()}
	}
	return []string{a.to.name}
}

func (a alteration) alter(ctx context.Context, action string) {
	for _, table := range a.tables() {
		a.run(ctx, "ALTER TABLE "+table+" "+action)
	}
}

// changeTTL removes the rows that are gone for the next batch, and has the others last for the new time.
func (a alteration) changeTTL(ctx context.Context) {
	a.run(ctx, fmt.Sprintf(`
		DELETE FROM %s WHERE %s <= coalesce((SELECT accepted_at FROM %s WHERE last_id > (%s) ORDER BY last_id LIMIT 1), now())`,
		a.to.name, a.From.expiry(), a.to.job.table("log"), committedSQL), a.to.job)
	if a.TTL == 0 {
		return
	}
	for _, table := range a.tables() {
		a.run(ctx, fmt.Sprintf(`UPDATE %s SET %s = %[2]s + $1::interval WHERE (_key, _batch_id) IN (SELECT _key, _batch_id FROM %s)`,
			table, a.From.expiry(), a.to.name), a.TTL-a.OldTTL)
	}
}

// moveColumns drops the columns that are not kept, and renames the others in two steps, since two may swap places.
func (a alteration) moveColumns(ctx context.Context) {
	for from := range a.From.Columns {
		if to := slices.Index(a.Columns, from); to < 0 {
			a.alter(ctx, "DROP "+columnName(from))
		} else if to != from {
			a.alter(ctx, fmt.Sprintf("RENAME %s TO moving_%d", columnName(from), to))
		}
	}
	for to, from := range a.Columns {
		if from >= 0 && to != from {
			a.alter(ctx, fmt.Sprintf("RENAME moving_%d TO %s", to, columnName(to)))
		}
	}
}

func (a alteration) addColumn(ctx context.Context, position int) {
	name, kind := columnName(position), a.to.Columns[position].Type
	isExpiry := a.to.Expires && name == a.to.expiry()
	var initial []string
	if isExpiry {
		initial = a.texts(ctx, `SELECT quote_literal(now() + $1::interval)`, a.TTL)
	} else {
		keys := column.NewTable(a.to.Columns[:a.to.KeyCount]).Cols
		for _, key := range keys {
			key.AppendNull()
		}
		initial = a.texts(ctx, "SELECT quote_nullable("+unnest(1, kind)+")", vector(*a.Initial(position, keys, 1)))
	}
	a.alter(ctx, fmt.Sprintf("ADD %s %s DEFAULT %s", name, sqlType(kind), strings.Join(initial, "")))
	a.alter(ctx, "ALTER "+name+" DROP DEFAULT")
	if isExpiry {
		for _, table := range a.tables() {
			a.run(ctx, fmt.Sprintf("CREATE INDEX ON %s (%s)", table, name))
		}
	} else if a.err == nil && a.DependsOnKey(position) {
		a.err = a.fill(ctx, position)
	}
}

// fill computes a new column row by row.
func (a alteration) fill(ctx context.Context, position int) error {
	keys := *a.to
	keys.ValueCount = 0
	return stream(ctx, a.tx, Selection{Table: &keys, Expired: true}, func(rows *column.StateRows) (bool, error) {
		values := a.Initial(position, rows.Cols, rows.Len)
		for _, table := range a.tables() {
			a.run(ctx, fmt.Sprintf(`
				UPDATE %s state SET %s = value FROM (SELECT unnest($1::bytea[]) AS _key, %s AS value) filled WHERE state._key = filled._key`,
				table, columnName(position), unnest(2, values.Type)), vector(*rows.Keys), vector(*values))
		}
		return true, a.err
	})
}

func (a alteration) dropIndexes(ctx context.Context, position int) {
	for _, index := range a.texts(ctx, `
		SELECT DISTINCT indexrelid::regclass::text FROM pg_index
		JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = indexrelid
		JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
		WHERE indrelid = $1::text::regclass AND attname = $2`, a.to.name, columnName(position)) {
		a.run(ctx, "DROP INDEX "+index)
	}
}

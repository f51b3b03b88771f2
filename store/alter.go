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
	"github.com/tine-stream/tine/engine/layout"
)

// maxTableColumns is the most columns that Postgres lets a table have. It counts the dropped ones too.
const maxTableColumns = 1600

// TableMapping says where a state of a new version gets its rows. A column that has the same name in both tables is kept.
type TableMapping struct {
	// From is nil if the state starts empty.
	From         *Table
	KeepsHistory bool
	// Past, unless nil, is the history that the state had before its rows were rebuilt.
	Past *PriorHistory
	// Recode is nil unless a widened field has been encoded in the rows, or in those of Past.
	Recode Recoder
	// Fills is as in layout.TableMapping.
	Fills map[int]layout.Fill
	// ChangesAt, unless nil, is the time from which a new ttl holds, in place of that of the next batch.
	ChangesAt *time.Time
	// Initial returns what a new column holds in n rows with these keys. The value is the same in every row, unless
	// DependsOnKey is true of the column. If Initial is nil, new columns are null.
	Initial      func(position int, keys []*column.Vector, n int) *column.Vector
	DependsOnKey func(position int) bool
}

// moveTables turns the tables of a job's old states into those of its new ones, and has the views show those.
func moveTables(ctx context.Context, tx pgx.Tx, jobName string, old, next []*Table, mappings []TableMapping) error {
	views, err := checkUsersObjects(ctx, tx, jobName, old, next, mappings)
	if err != nil {
		return err
	}
	d := &ddl{tx: tx}
	for _, v := range views {
		d.detach(ctx, v)
	}
	for i, t := range next {
		if mappings[i].From != nil {
			alteration{d, t, mappings[i]}.apply(ctx)
		} else {
			t.Generation = t.generation
			d.run(ctx, strings.Join(t.definitionSQL(), ";"))
			d.startHistory(ctx, t)
		}
		if !t.Internal {
			d.attach(ctx, viewSchema(jobName), t, views[t.Name])
		}
	}
	return d.outcome()
}

// checkUsersObjects returns ErrDependents if moveTables would break something that a user has built on a state's view
// or on its tables. Otherwise it returns the old tables' views by state.
func checkUsersObjects(ctx context.Context, tx pgx.Tx, jobName string, old, next []*Table, mappings []TableMapping) (map[string]*view, error) {
	views, err := readViews(ctx, tx, jobName, old, next)
	if err != nil {
		return nil, err
	}
	var abandoned, viewNames []string
	for _, t := range old {
		i := slices.IndexFunc(mappings, func(mapping TableMapping) bool { return mapping.From != nil && mapping.From.name == t.name })
		if i < 0 {
			abandoned = append(abandoned, t.name)
		}
		if t.History > 0 && (i < 0 || !mappings[i].KeepsHistory) {
			abandoned = append(abandoned, t.versions())
		}
	}
	for _, v := range views {
		viewNames = append(viewNames, v.Name)
	}
	if err := refuseForeignOwners(ctx, tx, viewNames); err != nil {
		return nil, err
	}
	if err := refuseWidening(ctx, tx, next, mappings, viewNames); err != nil {
		return nil, err
	}
	return views, refuseAbandoning(ctx, tx, abandoned, viewNames...)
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

// outcome returns the first error, as a refusal if a user's reader or object is in the way.
func (d *ddl) outcome() error {
	switch codeOf(d.err) {
	case pgerrcode.LockNotAvailable:
		return ErrInUse
	case pgerrcode.DependentObjectsStillExist:
		return fmt.Errorf("a column of one of tine's own tables would go, and %s; %w", detailOf(d.err), ErrDependents)
	default:
		return d.err
	}
}

func (d *ddl) rename(ctx context.Context, from, to string) {
	if from != to {
		d.run(ctx, "ALTER TABLE "+from+" RENAME TO "+strings.TrimPrefix(to, "tine."))
	}
}

// copyIfFull copies a table if it cannot take this many more columns, and reports whether it did. Dropped columns count
// towards Postgres's limit, and only a copy is rid of them.
func (d *ddl) copyIfFull(ctx context.Context, table string, columns int) bool {
	options := d.texts(ctx, `
		SELECT coalesce('WITH (' || array_to_string(reloptions, ', ') || ')', '') FROM pg_class
		WHERE oid = $1::text::regclass AND relnatts + $2 > $3`, table, columns, maxTableColumns)
	if len(options) == 0 {
		return false
	}
	d.run(ctx, "LOCK "+table)
	if d.err == nil {
		d.err = refuseAbandoning(ctx, d.tx, []string{table})
	}
	d.run(ctx, fmt.Sprintf(`
		CREATE TABLE %[1]s_copy (LIKE %[1]s INCLUDING ALL) %[2]s;
		INSERT INTO %[1]s_copy SELECT * FROM %[1]s;
		DROP TABLE %[1]s`, table, options[0]))
	d.rename(ctx, table+"_copy", table)
	return true
}

// alteration turns an old table into a new one in place. Postgres adds and drops a column without touching a row,
// so this takes the same time for a state of any size, unless it changes an index, a ttl, a history or a type.
type alteration struct {
	*ddl
	to *Table
	TableMapping
}

func (a alteration) apply(ctx context.Context) {
	a.widen(ctx)
	a.rename(ctx, a.From.name, a.to.name)
	if a.KeepsHistory {
		a.moveHistory(ctx, a.From, a.to)
	}
	if a.From.Expires() && a.to.TTL != a.From.TTL {
		a.changeTTL(ctx)
	}
	a.changeColumns(ctx)
	for position, name := range a.to.ColumnNames {
		was := slices.Contains(a.From.Indexed, slices.Index(a.From.ColumnNames, name))
		switch is := slices.Contains(a.to.Indexed, position); {
		case is && !was:
			a.run(ctx, a.to.indexSQL(position))
		case was && !is:
			a.dropIndexes(ctx, name)
		}
	}
	switch {
	case a.Past != nil:
		a.continueHistory(ctx, a.to, a.Past)
	case a.to.History > 0 && !a.KeepsHistory:
		a.run(ctx, strings.Join(a.to.createVersionsSQL(), ";"))
		a.startHistory(ctx, a.to)
	}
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

// intervalSQL writes a duration in microseconds, because the length of a day in an interval depends on the time zone.
func intervalSQL(d time.Duration) string {
	return fmt.Sprintf("interval '%d microseconds'", d.Microseconds())
}

// changeTTL removes the rows that will have expired by the next batch, so that a longer ttl does not bring them back.
// It moves the expiry of the others by the difference between the two ttls.
func (a alteration) changeTTL(ctx context.Context) {
	expiry, change := a.From.expiry(), intervalSQL(a.to.TTL-a.From.TTL)
	a.run(ctx, fmt.Sprintf(`
		WITH removed AS (
			DELETE FROM %s WHERE %s <= coalesce($2, (SELECT accepted_at FROM %s WHERE last_id > (%s) ORDER BY last_id LIMIT 1), now()) RETURNING 1)
		%s`, a.to.name, expiry, a.to.job.table("log"), committedSQL, a.From.noteFinalsSQL()), a.to.job, a.ChangesAt)
	if !a.to.Expires() {
		return
	}
	a.run(ctx, fmt.Sprintf(`UPDATE %s SET %s = %[2]s + %s`, a.to.name, expiry, change))
	if a.KeepsHistory {
		// A shorter ttl must not take a row out of the batches that have shown it.
		a.run(ctx, fmt.Sprintf(`
			UPDATE %[1]s SET %[2]s = greatest(%[2]s + %[3]s, (SELECT accepted_at + interval '1 microsecond' FROM tine.progress WHERE job_id = $1 AND NOT rebuilding))
			WHERE (_key, _batch_id) IN (SELECT _key, max(v._batch_id) FROM %[1]s v JOIN %[4]s USING (_key) GROUP BY _key)`,
			a.to.versions(), expiry, change, a.to.name), a.to.job)
	}
}

func (a alteration) changeColumns(ctx context.Context) {
	a.dropTails(ctx)
	for _, name := range a.From.ColumnNames {
		if !slices.Contains(a.to.ColumnNames, name) {
			a.alter(ctx, "DROP "+name)
		}
	}
	var added []int
	for position, name := range a.to.ColumnNames {
		if !slices.Contains(a.From.ColumnNames, name) {
			added = append(added, position)
		}
	}
	for _, table := range a.tables() {
		if a.copyIfFull(ctx, table, len(added)+len(a.newTails())) {
			a.to.Generation = a.to.generation
		}
	}
	for _, position := range added {
		a.addColumn(ctx, position)
	}
	for _, position := range a.newTails() {
		a.alter(ctx, "ADD "+a.to.tailName(position)+" "+sqlType(a.to.Columns[position].Type))
	}
}

func (a alteration) addColumn(ctx context.Context, position int) {
	name, kind := a.to.ColumnNames[position], a.to.Columns[position].Type
	add := func(initial string) {
		a.alter(ctx, fmt.Sprintf("ADD %s %s DEFAULT %s", name, sqlType(kind), initial))
		a.alter(ctx, "ALTER "+name+" DROP DEFAULT")
	}
	switch fill, isFilled := a.Fills[position]; {
	case isFilled:
		a.addFilled(ctx, position, fill)
	case position == a.to.Expiry():
		add("now() + " + intervalSQL(a.to.TTL))
		for _, table := range a.tables() {
			a.run(ctx, fmt.Sprintf("CREATE INDEX ON %s (%s)", table, name))
		}
	case a.Initial == nil:
		a.alter(ctx, "ADD "+name+" "+sqlType(kind))
	default:
		add(strings.Join(a.texts(ctx, quoteValueSQL(kind), a.initialValue(a.to, position)), ""))
		if a.err == nil && a.DependsOnKey(position) {
			// A reader with an older snapshot would see the new column but not its values. A new generation refuses it.
			a.to.Generation, a.err = a.to.generation, a.fill(ctx, position)
		}
	}
}

// initialValue returns what a new column of a table holds in every row, unless that depends on the key.
func (m TableMapping) initialValue(t *Table, position int) vector {
	keys := column.NewTable(t.Key()).Cols
	for _, key := range keys {
		key.AppendNull()
	}
	return vector(*m.Initial(position, keys, 1))
}

// quoteValueSQL selects the one value of its parameter as a literal.
func quoteValueSQL(t column.Type) string { return "SELECT quote_nullable(" + unnest(1, t) + ")" }

// fill computes a new column row by row.
func (a alteration) fill(ctx context.Context, position int) error {
	keys := *a.to
	keys.ValueCount = 0
	return stream(ctx, a.tx, Selection{Table: &keys, Expired: true}, func(rows *column.StateRows) (bool, error) {
		values := a.Initial(position, rows.Cols, rows.Len)
		for _, table := range a.tables() {
			a.run(ctx, fmt.Sprintf(`
				UPDATE %s state SET %s = value FROM (SELECT unnest($1::bytea[]) AS _key, %s AS value) filled WHERE state._key = filled._key`,
				table, a.to.ColumnNames[position], unnest(2, values.Type)), vector(*rows.Keys), vector(*values))
		}
		return true, a.err
	})
}

func (a alteration) dropIndexes(ctx context.Context, columnName string) {
	for _, index := range a.texts(ctx, `
		SELECT DISTINCT indexrelid::regclass::text FROM pg_index
		JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = indexrelid
		JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
		WHERE indrelid = $1::text::regclass AND attname = $2 AND `+isColumnIndexSQL, a.to.name, columnName) {
		a.run(ctx, "DROP INDEX "+index)
	}
}

// layoutOf returns the layout that these tables have now.
func layoutOf(tables []*Table) *layout.Layout {
	l := &layout.Layout{}
	for _, t := range tables {
		l.Tables = append(l.Tables, &t.Table)
	}
	return l
}

package store

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// Recoder converts what a step has encoded in some rows of an old table, for an update that widens a field. It keeps any
// columns that follow the table's own.
type Recoder func(*column.StateRows) iter.Seq[*column.StateRows]

// widening converts an old table's rows, or their past versions, to the wider types of the table that takes them over.
type widening struct {
	from *Table
	// types has the new type of each of its columns.
	types  []column.Type
	recode Recoder
}

// newWidening takes the position in from of each of the new table's columns, or layout.NoColumn.
func newWidening(from, to *Table, columns []int, recode Recoder) widening {
	w := widening{from: from, recode: recode}
	for position, field := range from.Columns {
		if kept := slices.Index(columns, position); kept >= 0 {
			field = to.Columns[kept]
		}
		w.types = append(w.types, field.Type)
	}
	return w
}

// wideningTo returns the widening of the table that a mapping keeps.
func (m TableMapping) wideningTo(to *Table) widening {
	columns := make([]int, len(to.Columns))
	for position, name := range to.ColumnNames {
		columns[position] = slices.Index(m.From.ColumnNames, name)
	}
	return newWidening(m.From, to, columns, m.Recode)
}

// wideningOfPast returns the widening of the history that a rebuilt table goes on with.
func (m TableMapping) wideningOfPast(to *Table) widening {
	return newWidening(m.Past.From, to, m.Past.Columns, m.Recode)
}

// positions returns those of the columns whose type changes.
func (w widening) positions() []int {
	return slices.DeleteFunc(w.from.allColumns(), func(position int) bool { return !w.from.Columns[position].Type.WidensTo(w.types[position]) })
}

func (w widening) isNeeded() bool { return w.recode != nil || len(w.positions()) > 0 }

// needsNewKeys reports whether the rows must pass through this program, since Postgres can only cast their columns.
func (w widening) needsNewKeys() bool {
	return w.recode != nil || slices.ContainsFunc(w.positions(), func(position int) bool { return position < w.from.KeyCount })
}

// BytesToWiden returns the size of the tables that an update converts.
func (s *Store) BytesToWiden(ctx context.Context, u Update) (bytes int64, err error) {
	var names []string
	for i, to := range Tables(u.nextStatus(), u.Layout) {
		switch m := u.Mappings[i]; {
		case m.Past != nil && m.wideningOfPast(to).isNeeded():
			names = append(names, m.Past.From.versions())
		case m.Past == nil && m.From != nil && m.wideningTo(to).isNeeded():
			names = append(names, m.From.name, m.From.versions())
		}
	}
	if len(names) == 0 {
		return 0, nil
	}
	err = s.owners.QueryRow(ctx, `SELECT coalesce(sum(pg_total_relation_size(to_regclass(name))), 0)::bigint FROM unnest($1::text[]) name`, names).Scan(&bytes)
	return bytes, classify(err)
}

// refuseWidening returns ErrDependents if an object of the user's is directly on a table that is to be widened.
func refuseWidening(ctx context.Context, tx pgx.Tx, next []*Table, mappings []TableMapping, keptViews []string) error {
	for i, mapping := range mappings {
		if mapping.From == nil || mapping.Past != nil || !mapping.wideningTo(next[i]).isNeeded() {
			continue
		}
		dependents, err := dependentsOf(ctx, tx, []string{mapping.From.name, mapping.From.versions()}, "", keptViews...)
		if len(dependents) > 0 {
			return fmt.Errorf("the table of %s would get wider columns, and is used by %s; %w", next[i].Path, strings.Join(dependents, " and "), ErrDependents)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// widen comes first in an alteration, while the tables have their old names.
func (a alteration) widen(ctx context.Context) {
	if a.Past != nil {
		a.widenVersions(ctx, a.wideningOfPast(a.to))
		return // The rows are a rebuild's, and have the new types.
	}
	w := a.wideningTo(a.to)
	if !w.isNeeded() {
		return
	}
	if !a.to.Internal {
		// To a reader with an older snapshot, a table that Postgres has rewritten seems empty. A new generation refuses that reader.
		a.to.Generation = a.to.generation
	}
	if w.needsNewKeys() {
		a.rewrite(ctx, w, w.from, "SELECT "+w.from.columnList(len(w.types))+" FROM "+w.from.name)
	}
	a.retype(ctx, w, w.from.name, w.from.Tailed)
	if a.KeepsHistory {
		a.widenVersions(ctx, w)
	}
}

func (d *ddl) widenVersions(ctx context.Context, w widening) {
	if t := w.from; w.needsNewKeys() {
		versions := &Table{name: t.versions(), rowSize: &rowSize{}, Table: layout.Table{
			Columns:     append(slices.Clip(t.Columns), column.Field{Type: column.Timestamp.Type()}, column.Field{Type: column.Bool.Type()}),
			ColumnNames: append(slices.Clip(t.ColumnNames), "_at", "_gone"),
		}}
		// A removal may have only its stored key, so it takes the key's fields from a version of the row. If there is none, it hides nothing.
		var values []string
		for position, name := range versions.ColumnNames {
			if position < t.KeyCount {
				values = append(values, fmt.Sprintf("CASE WHEN v._gone THEN named.%s ELSE v.%[1]s END", name))
			} else {
				values = append(values, "v."+name)
			}
		}
		d.rewrite(ctx, w, versions, fmt.Sprintf(`
			SELECT v._key, v._batch_id, %s FROM %s v
			LEFT JOIN LATERAL (SELECT * FROM %[2]s WHERE v._gone AND _key = v._key AND NOT _gone LIMIT 1) named ON true
			WHERE NOT v._gone OR named._key IS NOT NULL`, strings.Join(values, ", "), versions.name))
		d.run(ctx, `UPDATE tine.histories SET swept_key = '' WHERE job_id = $1 AND state_table = $2`, t.job, t.name)
	}
	d.retype(ctx, w, w.from.versions(), nil)
}

// rewrite replaces a table's rows by those that a query selects of it, recoded and with the stored keys of their new types.
// A new key may equal another row's old one, so all the old rows go first. The cursor still sees them.
func (d *ddl) rewrite(ctx context.Context, w widening, t *Table, query string) {
	d.run(ctx, "LOCK "+t.name)
	if d.err != nil {
		return
	}
	isEmptied := false
	d.err = streamQuery(ctx, d.tx, Selection{Table: t, Whole: true}, query, nil, math.MaxInt, func(old *column.StateRows) (bool, error) {
		if !isEmptied {
			isEmptied = true
			if err := execute(ctx, d.tx, "DELETE FROM "+t.name); err != nil {
				return false, err
			}
		}
		recoded := slices.Values([]*column.StateRows{old})
		if w.recode != nil {
			recoded = w.recode(old)
		}
		for rows := range recoded {
			if err := t.copyIn(ctx, d.tx, w.withNewKeys(rows)); err != nil {
				return false, err
			}
		}
		return true, nil
	})
}

func (w widening) withNewKeys(rows *column.StateRows) *column.StateRows {
	fields, keys := make([]*column.Vector, w.from.KeyCount), column.NewVector(column.Bytes.Type())
	for position := range fields {
		fields[position] = rows.Cols[position].As(w.types[position])
	}
	column.EncodeKeys(keys, fields, column.All(rows.Len))
	rows.Keys = column.NewVector(keys.Type)
	for row := range rows.Len {
		rows.Keys.AppendText(column.StoredKey(keys.Text(row)))
	}
	return rows
}

// retype has Postgres copy a table with wider columns, which also rids it of the rows that rewrite has deleted.
func (d *ddl) retype(ctx context.Context, w widening, table string, tailed []int) {
	var actions []string
	for _, position := range w.positions() {
		kind := sqlType(w.types[position])
		actions = append(actions, "ALTER "+w.from.ColumnNames[position]+" TYPE "+kind)
		if slices.Contains(tailed, position) {
			actions = append(actions, "ALTER "+w.from.tailName(position)+" TYPE "+kind)
		}
	}
	if len(actions) > 0 {
		d.run(ctx, "ALTER TABLE "+table+" "+strings.Join(actions, ", "))
	}
}

// addFilled adds a column that a widened accumulator needs.
func (a alteration) addFilled(ctx context.Context, position int, fill layout.Fill) {
	name, value := a.to.ColumnNames[position], strconv.Itoa(fill.Number)
	switch {
	case fill.Copies:
		value = a.to.ColumnNames[fill.From]
	case fill.From != layout.NoColumn:
		value = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", a.to.ColumnNames[fill.From], value)
	}
	a.alter(ctx, "ADD "+name+" "+sqlType(a.to.Columns[position].Type))
	for _, table := range a.tables() {
		a.run(ctx, fmt.Sprintf("UPDATE %s SET %s = %s", table, name, value))
	}
}

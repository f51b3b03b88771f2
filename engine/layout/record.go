package layout

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// The formats of a record.
const (
	// typesFormat has only the columns' types. The migration that introduced layouts wrote it for the tables that
	// existed then, since Postgres's catalog could tell it no more.
	typesFormat = 1
	fullFormat  = 2
	// appendedFormat is for a layout with a Value that is Appended, or a column that is Tailed. An earlier server must not touch it.
	appendedFormat = 3
)

// record is a layout as the database holds it, in JSON.
type record struct {
	Format int             `json:"format"`
	Tables []recordedTable `json:"tables,omitempty"`
	// Types is all that typesFormat has: the types of each table's columns, by the table's number.
	Types map[int][]column.Type `json:"types,omitempty"`
}

type recordedTable struct {
	Table
	Columns []recordedColumn `json:"columns"`
}

type recordedColumn struct {
	Name       string      `json:"name"`
	Type       column.Type `json:"type"`
	ColumnName string      `json:"column"`
}

// Record returns the layout as text for the database.
func (l *Layout) Record() string {
	r := record{Format: fullFormat}
	for _, t := range l.Tables {
		table := recordedTable{Table: *t}
		for position, field := range t.Columns {
			table.Columns = append(table.Columns, recordedColumn{field.Name, field.Type, t.ColumnNames[position]})
		}
		if len(t.firstValues()) < len(t.Values) || len(t.Tailed) > 0 {
			r.Format = appendedFormat
		}
		r.Tables = append(r.Tables, table)
	}
	text, _ := json.Marshal(r) // Strings, numbers and types always marshal.
	return string(text)
}

// Parse reads a record. Planned is the layout that this program gives the record's topology, and completes a record
// that has only types.
func Parse(text string, planned *Layout) (*Layout, error) {
	var r record
	err := json.Unmarshal([]byte(text), &r)
	switch {
	case r.Format > appendedFormat:
		return nil, fmt.Errorf("its layout has format %d, and this version of tine reads up to format %d", r.Format, appendedFormat)
	case err != nil:
		return nil, fmt.Errorf("its layout cannot be read: %w", err)
	case r.Format == typesFormat:
		return complete(r.Types, planned)
	}
	l := &Layout{}
	for _, table := range r.Tables {
		t := table.Table
		for _, c := range table.Columns {
			t.Columns, t.ColumnNames = append(t.Columns, column.Field{Name: c.Name, Type: c.Type}), append(t.ColumnNames, c.ColumnName)
		}
		l.Tables = append(l.Tables, &t)
	}
	return l, nil
}

// complete returns the layout of tables that were made before layouts were recorded. They and their columns were
// numbered in the order of the plan, and every accumulator had the first format.
func complete(types map[int][]column.Type, planned *Layout) (*Layout, error) {
	tables := make([]Table, len(planned.Tables))
	for number, t := range planned.Tables {
		first, found := t.inFirstFormat(), types[number]
		if len(found) != len(first.Columns) {
			return nil, fmt.Errorf("%s is stored in the columns [%s], and this server would read %d columns", t.Path, describeTypes(found), len(first.Columns))
		}
		for position := range first.Columns {
			first.Columns[position].Type = found[position]
		}
		tables[number] = first
	}
	l := New(tables...)
	for _, t := range l.Tables {
		for _, set := range t.Sets {
			l.Table(set.Members).History = 0 // Members had none yet.
		}
	}
	return l, nil
}

// inFirstFormat returns the table without what later formats have appended to it or its accumulators. Those columns come
// after all others but the expiry, so no position changes.
func (t *Table) inFirstFormat() Table {
	first := *t
	first.Values, first.Columns, first.Tailed = t.firstValues(), nil, nil
	var appended []int
	for _, v := range t.Values[len(first.Values):] {
		appended, first.ValueCount = append(appended, v.Column), first.ValueCount-1
	}
	for i := range first.Values {
		accumulators := slices.Clone(first.Values[i].Accumulators)
		for j, a := range accumulators {
			n := a.columnsIn(1)
			appended = append(appended, a.Columns[n:]...)
			accumulators[j].Format, accumulators[j].Columns, accumulators[j].Since = 1, a.Columns[:n], a.Since[:n]
		}
		first.Values[i].Accumulators = accumulators
	}
	for position, field := range t.Columns {
		if !slices.Contains(appended, position) {
			first.Columns = append(first.Columns, field)
		}
	}
	return first
}

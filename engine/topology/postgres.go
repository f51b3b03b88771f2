package topology

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Postgres is the table whose rows a source has.
type Postgres struct {
	Connector
	// Table is written as in SQL. Publication is empty unless the table's owner has made one.
	Table       Name
	Publication string
	// Types has the type that each field's column had when the topology was put. It is nil until then.
	Types []Named[string]
	// Chosen has the fields, if the document lists only their names.
	Chosen []Name
}

func (p *Postgres) form() Form {
	return p.Connector.form("The server's connection to the table's database.",
		Required("table", "The table, as in SQL: public.orders.", Reference(&p.Table)),
		Optional("publication", "A publication of the table that its owner has made. By default tine makes one.", FreeText(&p.Publication)),
		Optional("types", "The columns' types in Postgres. The server writes this when the topology is put.", MapOf(&p.Types, Reference, FreeText)),
	)
}

// sourceFields is a map of declaredField or, for a table, a list of its columns.
func (s *Source) sourceFields(chosen *[]Name) Form {
	declared, listed := declaredFields(&s.Fields).AtLeast(1, "one field"), ListOf(chosen, FieldName).AtLeast(1, "one field")
	return Form{
		read: func(r *Reader, v *Value) {
			if v.kind == listKind && r.inTableSource {
				listed.read(r, v)
			} else {
				declared.read(r, v)
			}
		},
		schema: func() Schema { return Schema{"anyOf": []Schema{declared.schema(), listed.schema()}} },
	}
}

// checkTableSource refuses what cannot apply to the rows of a table.
func (s *Source) checkTableSource(r *Reader, v *Value) {
	for _, key := range []string{"version", "delete_if", "final_after"} {
		if given := v.Get(key); given != nil {
			r.Report(given, "a source that follows a table has exactly its rows, so it takes no %s; filter them in a view", key)
		}
	}
	for _, field := range s.Fields {
		for _, key := range []string{"path", "format", "header"} {
			if given := v.Get("fields").Get(field.Name).Get(key); given != nil {
				r.Report(given, "the field %q is a column of a table, so it takes no %s", field.Name, key)
			}
		}
	}
	if s.Fields == nil || s.Key == nil {
		r.ReportUnread(v, "the server reads a table's columns when the topology is put, as by tine apply --dry-run; here nothing is connected, "+
			"so declare the source's fields with their types, and its key")
	}
}

// Table describes the columns that a source reads.
type Table struct {
	Columns []Column
	// Key names those of the primary key.
	Key []string
}

// Column is one that a source reads.
type Column struct {
	column.Field
	// PostgresType is the name that its type has there.
	PostgresType string
}

// Table returns what a stored definition has recorded of a source's table.
func (s *Source) Table() (t Table) {
	for _, name := range s.Key {
		t.Key = append(t.Key, name.Text)
	}
	for _, field := range s.Fields {
		t.Columns = append(t.Columns, Column{field.Field, s.Postgres.TypeOf(field.Name)})
	}
	return t
}

// TypeOf returns the recorded type of a column, or nothing.
func (p *Postgres) TypeOf(name string) string {
	if at := slices.IndexFunc(p.Types, func(t Named[string]) bool { return t.Name.Text == name }); at >= 0 {
		return p.Types[at].Value
	}
	return ""
}

// recordTables writes the tables' columns into their sources, as if the user had. Fields that are declared stay as they are.
func recordTables(root *Value, tables map[string]Table) {
	sources := root.Get("sources")
	if sources == nil {
		return
	}
	for _, source := range sources.entries {
		table, found := tables[source.key.text]
		if !found {
			continue
		}
		fields, key, types := source.key.placed(mapKind, ""), source.key.placed(listKind, ""), source.key.placed(mapKind, "")
		for _, c := range table.Columns {
			// Any column but the key's can lose its NOT NULL without a word to tine.
			declared := c.Type.String()
			if !slices.Contains(table.Key, c.Name) {
				declared += " or null"
			}
			fields.entries = append(fields.entries, entry{fields.placed(textKind, c.Name), fields.placed(textKind, declared)})
			types.set(c.Name, types.placed(textKind, c.PostgresType))
		}
		for _, name := range table.Key {
			key.items = append(key.items, key.placed(textKind, name))
		}
		// Whatever else is written there is left for the form to refuse, so that a mistake never chooses all columns.
		if given := source.value.Get("fields"); given == nil || given.kind == nullKind || len(given.items) > 0 {
			source.value.set("fields", fields)
		}
		if given := source.value.Get("key"); given == nil || given.kind == nullKind {
			source.value.set("key", key)
		}
		source.value.Get("postgres").set("types", types)
	}
}

// placed returns a new value whose mistakes are reported where this one stands.
func (v *Value) placed(k kind, text string) *Value {
	return &Value{kind: k, text: text, line: v.line, column: v.column}
}

// set gives a map's key a value.
func (v *Value) set(key string, value *Value) {
	if at := slices.IndexFunc(v.entries, func(e entry) bool { return e.key.text == key }); at >= 0 {
		v.entries[at].value = value
	} else {
		v.entries = append(v.entries, entry{v.placed(textKind, key), value})
	}
}

// ColumnNames returns those that a source's fields choose of its table, or nil if it reads them all.
func (s *Source) ColumnNames() (names []string) {
	for _, field := range s.Fields {
		names = append(names, field.Name)
	}
	for _, name := range s.Postgres.Chosen {
		names = append(names, name.Text)
	}
	return names
}

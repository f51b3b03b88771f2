package cases

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// input is a case's rows as columns.
type input struct {
	// pushes has, for each push, a table for each of the plan's sources that it names.
	pushes [][]*column.Table
	// deletions has those that follow each push.
	deletions   [][]deletion
	calls       []call
	diagnostics topology.Diagnostics
	// ignored has a warning for each of ignoredKeys, and for what a body had besides tuples.
	ignored     topology.Diagnostics
	ignoredKeys []string

	budget *budget
	// stopped says why decoding must not go on, if it must not.
	stopped func() error
}

// deletion has keys to remove from a keyed source's state.
type deletion struct {
	state *plan.State
	keys  *column.Table
}

type call struct {
	query *plan.Query
	args  *column.Table
}

func decodeInput(ctx context.Context, c *Case, p *plan.Plan, spent *budget) (*input, error) {
	in := &input{budget: spent, stopped: func() error { return cmp.Or(ctx.Err(), spent.check()) }}
	for i := 0; i < len(c.Batches) && in.stopped() == nil; i++ {
		in.addPush(p, c.Batches[i].Push)
		in.addDeletions(p, c.Batches[i].Delete)
	}
	for i := 0; i < len(c.Queries) && in.stopped() == nil; i++ {
		in.addCall(p, c.Queries[i])
	}
	if err := in.stopped(); err != nil {
		return nil, err
	}
	if len(in.diagnostics) > 0 {
		return nil, &topology.Error{Diagnostics: in.diagnostics.Sorted()}
	}
	return in, nil
}

func (in *input) addPush(p *plan.Plan, push []NamedRows) {
	tables := make([]*column.Table, len(p.Sources))
	in.budget.bytes += entryBytes * len(tables)
	for _, pushed := range push {
		if in.stopped() != nil {
			break
		}
		switch source := in.findSource(p, pushed); {
		case source == nil:
		case pushed.Body != nil:
			tables[source.Index] = in.decodeBody(source, pushed)
		default:
			tables[source.Index] = in.decode(source.Name, source.Fields, source.Settings, pushed.Rows)
		}
	}
	named := func(source *plan.Source) bool { return tables[source.Index] != nil }
	for _, pushed := range push {
		if source := p.Source(pushed.Name); source != nil && named(source) && tables[source.Index].Len > 0 {
			if err := p.CheckPush(source, named); err != nil {
				in.diagnostics.Add(pushed.At, "%v", err)
			}
		}
	}
	in.pushes = append(in.pushes, tables)
}

// findSource reports a name that is no source's, and returns nil for it.
func (in *input) findSource(p *plan.Plan, rows NamedRows) *plan.Source {
	source := p.Source(rows.Name)
	if source == nil {
		known := namesOf(p.Sources, func(source *plan.Source) string { return source.Name })
		in.diagnostics.Add(rows.At, "unknown source %q%s", rows.Name, nearest.Hint(rows.Name, known))
	}
	return source
}

func (in *input) addDeletions(p *plan.Plan, deleted []NamedRows) {
	var deletions []deletion
	for _, keys := range deleted {
		switch source := in.findSource(p, keys); {
		case source == nil:
		case source.State == nil:
			in.diagnostics.Add(keys.At, "the source %q has no key, so it stores no rows to delete", source.Name)
		default:
			var fields []codec.Field
			for _, field := range source.State.Columns[:source.State.KeyCount] {
				fields = append(fields, source.Fields[source.Node.Schema.Find(field.Name)])
			}
			deletions = append(deletions, deletion{source.State, in.decode(source.Name, fields, codec.Settings{}, keys.Rows)})
		}
	}
	in.deletions = append(in.deletions, deletions)
}

func (in *input) addCall(p *plan.Plan, called Query) {
	if query := p.Query(called.Name); query != nil {
		in.calls = append(in.calls, call{query, in.decode(query.Name, query.Fields, codec.Settings{TakesAnyObject: true}, []Row{called.Args})})
	} else {
		known := namesOf(p.Queries, func(query *plan.Query) string { return query.Name })
		in.diagnostics.Add(called.At, "unknown query %q%s", called.Name, nearest.Hint(called.Name, known))
	}
}

func namesOf[T any](all []T, name func(T) string) []string {
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = name(one)
	}
	return names
}

// decode reads rows as a push would, but one at a time, so that an error has its row's place in the case.
func (in *input) decode(name string, fields []codec.Field, settings codec.Settings, rows []Row) *column.Table {
	// A list has the fields' own values, so no path leads into it.
	flat := slices.Clone(fields)
	for i := range flat {
		flat[i].Path = nil
	}
	envelopes, path := settings.NewDecoder(name, fields), settings.Path
	settings.Path = nil
	objects, lists := settings.NewDecoder(name, fields), settings.NewDecoder(name, flat)
	schema := codec.Schema(fields)
	table, names := column.NewTable(schema), schema.Names()
	in.budget.bytes += entryBytes * len(fields)
	for _, row := range rows {
		if in.stopped() != nil {
			break
		}
		decoder, before := objects, table.Size()
		if row.isList() {
			decoder = lists
		} else if len(path) > 0 && row.hasKey(path[0].Key) {
			decoder = envelopes
		}
		if err := in.appendRow(table, decoder, row, names); err != nil {
			in.diagnostics.Add(row.At, "%v", err)
		}
		in.budget.bytes += table.Size() - before
	}
	return table
}

func (in *input) appendRow(table *column.Table, decoder *codec.Decoder, row Row, names []string) error {
	object, err := row.Object(names)
	if err != nil {
		return err
	}
	decoded, err := decoder.Decode(object, codec.Options{Format: codec.JSON})
	if invalid, ok := errors.AsType[*codec.InvalidError](err); ok {
		// Its line is that of the object made here, which would mislead.
		tuple := invalid.Tuples[0]
		tuple.Line = 0
		return errors.New(tuple.Message())
	}
	if err != nil {
		return err
	}
	defer decoded.Release()
	in.noteIgnored(row.At, decoded.Ignored, names)
	table.Append(decoded.Tables[0].Rows())
	return nil
}

// decodeBody reads a body as a push to the source would. An error has its line in the body.
func (in *input) decodeBody(source *plan.Source, pushed NamedRows) *column.Table {
	schema := codec.Schema(source.Fields)
	decoded, err := source.NewDecoder(source.Fields).Decode([]byte(pushed.Body.Text), codec.Options{Format: pushed.Body.Format, MaxDecodedBytes: in.budget.limit})
	if invalid, ok := errors.AsType[*codec.InvalidError](err); ok {
		for _, tuple := range invalid.Tuples {
			in.diagnostics.Add(pushed.At, "%s", tuple.Explain(nil))
		}
		return column.NewTable(schema)
	}
	for _, note := range decoded.Notes {
		in.ignored.Add(pushed.At, "%s", note)
	}
	in.noteIgnored(pushed.At, decoded.Ignored, schema.Names())
	in.budget.bytes += decoded.Tables[0].Size()
	return decoded.Tables[0]
}

func (in *input) noteIgnored(at topology.Position, keys, fields []string) {
	for _, key := range keys {
		if !slices.Contains(in.ignoredKeys, key) && len(in.ignored) < mostShown {
			in.ignoredKeys = append(in.ignoredKeys, key)
			in.ignored.Add(at, "no field takes the key %q%s", key, nearest.Hint(key, fields))
		}
	}
}

package agg

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// An accumulator's format numbers its stored columns and their meaning. A later format keeps the columns of the
// earlier ones, and appends nullable columns in which null means "nothing extra", so an older row is valid as it is.
const (
	firstFormat = 1
	// wideFormat appends room for totals that their own type cannot hold.
	wideFormat = 2
)

// numerical lists the built-in aggregators that store only counts and magnitudes, which mean the same for any type.
var numerical = []string{"count", "sum", "avg", "variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop", "approx_percentile"}

// Accumulator describes how a state stores one aggregate call.
type Accumulator struct {
	// Value names the step's value that makes the call.
	Value      string
	Aggregator string
	Arguments  []column.Type
	Format     int
	// Encodes says that what is stored depends on the types of the arguments, even where the stored types do not.
	Encodes bool
	// Columns are in the accumulator's own order, in which those of a later format come last.
	Columns []StoredColumn
}

// StoredColumn is one of an accumulator's columns.
type StoredColumn struct {
	// At is its position among the state's columns. That is the value's own column if the two are the same.
	At   int
	Type column.Type
	// Since is the format that introduced it.
	Since int
}

// Accumulators describes the accumulators of a stored aggregation: those of each value in turn, in the order in
// which its expression makes the calls.
func (a *Aggregation) Accumulators() []Accumulator {
	var all []Accumulator
	for _, v := range a.values {
		for _, index := range v.calls {
			if a.calls[index].function != nil {
				all = append(all, a.describe(v.name, index))
			}
		}
	}
	return all
}

func (a *Aggregation) describe(value string, index int) Accumulator {
	call := a.calls[index]
	described := Accumulator{Value: value, Aggregator: call.name, Format: call.formatOf(len(call.stored) - 1)}
	described.Encodes = !call.isDeclared && (call.inBatch != nil || !slices.Contains(numerical, call.name))
	for _, arg := range call.args {
		described.Arguments = append(described.Arguments, arg.Type().Stored())
	}
	for part, t := range call.stored {
		described.Columns = append(described.Columns, StoredColumn{a.storedAt[index][part], t.Stored(), call.formatOf(part)})
	}
	return described
}

// formatOf returns the format that introduced one of the stored columns.
func (f *function) formatOf(part int) int {
	if part < len(f.stored)-f.appended {
		return firstFormat
	}
	return wideFormat
}

// AppendedColumns returns how many of Hidden's columns, the last ones, came after the first format.
func (a *Aggregation) AppendedColumns() int {
	n := 0
	for _, call := range a.calls {
		if call.function != nil {
			n += call.appended
		}
	}
	return n
}

// UpgradePartials gives a stored table of partial results the columns of PartialSchema, by adding nulls for those that
// its format lacks. It reports whether the table is of this aggregation at all.
func (a *Aggregation) UpgradePartials(table *column.Table) bool {
	schema := a.PartialSchema()
	if len(table.Cols) == len(schema)-a.AppendedColumns() {
		end := len(a.Key) + 1
		for _, call := range a.calls {
			end += len(cmp.Or(call.inBatch, call.function).stored)
			for at := end - call.appended; at < end; at++ {
				nulls := column.NewVector(schema[at].Type)
				nulls.AppendNulls(table.Len)
				table.Cols = slices.Insert(table.Cols, at, nulls)
			}
		}
	}
	return slices.EqualFunc(table.Cols, schema, func(col *column.Vector, field column.Field) bool { return col.Type == field.Type.Stored() })
}

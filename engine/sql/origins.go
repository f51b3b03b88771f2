package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// TableField is a position in the Fields of a table.
type TableField struct {
	Table *Table
	Field int
}

// Origins returns the fields of tables that a column is computed from, unless an aggregate or a window function has made
// it, or any of those that it comes from, out of several rows.
func (p *Plan) Origins(id ID) (fields []TableField, isAggregated bool) {
	relations, seen := p.Root.Relations(), map[ID]bool{}
	for pending := []ID{id}; len(pending) > 0; pending = pending[1:] {
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		for _, r := range relations {
			at := slices.Index(added(r.Op), pending[0])
			if at < 0 {
				continue
			}
			if scan, ok := r.Op.(*Scan); ok {
				fields = append(fields, TableField{scan.Table, slices.Index(scan.As, pending[0])})
			}
			from, isRowwise := madeFrom(r.Op, at)
			if !isRowwise {
				return nil, true
			}
			pending = append(pending, from...)
		}
	}
	return fields, false
}

// madeFrom returns the columns of one row from which an operator makes the column at this position among those that it adds.
func madeFrom(op Operator, at int) (from []ID, isRowwise bool) {
	switch op := op.(type) {
	case *Scan, *Values:
		return nil, true
	case *Extend:
		return op.Values[at].References(), true
	case *Unnest:
		return op.Array.References(), true
	case *Union:
		return mapEach(op.From, func(ids []ID) ID { return ids[at] }), true
	case *Aggregate:
		return op.Calls[at].References(), isAnyValue(op.Calls[at])
	default:
		return nil, false
	}
}

func isAnyValue(call *expr.Syntax) bool { return call.Call().Name == AnyValue }

package filter

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/store"
)

// bounds has, by position, values that a field must be among for a condition to be true. It may allow more rows than the
// condition does, since the condition is still evaluated on each, but never fewer.
type bounds map[int]store.Ranges

// maxSpans keeps a statement small. Each range of a bound that is more than one value is a scan of its own.
const maxSpans = 64

// narrow gives a selection the bounds of a condition that an index can use.
func narrow(s store.Selection, condition *expr.Expr) store.Selection {
	for position, ranges := range boundsOf(condition, nil) {
		if s.Table.HasIndexOn(position) && ranges.Spans() <= maxSpans {
			s = s.Narrowed(position, ranges)
		}
	}
	return s
}

// boundsOf takes subjects, which has what each FormBind around the condition computes.
func boundsOf(condition *expr.Expr, subjects []*expr.Expr) bounds {
	switch part := condition.Outermost(); part.Form {
	case expr.FormAnd:
		return boundsOfAll(part.Args, subjects)
	case expr.FormOr:
		return boundsOfAny(part.Args, subjects)
	case expr.FormBind:
		return boundsOf(part.Args[1], append(slices.Clip(subjects), part.Args[0]))
	case expr.FormColumn:
		return bounds{part.Position: store.OneOf(boolValue(true))}
	case expr.FormCall:
		return boundsOfCall(part, subjects)
	default:
		return nil
	}
}

func boundsOfAll(conditions, subjects []*expr.Expr) bounds {
	all := bounds{}
	for _, condition := range conditions {
		for position, ranges := range boundsOf(condition, subjects) {
			if known, isBounded := all[position]; isBounded {
				ranges = known.Intersect(ranges)
			}
			all[position] = ranges
		}
	}
	return all
}

// boundsOfAny bounds the fields that every one of the conditions does.
func boundsOfAny(conditions, subjects []*expr.Expr) bounds {
	alternatives := map[int][]store.Ranges{}
	for _, condition := range conditions {
		for position, ranges := range boundsOf(condition, subjects) {
			alternatives[position] = append(alternatives[position], ranges)
		}
	}
	shared := bounds{}
	for position, sets := range alternatives {
		if len(sets) == len(conditions) {
			shared[position] = store.Union(sets...)
		}
	}
	return shared
}

// boundsOfCall expects a comparison's constant on the right, where the compiler puts it.
func boundsOfCall(call expr.Part, subjects []*expr.Expr) bounds {
	if len(call.Args) == 0 {
		return nil
	}
	position, t, isField := fieldOf(call.Args[0], subjects)
	switch {
	case !isField:
		return nil
	case call.Name == "is null":
		return bounds{position: store.Null()}
	case call.Name == "not":
		return bounds{position: store.OneOf(boolValue(false))}
	case len(call.Args) != 2 || call.Args[1].Outermost().Form != expr.FormConstant:
		return nil
	}
	operator, isAny := strings.CutSuffix(call.Name, " any")
	if !isComparison[operator] {
		return nil
	}
	constants, rows := call.Args[1].Outermost().Value, column.Span{End: 1}
	if isAny && !constants.IsNull(0) {
		constants, rows = constants.Elems, constants.Spans[0]
	}
	var sets []store.Ranges
	for row := int(rows.Start); row < int(rows.End); row++ {
		if constants.IsNull(row) {
			continue
		}
		around, ok := neighboursOf(new(constants.Slice(row, row+1)), t)
		if !ok {
			return nil
		}
		sets = append(sets, around.satisfying(operator))
	}
	return bounds{position: store.Union(sets...)}
}

var isComparison = map[string]bool{"=": true, "<": true, "<=": true, ">": true, ">=": true}

// fieldOf returns the field that an expression is, perhaps widened to be compared with a value of another type.
func fieldOf(e *expr.Expr, subjects []*expr.Expr) (position int, t column.Type, ok bool) {
	switch part := e.Outermost(); {
	case part.Form == expr.FormColumn:
		return part.Position, e.Type().Stored(), true
	case part.Form == expr.FormBound:
		return fieldOf(subjects[part.Position], subjects)
	case part.Form != expr.FormCall || part.Name != "cast" || part.Precision > 0 || e.Type().IsArray:
		return 0, t, false
	default:
		common, ok := column.Common(part.Args[0].Type(), e.Type())
		if !ok || common.Stored() != e.Type().Stored() {
			return 0, t, false
		}
		return fieldOf(part.Args[0], subjects)
	}
}

func boolValue(value bool) *column.Vector {
	v := column.NewVector(column.Bool.Type())
	v.AppendBool(value)
	return v
}

package sql

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// IsRanking reports whether a window function gives a row's place.
func IsRanking(name string) bool {
	return name == "row_number" || name == "rank" || name == "dense_rank"
}

// withNamedWindows completes each window that is based on one in the window clause.
func (s *selection) withNamedWindows(value *expr.Syntax) *expr.Syntax {
	return value.Rewrite(func(part *expr.Syntax) *expr.Syntax {
		if w := part.Window(); w != nil && w.Base != nil {
			return part.WithWindow(s.completeWindow(w, s.body.windows))
		}
		return nil
	})
}

func (s *selection) completeWindow(w *expr.Window, known []namedWindow) *expr.Window {
	if w.Base == nil {
		return w
	}
	at := slices.IndexFunc(known, func(named namedWindow) bool { return named.name.Folded() == w.Base.Folded() })
	if at < 0 {
		s.fail(w.Base.Offset, "there is no window %q", w.Base.Text)
		return &expr.Window{}
	}
	base := s.completeWindow(known[at].window, known[:at])
	if w.Partition != nil || w.Order != nil && base.Order != nil || base.Frame != nil && (w.Frame != nil || w.Order != nil) {
		s.fail(w.Base.Offset, "a window can add to %q, but cannot replace its partition by, order by or frame", w.Base.Text)
	}
	return &expr.Window{Partition: base.Partition, Order: slices.Concat(base.Order, w.Order), Frame: cmp.Or(w.Frame, base.Frame)}
}

// windowGroup is the calls that share a partition and an order.
type windowGroup struct {
	// spelling tells it from other groups.
	spelling string
	window   *expr.Window
	calls    []*expr.Syntax
	as       []ID
	// isWhole says that the calls are aggregates of whole partitions, in which no order matters.
	isWhole bool
}

// addWindows plans the window functions.
func (s *selection) addWindows() {
	var groups []*windowGroup
	known := map[string]ID{}
	s.rewriteValues(func(part *expr.Syntax) *expr.Syntax {
		if !isWindowCall(part) {
			if part.Kind() == expr.SyntaxCall && isWindowFunction(part.Text()) {
				s.fail(part.Offset(), "%s is a window function, and needs over (...)", part.Text())
			}
			return nil
		}
		if _, found := known[part.String()]; !found {
			known[part.String()] = s.addWindowCall(&groups, part)
		}
		return expr.Reference(known[part.String()], part.Offset())
	})
	for _, group := range groups {
		s.addWindowGroup(group)
	}
}

func isWindowFunction(name string) bool {
	return IsRanking(name) || slices.Contains([]string{"lag", "lead", "first_value", "last_value"}, name)
}

func (s *selection) addWindowCall(groups *[]*windowGroup, call *expr.Syntax) ID {
	call.MapParts(func(part *expr.Syntax) *expr.Syntax {
		s.checkPlain(part, "another window function")
		return part
	})
	var attached []*expr.Syntax
	s.input, attached = s.attachSubqueries(s.input, call)
	w := *attached[0].Window()
	isOrderless := slices.Contains(orderlessAggregates, call.Text())
	coversAll := w.Frame == nil && w.Order == nil || w.Frame != nil && *w.Frame == expr.Frame{Start: -expr.Unbounded, End: expr.Unbounded}
	isWhole := coversAll && !isWindowFunction(call.Text()) && (isOrderless || w.Order == nil)
	takesPeersAlike := isWhole && isOrderless || call.Text() == "rank" || call.Text() == "dense_rank"
	if w.Order == nil && !takesPeersAlike {
		s.refuseInheritedOrder(call, call.Text())
	}
	call, t := s.checkWindowCall(attached[0].WithWindow(nil), isWhole)
	if isWhole {
		w.Order = nil
	} else {
		call = call.WithWindow(&expr.Window{Frame: w.Frame})
	}
	w.Frame = nil
	spelling := expr.Fill("f()").WithWindow(&w).String() + strconv.FormatBool(isWhole)
	at := slices.IndexFunc(*groups, func(group *windowGroup) bool { return group.spelling == spelling })
	if at < 0 {
		at, *groups = len(*groups), append(*groups, &windowGroup{spelling: spelling, window: &w, isWhole: isWhole})
	}
	group, id := (*groups)[at], s.newColumn(call.Text(), t)
	group.calls, group.as = append(group.calls, call), append(group.as, id)
	return id
}

// checkWindowCall returns the call's type, and gives lag and lead all three of their arguments.
func (b *builder) checkWindowCall(call *expr.Syntax, isWhole bool) (*expr.Syntax, column.Type) {
	parts := call.Call()
	name, args := parts.Name, parts.Args
	switch {
	case parts.Distinct || parts.Order != nil:
		b.fail(call.Offset(), "a window function takes no distinct, and no order by among its arguments")
	case b.catalog.IsAggregate(name):
		if !isWhole && !IsList(name) && !slices.Contains(orderlessAggregates, name) && name != "min_by" && name != "max_by" {
			b.fail(call.Offset(), "%s is not supported over a window that has an order by or a frame", name)
		}
		return call, b.aggregateType(call)
	case !isWindowFunction(name):
		b.fail(call.Offset(), "the window function %s is not supported; row_number, rank, dense_rank, lag, lead, first_value, last_value and aggregates are", name)
	case parts.Star || parts.Filter != nil:
		b.fail(call.Offset(), "%s is not an aggregate, so it takes no * or filter", name)
	case IsRanking(name) && len(args) == 0:
		return call, column.Int.Type()
	case (name == "first_value" || name == "last_value") && len(args) == 1:
		return call, b.typeOf(args[0])
	case (name == "lag" || name == "lead") && len(args) >= 1 && len(args) <= 3:
		return b.checkShift(call)
	default:
		b.fail(call.Offset(), "%s does not take %d argument(s)", name, len(args))
	}
	return call, unknownType
}

// checkShift makes a lag of a lag or a lead. Its arguments are the value, a number of rows that may be negative, and the
// default, and it has the type of the first and the last.
func (b *builder) checkShift(call *expr.Syntax) (*expr.Syntax, column.Type) {
	parts := call.Call()
	args := append(slices.Clone(parts.Args), []*expr.Syntax{expr.Fill("1"), expr.Fill("null")}[len(parts.Args)-1:]...)
	rows, isNull, ok := int64(0), false, b.isConstant(args[1])
	if ok {
		rows, isNull, ok = b.constantInt(args[1])
	}
	if !ok || isNull || rows < -maxReach || rows > maxReach {
		b.fail(args[1].Offset(), "%s needs a constant number of rows, up to %d", parts.Name, maxReach)
	}
	if parts.Name == "lead" {
		rows = -rows
	}
	t := b.commonType([]*expr.Syntax{args[0], args[2]}, parts.Name)
	parts.Name, parts.Args = "lag", []*expr.Syntax{expr.Cast(args[0], t), expr.Fill(strconv.FormatInt(rows, 10)), expr.Cast(args[2], t)}
	return call.WithCall(parts), t
}

func (s *selection) addWindowGroup(group *windowGroup) {
	e := s.extend(s.input)
	sorting := Sorting{Partition: unique(mapEach(group.window.Partition, e.value))}
	for _, key := range group.window.Order {
		sorting.Order = append(sorting.Order, s.orderBy(e.value(s.sortable(key.Value)), key))
	}
	input := e.finish()
	if !group.isWhole {
		s.input = s.relation(&Window{sorting, group.calls, group.as}, input)
		return
	}
	// Each row is joined to its partition's totals, so a change that leaves those as they were touches no other row.
	results, keys := mapEach(group.as, s.copyColumn), mapEach(sorting.Partition, s.copyColumn)
	totals := s.relation(&Aggregate{Keys: sorting.Partition, Calls: group.calls, As: results}, input)
	totals = s.relation(&Union{From: [][]ID{slices.Concat(sorting.Partition, results)}, As: slices.Concat(keys, group.as)}, totals)
	s.input = s.join(Inner, None, input, totals, sameValues(sorting.Partition, keys))
}

func sameValues(left, other []ID) []*expr.Syntax {
	conditions := make([]*expr.Syntax, len(left))
	for i := range left {
		conditions[i] = sameValue(left[i], other[i])
	}
	return conditions
}

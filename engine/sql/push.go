package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// pusher moves conditions towards the tables, so that operators store fewer rows.
type pusher struct {
	*builder
	// readers counts the uses of each relation. No condition moves into one that is shared, which is pushed only once.
	readers map[*Relation]int
	shared  map[*Relation]*Relation
}

func (b *builder) pushFilters(root *Relation) *Relation {
	p := &pusher{builder: b, readers: map[*Relation]int{}, shared: map[*Relation]*Relation{}}
	for _, r := range root.Relations() {
		for _, input := range r.Inputs {
			p.readers[input]++
		}
	}
	return p.filtered(root, nil)
}

// filtered returns a relation's rows for which the conditions are true.
func (p *pusher) filtered(r *Relation, conditions []*expr.Syntax) *Relation {
	if p.readers[r] <= 1 {
		return p.pushInto(r, conditions)
	}
	if p.shared[r] == nil {
		p.shared[r] = p.pushInto(r, nil)
	}
	return p.test(p.shared[r], conditions)
}

// test applies conditions where they stand.
func (b *builder) test(input *Relation, conditions []*expr.Syntax) *Relation {
	timed, plain := divide(conditions, followsClock)
	input = b.filter(input, plain...)
	for _, condition := range timed {
		input = b.clock(input, condition)
	}
	return input
}

func (p *pusher) pushInto(r *Relation, conditions []*expr.Syntax) *Relation {
	// The conditions on these columns give the same answers below the operator as above it.
	var movable []ID
	switch op := r.Op.(type) {
	case *Scan, *Values:
		return p.test(r, conditions)
	case *Filter:
		return p.filtered(r.Inputs[0], slices.Concat(op.Conditions, conditions))
	case *Union:
		return p.pushIntoUnion(r, op, conditions)
	case *Join:
		return p.pushIntoJoin(r, op, conditions)
	case *Aggregate:
		movable = p.spelledOneWay(op.Keys)
	case *Window:
		movable = p.spelledOneWay(op.Partition)
	case *Top:
		movable = p.spelledOneWay(op.Partition)
	default:
		movable = r.Inputs[0].Columns
	}
	below, above := p.divideInOrder(conditions, func(s *expr.Syntax) bool { return isSubset(s.References(), movable) && !isWholeAggregate(r) })
	input := p.filtered(r.Inputs[0], below)
	if op, ok := r.Op.(*Window); ok {
		return p.test(p.windowOrTop(op, input, above), above)
	}
	return p.test(p.relation(r.Op, input), above)
}

// spelledOneWay leaves out the columns in which equal values can be written differently, as 1.0 and 1.00 are. A condition
// could divide a group of those.
func (b *builder) spelledOneWay(ids []ID) []ID {
	kept, _ := divide(ids, func(id ID) bool { return !hasSeveralSpellings(b.columns[id].Type) })
	return kept
}

// divideInOrder divides conditions into those that move and those that stay. One that can fail does not overtake an earlier
// one, which may be its guard.
func (b *builder) divideInOrder(conditions []*expr.Syntax, canMove func(*expr.Syntax) bool) (moving, staying []*expr.Syntax) {
	for _, condition := range conditions {
		if canMove(condition) && (len(staying) == 0 || !b.canFail(condition)) {
			moving = append(moving, condition)
		} else {
			staying = append(staying, condition)
		}
	}
	return moving, staying
}

func (p *pusher) pushIntoUnion(r *Relation, op *Union, conditions []*expr.Syntax) *Relation {
	inputs := make([]*Relation, len(r.Inputs))
	for i, input := range r.Inputs {
		inputs[i] = p.filtered(input, mapEach(conditions, func(s *expr.Syntax) *expr.Syntax {
			return s.Renumber(func(id ID) ID { return op.From[i][slices.Index(op.As, id)] })
		}))
	}
	return p.relation(op, inputs...)
}

// maxTop is the greatest place for which a filter on a rank becomes a Top, which goes through all its rows at each change.
const maxTop = 10_000

// windowOrTop makes use of a condition such as place <= 10, if the window only ranks.
func (b *builder) windowOrTop(op *Window, input *Relation, conditions []*expr.Syntax) *Relation {
	if slices.ContainsFunc(op.Calls, func(call *expr.Syntax) bool { return !IsRanking(call.Text()) }) {
		return b.relation(op, input)
	}
	for i, place := range op.As {
		for _, condition := range conditions {
			last, found := b.greatestAllowed(place, condition)
			switch {
			case !found || last < 1 || last > maxTop:
			case len(op.Calls) == 1:
				return b.relation(&Top{op.Sorting, op.Calls[i].Text(), 0, last, place}, input)
			default:
				return b.relation(op, b.relation(&Top{op.Sorting, op.Calls[i].Text(), 0, last, None}, input))
			}
		}
	}
	return b.relation(op, input)
}

// greatestAllowed returns the bound, if a condition keeps a column from being greater than a constant.
func (b *builder) greatestAllowed(id ID, condition *expr.Syntax) (last int64, found bool) {
	operator, args := condition.Text(), condition.Args()
	isColumn := func(s *expr.Syntax) bool { return s.Kind() == expr.SyntaxReference && s.Position() == id }
	switch {
	case condition.Kind() == expr.SyntaxBetween:
		operator, args = "<=", []*expr.Syntax{args[0], args[2]}
	case condition.Kind() != expr.SyntaxInfix || mirrored[operator] == "":
		return 0, false
	case isColumn(args[1]):
		operator, args = mirrored[operator], []*expr.Syntax{args[1], args[0]}
	}
	if !isColumn(args[0]) || !b.isConstant(args[1]) || operator[0] == '>' {
		return 0, false
	}
	last, isNull, ok := b.constantInt(args[1])
	if operator == "<" {
		last--
	}
	return last, ok && !isNull
}

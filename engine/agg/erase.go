package agg

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/expr"
)

// keeping says in what form an accumulator has its arguments' own values.
type keeping int

const (
	// keepsNone is for counts, sums and sketches, and for a user's aggregator, of which nothing is known.
	keepsNone keeping = iota
	// keepsOne has one tuple's arguments, each in the stored column of its position.
	keepsOne
	// keepsAll has an array for each argument, in the same way. All the stored arrays of a row are equally long.
	keepsAll
	// keepsKeys has the members of a set.
	keepsKeys
)

// choosing lists the built-in aggregators whose result is, or has, values of their first argument.
var choosing = []string{"min", "max", "first", "last", "min_by", "max_by", "array_agg", "string_agg", "approx_top_k", "percentile_disc"}

// Chosen returns the arguments whose values the named value can give. A text that is computed from such a call, as
// coalesce(max(customer), ”) is, counts as giving them. A number does not, since it could equal one of them by chance.
func (a *Aggregation) Chosen(name string) (arguments []*expr.Expr) {
	for _, v := range a.values {
		if v.name != name || v.around != nil && v.around.Type().Kind != column.Text {
			continue
		}
		for _, call := range column.Pick(a.calls, v.calls) {
			if !call.isDeclared && slices.Contains(choosing, call.name) {
				arguments = append(arguments, call.args[0])
			}
		}
	}
	return arguments
}

// Eraser takes one value out of an aggregation's stored accumulators. Such a call then has the result that it would have had
// without those tuples, except that one which keeps a single tuple, as max does, starts again from none.
type Eraser struct {
	// Members has, for each set that is kept beside the state, the value as one of its members, or nil if it cannot be one.
	Members [][]byte
	// Opaque names the values whose accumulators were given the value, and keep it in no form that can be searched.
	Opaque []string

	aggregation *Aggregation
	value       *erasure.Value
	keepers     []keeperOfValue
}

// keeperOfValue is a call that may have the value.
type keeperOfValue struct {
	call int
	// args has the positions of the arguments that can be the value, and member is the value's key in a set.
	args   []int
	member []byte
}

// NewEraser returns an eraser for the arguments of which carries is true.
func (a *Aggregation) NewEraser(value *erasure.Value, carries func(argument *expr.Expr) bool) *Eraser {
	e := &Eraser{Members: make([][]byte, len(a.beside)), aggregation: a, value: value}
	for _, v := range a.values {
		for _, index := range v.calls {
			k := keeperOfValue{call: index}
			for position, arg := range a.calls[index].args {
				if carries(arg) && value.Fits(arg.Type()) {
					k.args = append(k.args, position)
				}
			}
			if len(k.args) > 0 && !e.add(k) && !slices.Contains(e.Opaque, v.name) {
				e.Opaque = append(e.Opaque, v.name)
			}
		}
	}
	return e
}

// add reports whether the call will be without the value.
func (e *Eraser) add(k keeperOfValue) bool {
	call := e.aggregation.calls[k.call]
	switch {
	case call.keeps == keepsKeys || call.inBatch != nil:
		typed := e.value.As(call.args[0].Type().Kind)
		if typed == nil || call.args[0].Type().IsArray {
			return false
		}
		k.member = column.StoredKey(column.AppendKey(nil, typed, 0))
		if call.inBatch != nil {
			e.Members[slices.Index(e.aggregation.beside, k.call)] = k.member
			return true
		}
	case call.keeps == keepsNone:
		return !call.isDeclared
	}
	e.keepers = append(e.keepers, k)
	return true
}

// ChangesRows reports whether the value can be in the state's own rows, and not only in the sets beside it.
func (e *Eraser) ChangesRows() bool { return len(e.keepers) > 0 }

// Select returns those of a state's selected rows, which have all of its columns, whose accumulators have the value.
func (e *Eraser) Select(rows column.Rows) (holding column.Selection) {
	for _, k := range e.keepers {
		stored := column.Pick(rows.Cols, e.aggregation.storedAt[k.call])
		for _, row := range rows.Sel {
			if e.isIn(k, stored, int(row)) {
				holding = append(holding, row)
			}
		}
	}
	slices.Sort(holding)
	return slices.Compact(holding)
}

func (e *Eraser) isIn(k keeperOfValue, stored []*column.Vector, row int) bool {
	if k.member == nil {
		return e.value.IsInRow(stored, k.args, row)
	}
	for rest := stored[0].Text(row); !stored[0].IsNull(row) && len(rest) > 0; {
		length, start := binary.Uvarint(rest)
		if bytes.Equal(rest[start:][:length], k.member) {
			return true
		}
		rest = rest[start:][length:]
	}
	return false
}

// Erase takes the value out of one of a state's rows. The groups can be read afterwards, but must take no more tuples.
func (e *Eraser) Erase(g *Groups, group int32) {
	for _, k := range e.keepers {
		accumulators := g.calls[k.call]
		stored, rows := accumulators.stored([]int32{group})
		if !e.isIn(k, stored, int(rows[0])) {
			continue
		}
		switch e.aggregation.calls[k.call].keeps {
		case keepsKeys:
			accumulators.(*sets).remove(group, k.member)
		case keepsAll:
			rest := e.withoutElements(k, stored, int(rows[0]))
			accumulators.clear(group)
			accumulators.load([]int32{group}, rest, column.All(1))
		default:
			accumulators.clear(group)
		}
	}
	// A row is written either whole or as additions to all of its lists.
	for _, index := range e.aggregation.lists {
		g.calls[index].(*growingList).marks[group] = listMark{}
	}
}

// withoutElements returns a row of arrays, less the positions at which an argument is the value.
func (e *Eraser) withoutElements(k keeperOfValue, stored []*column.Vector, row int) []*column.Vector {
	var kept []int32
	for i := range stored[0].Spans[row].Len() {
		isValue := func(arg int) bool { return e.value.IsAt(stored[arg].Elems, int(stored[arg].Spans[row].Start)+i) }
		if !slices.ContainsFunc(k.args, isValue) {
			kept = append(kept, int32(i))
		}
	}
	rest := make([]*column.Vector, len(stored))
	for part, col := range stored {
		elements := slices.Clone(kept)
		for i := range elements {
			elements[i] += int32(col.Spans[row].Start)
		}
		rest[part] = column.NewVector(col.Type)
		appendElements(rest[part], col.Elems, elements)
	}
	return rest
}

// Rewrite returns the selected rows of a state that shows its values, with all of its columns, and without the value.
func (e *Eraser) Rewrite(rows column.Rows) *column.Table {
	a, all := e.aggregation, column.All(len(rows.Sel))
	groups := a.NewStateGroups()
	groups.Grow(len(all))
	groups.Load(all, rows.Cols, rows.Sel)
	for _, group := range all {
		e.Erase(groups, group)
	}
	rewritten := &column.Table{Len: len(all)}
	for position, col := range rows.Cols {
		rewritten.Cols = append(rewritten.Cols, column.NewVector(col.Type))
		if position < len(a.Key) || position >= len(a.Schema)+len(a.Hidden) {
			rewritten.Cols[position].AppendRows(col, rows.Sel)
		}
	}
	groups.AppendHidden(all, rewritten.Cols)
	values, _ := a.NewResults(&expr.Context{}).Compute(groups, all, rewritten.Cols[:len(a.Key)])
	// A value whose calls did not have it stays as it is, since one from before a rebuild does not follow from the accumulators.
	for i, v := range a.values {
		for group, row := range rows.Sel {
			had := func(k keeperOfValue) bool {
				return slices.Contains(v.calls, k.call) && e.isIn(k, column.Pick(rows.Cols, a.storedAt[k.call]), int(row))
			}
			if slices.ContainsFunc(e.keepers, had) {
				rewritten.Cols[v.at].Append(values[i], group)
			} else {
				rewritten.Cols[v.at].Append(rows.Cols[v.at], int(row))
			}
		}
	}
	return rewritten
}

// remove takes a member out of a group. Nothing can leave seen, so the others are entered again, under a number that no
// group has.
func (s *sets) remove(group int32, member []byte) {
	others := slices.Collect(s.members.Of(group))
	s.members.Clear(group)
	for _, other := range others {
		if key := s.seen.Key(other)[groupPrefix:]; !bytes.Equal(key, member) {
			s.member = append(binary.BigEndian.AppendUint32(s.member[:0], uint32(^group)), key...)
			s.seen.Add(s.member)
			s.members.Add(group)
		}
	}
}

// Without returns a copy of the page that does not have a member, or nil if the page has none such. A leaf may be left
// empty. Above the leaves, where a member only divides its neighbours, a key just below it takes its place.
func (p MemberPage) Without(member []byte) MemberPage {
	member = TrimMember(member)
	upTo, found := p.Search(member)
	if !found {
		return nil
	}
	entries := p.Entries()
	switch {
	case p.Height() > 0:
		// No member has so many of the greatest byte in a row, so none lies between the two keys.
		entries[upTo].Key = append(slices.Clone(member), bytes.Repeat([]byte{0xff}, intKeyBytes)...)
		entries[upTo].Key[len(member)-1]--
		page := AppendMemberPage(nil, p.Height(), entries)
		page.SetLastNumber(p.LastNumber())
		return page
	case len(entries) == 1:
		return append(MemberPage{memberPageFormat}, make([]byte, leafHeaderBytes-1)...)
	default:
		return AppendMemberPage(nil, 0, slices.Delete(entries, upTo-1, upTo))
	}
}

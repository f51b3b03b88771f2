package views

import (
	"fmt"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/sql"
)

// chooser says which rows a call takes.
type chooser struct {
	// filter is a field that must be true, and value one that must not be null. Either may be absent.
	filter, value int
}

func (c chooser) takes(cols []*column.Vector, row int32) bool {
	return (c.filter == absent || !cols[c.filter].IsNull(int(row)) && cols[c.filter].Bool(int(row))) &&
		(c.value == absent || !cols[c.value].IsNull(int(row)))
}

// bag keeps some fields of a group's rows in order.
type bag struct {
	chooser
	order  []sortTerm
	fields []int
	// isDistinct makes one entry of the rows that are peers in the order. Its value has the fields of the first of them.
	isDistinct bool
}

// rowOf returns the encoded fields of one of the bag's entries.
func (b *bag) rowOf(e entry) []byte {
	if b.isDistinct {
		return e.value
	}
	_, row, _ := e.parts()
	return row
}

// aggregateCall is one call of an Aggregate. Its result comes from its ledger if it has one, and otherwise from its bag.
// With both, it is a call with distinct.
type aggregateCall struct {
	chooser
	name   string
	ledger *agg.Reversible
	// bag is a position in Aggregate.Bags, or absent. arguments has the positions of the call's among that bag's fields.
	bag       int
	arguments []int
	// takesLast says that the result is the bag's greatest entry, and not its least.
	takesLast  bool
	percentile agg.Percentile
}

// appendResult computes one call for the present group.
func (s *aggregateOperator) appendResult(group, index int) (failure, err error) {
	call, out := &s.op.Calls[index], s.results.Cols[index]
	if call.ledger != nil {
		return namedFailure(call.name, call.ledger.Result(&s.ledgers[index], out)), nil
	}
	b, name, members := &s.op.Bags[call.bag], s.nameOf(group, call.bag+1), s.members[call.bag]
	members.Reset()
	switch {
	case call.percentile != nil:
		return nil, s.appendPercentile(call, name, out)
	case sql.IsList(call.name):
		return s.appendList(call, name, out)
	}
	var found entry
	if call.takesLast {
		found, err = s.trees.last(s.Ctx(), name)
	} else {
		found, err = s.trees.first(s.Ctx(), name, nil)
	}
	if found.count == 0 {
		out.AppendNull()
		return nil, err
	}
	readRow(b.rowOf(found), members.Cols)
	out.Append(members.Cols[call.arguments[0]], 0)
	return nil, err
}

func namedFailure(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (s *aggregateOperator) appendPercentile(call *aggregateCall, name []byte, out *column.Vector) error {
	count, err := s.trees.count(s.Ctx(), name)
	if count == 0 {
		out.AppendNull()
		return err
	}
	values := s.members[call.bag].Cols[0]
	call.percentile(agg.Ranked{Values: values, Count: int(count), RowOf: func(rank int) int {
		var found entry
		if err == nil {
			found, err = s.trees.atRank(s.Ctx(), name, int64(rank))
		}
		if err != nil {
			values.AppendNull()
		} else {
			readValue(s.op.Bags[call.bag].rowOf(found), values)
		}
		return values.Len() - 1
	}}, out)
	return err
}

func (s *aggregateOperator) appendList(call *aggregateCall, name []byte, out *column.Vector) (failure, err error) {
	b, members, list := &s.op.Bags[call.bag], s.members[call.bag], newList(out)
	err = s.trees.forward(s.Ctx(), name, nil, func(e entry) (bool, error) {
		members.Reset()
		readRow(b.rowOf(e), members.Cols)
		if b.isDistinct {
			e.count = 1
		}
		for ; e.count > 0 && !list.isTooLong(); e.count-- {
			list.add(members.Cols, call.arguments, 0)
		}
		return !list.isTooLong(), nil
	})
	return namedFailure(call.name, list.finish()), err
}

// list builds the result of an array_agg or, if that is text, of a string_agg, at the end of a vector.
type list struct {
	out     *column.Vector
	start   int
	size    int
	isBegun bool
}

var errListTooLong = fmt.Errorf("the result would be longer than the limit of %d MiB", expr.MaxWorkBytes>>20)

func newList(out *column.Vector) list {
	if out.Type.IsArray {
		return list{out: out, start: out.Elems.Len(), size: out.Size()}
	}
	return list{out: out, start: len(out.Data), size: out.Size()}
}

// add takes a row, whose value and any separator are at these positions.
func (l *list) add(cols []*column.Vector, arguments []int, row int) {
	switch value := cols[arguments[0]]; {
	case l.out.Type.IsArray:
		l.out.Elems.Append(value, row)
	case value.IsNull(row):
		return
	default:
		if separator := cols[arguments[1]]; l.isBegun && !separator.IsNull(row) {
			l.out.Data = append(l.out.Data, separator.Text(row)...)
		}
		l.out.Data = append(l.out.Data, value.Text(row)...)
	}
	l.isBegun = true
}

func (l *list) isTooLong() bool { return l.out.Size()-l.size > expr.MaxWorkBytes }

func (l *list) finish() error {
	switch {
	case l.isTooLong():
		return errListTooLong
	case !l.isBegun:
		l.out.AppendNull()
	case l.out.Type.IsArray:
		l.out.AppendSpan(l.start, l.out.Elems.Len())
	default:
		l.out.AppendSpan(l.start, len(l.out.Data))
	}
	return nil
}

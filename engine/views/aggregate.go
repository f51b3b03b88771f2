package views

import (
	"encoding/binary"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Aggregate groups rows that can be withdrawn. It gives the key's fields, and then a field for each call.
//
// A group has a head, with the ledgers of its counts and sums, and a tree for each of the Bags:
//
//	head = rows, sized key, a ledger for each call that has one, 0 if a call fails or else 1 and the results
type Aggregate struct {
	input
	Key   []int
	Calls []aggregateCall
	Bags  []bag
	// Grows says that it is a distinct of rows that only grow, and so has no weights to give.
	Grows bool
	Table *plan.State
}

// Reads implements plan.Op.
func (op *Aggregate) Reads(r *plan.Reads) {
	op.read(r, op.Key)
	for _, call := range op.Calls {
		op.read(r, []int{call.filter, call.value})
	}
	for _, b := range op.Bags {
		op.read(r, []int{b.filter, b.value}, fieldsOf(b.order), b.fields)
	}
}

// NewOperator implements exec.Op.
func (op *Aggregate) NewOperator(c *exec.Context) exec.Operator {
	s := &aggregateOperator{
		Context: c, op: op, trees: &trees{blobs: newBlobs(c, op.Table)}, out: newEmitter(c, !op.Grows), keys: exec.NewKeyEncoder(op.Key),
		changes: make([][]agg.Ledger, len(op.Calls)), ledgers: make([]agg.Ledger, len(op.Calls)),
		results: column.NewTable(c.Node.Schema[len(op.Key):][:len(op.Calls)]),
	}
	for _, b := range op.Bags {
		s.members = append(s.members, column.NewTable(column.Pick(c.InputSchema(), b.fields)))
	}
	return s
}

type aggregateOperator struct {
	*exec.Context
	op    *Aggregate
	trees *trees
	out   *emitter
	keys  exec.KeyEncoder

	// The changes so far are by group: its key, how that is spelled, its rows, and for each call what its ledger gains.
	groups    column.KeySet
	spellings column.Vector
	rows      []int64
	changes   [][]agg.Ledger
	edits     edits

	// These are for the group that is being brought up to date. members has a table for the entries of each bag.
	ledgers []agg.Ledger
	members []*column.Table
	results *column.Table

	ids                            []int32
	name, head, row, oldRow, value []byte
}

func (s *aggregateOperator) Receive(_ int, rows column.Rows) error {
	s.ids = s.groups.AddAll(s.ids[:0], s.keys.Encode(rows))
	weights := weightsOf(rows, s.op.IsWeighted)
	for i, row := range rows.Sel {
		if int(s.ids[i]) == len(s.rows) {
			s.row = appendRow(s.row[:0], rows.Cols, s.op.Key, row)
			s.openGroup(s.row)
		}
		s.rows[s.ids[i]] += weights.of(row)
	}
	for index, call := range s.op.Calls {
		if call.ledger == nil || call.bag != absent {
			continue
		}
		var values *column.Vector
		if call.value != absent {
			values = rows.Cols[call.value]
		}
		for i, row := range rows.Sel {
			if call.takes(rows.Cols, row) {
				call.ledger.Add(&s.changes[index][s.ids[i]], values, int(row), weights.of(row))
			}
		}
	}
	for index := range s.op.Bags {
		s.addToBag(index, rows, weights)
	}
	const ledgerBytes = 200
	if s.edits.isFull() || s.groups.Size()+s.spellings.Size()+len(s.rows)*len(s.op.Calls)*ledgerBytes >= 2*mostGatheredBytes {
		return s.flush()
	}
	return nil
}

func (s *aggregateOperator) openGroup(spelling []byte) {
	s.spellings.AppendText(spelling)
	s.rows = append(s.rows, 0)
	for index, call := range s.op.Calls {
		if call.ledger != nil && call.bag == absent {
			// A ledger from an earlier batch is used again, with its memory.
			s.changes[index] = slices.Grow(s.changes[index], 1)[:len(s.rows)]
			s.changes[index][len(s.rows)-1].Reset()
		}
	}
}

func (s *aggregateOperator) addToBag(index int, rows column.Rows, weights weights) {
	b := &s.op.Bags[index]
	for i, row := range rows.Sel {
		switch tree := int(s.ids[i])*len(s.op.Bags) + index; {
		case !b.takes(rows.Cols, row):
		case b.isDistinct:
			s.value = appendRow(s.value[:0], rows.Cols, b.fields, row)
			s.edits.add(appendSortKey(s.edits.begin(tree), rows.Cols, b.order, row), s.value, weights.of(row))
		default:
			s.edits.addRow(tree, rows.Cols, b.order, b.fields, row, weights.of(row))
		}
	}
}

func (s *aggregateOperator) Finish() error {
	if len(s.op.Key) == 0 && len(s.rows) == 0 && s.Progress(plan.Seeded) == 0 {
		s.groups.Add(nil)
		s.openGroup(nil)
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.erase()
}

// nameOf returns the key of a group's head, for part 0, or the name of the tree of the bag with one less.
func (s *aggregateOperator) nameOf(group, part int) []byte {
	s.name = appendNumber(append(s.name[:0], s.groups.Key(int32(group))...), part)
	return s.name
}

func (s *aggregateOperator) flush() error {
	s.edits.sort()
	err := s.trees.inPieces(len(s.rows), func(group int) {
		s.trees.want(s.nameOf(group, 0))
		for index := range s.op.Bags {
			s.trees.wantRoot(s.nameOf(group, index+1))
		}
	}, s.updateGroup)
	if err != nil {
		return err
	}
	s.groups.Reset()
	s.spellings.Reset()
	s.edits.reset()
	s.rows = s.rows[:0]
	for index := range s.changes {
		s.changes[index] = s.changes[index][:0]
	}
	return s.out.flush()
}

// storedGroup is a head without its ledgers.
type storedGroup struct {
	rows     int64
	spelling []byte
	output   groupRow
}

// readGroup reads a head, and loads its ledgers. A group keeps the spelling of its key for as long as it has rows.
func (s *aggregateOperator) readGroup(group int) (storedGroup, error) {
	data, err := s.trees.get(s.Ctx(), s.nameOf(group, 0))
	if data == nil {
		for index := range s.ledgers {
			s.ledgers[index].Reset()
		}
		return storedGroup{spelling: s.spellings.Text(group)}, err
	}
	r := reader(data)
	stored := storedGroup{rows: r.signed(), spelling: r.sized()}
	for index, call := range s.op.Calls {
		if call.ledger != nil {
			r = call.ledger.Load(&s.ledgers[index], r)
		}
	}
	s.oldRow = append(append(slices.Grow(s.oldRow[:0], 1), stored.spelling...), r[1:]...)
	stored.output = groupRow{s.oldRow, r[0] == 0}
	return stored, nil
}

func (s *aggregateOperator) updateGroup(group int) error {
	stored, err := s.readGroup(group)
	if err != nil || s.op.Grows && stored.rows > 0 {
		return err
	}
	if err := s.updateBags(group); err != nil {
		return err
	}
	rows, after := stored.rows+s.rows[group], groupRow{}
	var failure expr.Failure
	switch {
	case rows < 0:
		return broken(s.Context)
	case rows == 0 && len(s.op.Key) > 0:
		s.head = s.head[:0]
	default:
		if failure.Err, err = s.computeGroup(group, rows, stored.spelling); err != nil {
			return err
		}
		after = groupRow{s.row, failure.Err != nil}
	}
	if err := s.trees.put(s.nameOf(group, 0), s.head); err != nil {
		return err
	}
	if stored.output.fails != after.fails {
		key := column.NewTable(s.Node.Schema[:len(s.op.Key)])
		readRow(stored.spelling, key.Cols)
		if err := countFailingGroup(s.Context, stored.output, after, s.Node.Schema[:len(s.op.Key)], key.Cols, failure); err != nil {
			return err
		}
	}
	return s.out.replace(stored.output, after)
}

// computeGroup sets head and row, and returns why a call fails if one does.
func (s *aggregateOperator) computeGroup(group int, rows int64, spelling []byte) (failure, err error) {
	s.head = appendSized(binary.AppendVarint(s.head[:0], rows), spelling)
	s.results.Reset()
	for index := range s.op.Calls {
		call := &s.op.Calls[index]
		if call.ledger != nil {
			if call.bag == absent {
				call.ledger.Merge(&s.ledgers[index], &s.changes[index][group])
			}
			s.head = call.ledger.Save(s.head, &s.ledgers[index])
		}
		if failure == nil {
			if failure, err = s.appendResult(group, index); err != nil {
				return nil, err
			}
		}
	}
	s.row = append(slices.Grow(s.row[:0], 1), spelling...)
	if failure != nil {
		s.head = append(s.head, 0)
		return failure, nil
	}
	for _, result := range s.results.Cols {
		s.row = appendValue(s.row, result, 0)
	}
	s.head = append(append(s.head, 1), s.row[len(spelling):]...)
	return nil, nil
}

// updateBags also tells the ledgers of calls with distinct which values have come and gone.
func (s *aggregateOperator) updateBags(group int) error {
	for index, b := range s.op.Bags {
		combine := addCounts
		if b.isDistinct {
			combine = func(old, edit entry) entry {
				combined := addCounts(old, edit)
				if old.count == 0 || combined.count == 0 {
					s.countDistinct(index, combined.value, min(combined.count, 1)-min(old.count, 1))
				}
				return combined
			}
		}
		if err := s.trees.update(s.nameOf(group, index+1), s.edits.take(group*len(s.op.Bags)+index), combine); err != nil {
			return err
		}
	}
	return nil
}

func (s *aggregateOperator) countDistinct(bag int, value []byte, copies int64) {
	member := s.members[bag]
	member.Reset()
	readRow(value, member.Cols)
	for index, call := range s.op.Calls {
		if call.bag == bag && call.ledger != nil {
			call.ledger.Add(&s.ledgers[index], member.Cols[0], 0, copies)
		}
	}
}

package views

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// Window computes window functions that share a partition and an order. It gives the payload, then a field for each call.
//
// Beside each row it stores the results that it has emitted, and the carry: what the functions know of all the rows up to
// there, such as a running sum. A change is repaired from a little before it, for the functions that look ahead, to where
// no function looks back to it and the carry is as it was. So an append, or a correction under lag, reads a few rows.
//
//	value = the sort key's length, the number of results, sized results for each copy, carry
//
// The results of a copy on which a call fails are empty.
type Window struct {
	Sorted
	Calls []windowCall
	// A row's results depend on so many rows Behind it, other than through the carry, and on so many Ahead of it. If
	// NeedsPeers, they also depend on all its peers.
	Behind, Ahead int
	NeedsPeers    bool
}

// NewOperator implements exec.Op.
func (op *Window) NewOperator(c *exec.Context) exec.Operator {
	s := &windowOperator{partitions: newPartitions(c, &op.Sorted), op: op, results: column.NewTable(c.Node.Schema[len(op.Payload):][:len(op.Calls)])}
	s.apply, s.segment.rows = s.update, column.NewTable(c.Node.Schema[:len(op.Payload)])
	for i := range op.Calls {
		s.functions = append(s.functions, op.Calls[i].newFunction(&s.segment))
	}
	return s
}

type windowOperator struct {
	partitions
	op        *Window
	functions []windowFunction
	segment   segment
	results   *column.Table
	// removed has the entries that an update has removed, and repaired those that get new values.
	removed, repaired []entry
	encoded           []byte
}

// segment is a run of a partition's entries, with a row for each copy.
type segment struct {
	entries []entry
	rows    *column.Table
	// startsPeers is by row.
	startsPeers []bool
}

func (g *segment) add(e entry) {
	sortKey, row, _ := e.parts()
	for copies := range e.count {
		g.startsPeers = append(g.startsPeers, copies == 0 && !g.endsWithPeerOf(sortKey))
		readRow(row, g.rows.Cols)
		g.rows.Len++
	}
	g.entries = append(g.entries, e)
}

func (g *segment) endsWithPeerOf(sortKey []byte) bool {
	return len(g.entries) > 0 && isPeer(g.entries[len(g.entries)-1], sortKey)
}

func isPeer(e entry, sortKey []byte) bool {
	own, _, _ := e.parts()
	return bytes.Equal(own, sortKey)
}

// stored returns the results of each copy of an entry, and its carry. A new entry has neither.
func (e entry) stored() (results [][]byte, carry []byte) {
	_, _, r := e.parts()
	if len(r) > 0 {
		for range r.number() {
			results = append(results, r.sized())
		}
	}
	return results, r
}

func (s *windowOperator) update(name []byte, edits []entry) error {
	s.removed = s.removed[:0]
	err := s.trees.update(name, edits, func(old, edit entry) entry {
		combined := addCounts(old, edit)
		if combined.count == 0 {
			s.removed = append(s.removed, old)
		}
		return combined
	})
	for i := 0; i < len(s.removed) && err == nil; i++ {
		results, _ := s.removed[i].stored()
		err = s.emitDifference(s.removed[i], results, nil, nil)
	}
	for r := (repair{dirty: edits}); err == nil && (len(r.dirty) > 0 || r.resume != nil); {
		err = s.repairSegment(name, &r)
	}
	return err
}

// repair is how far the repair of one partition has come.
type repair struct {
	// dirty has the edits that it has not come to yet.
	dirty []entry
	// resume, unless nil, is where it must go on, since the last segment ended with a change. slack is then how many
	// more rows to take than would be enough if the changes ended there.
	resume []byte
	slack  int
}

// segmentRows bounds the rows that are repaired at once, unless a frame or a group of peers is larger.
const segmentRows = 4096

func (s *windowOperator) repairSegment(name []byte, r *repair) error {
	from, first, err := s.loadBehind(name, r)
	if err != nil {
		return err
	}
	zone := zone{op: s.op, repair: r, segment: &s.segment, end: -1, isPastChange: r.resume != nil}
	err = s.trees.forward(s.Ctx(), name, from, func(e entry) (bool, error) {
		if !zone.takes(e) {
			return false, nil
		}
		s.segment.add(e)
		const rowOverhead = 100
		return true, s.Hold(s.segment.rows.Size() + rowOverhead*s.segment.rows.Len)
	})
	if err != nil {
		return err
	}
	reachesEnd := zone.end < 0
	if reachesEnd {
		zone.end = len(s.segment.entries)
	}
	carryChanged, err := s.recompute(first, zone.end)
	switch {
	case err != nil:
		return err
	case reachesEnd:
		*r = repair{}
	case carryChanged || zone.quietRows <= s.op.Behind+1:
		r.resume, r.slack = column.NextKey(s.segment.entries[zone.end-1].key), min(4*r.slack+8, segmentRows)
	default:
		r.resume, r.slack = nil, 0
	}
	return s.trees.update(name, s.repaired, func(_, edit entry) entry { return edit })
}

// loadBehind starts a segment with the rows that the repaired ones look back to. It returns the key at which those
// begin, and how many entries come before them.
func (s *windowOperator) loadBehind(name []byte, r *repair) (from []byte, entries int, err error) {
	from, ahead := r.resume, 0
	var sortKey []byte
	if from == nil {
		from, ahead = r.dirty[0].key, s.op.Ahead
		sortKey, _, _ = r.dirty[0].parts()
	}
	behind, context := max(s.op.Behind, 1), s.repaired[:0]
	err = s.trees.backward(s.Ctx(), name, append([]byte{}, from...), func(e entry) (bool, error) {
		if len(context) == 0 && (ahead > 0 || s.op.NeedsPeers && r.resume == nil && isPeer(e, sortKey)) {
			from, ahead = e.key, ahead-int(e.count)
			sortKey, _, _ = e.parts()
			return true, nil
		}
		context, behind = append(context, e), behind-int(e.count)
		return behind > 0, nil
	})
	s.segment.rows.Reset()
	s.segment.entries, s.segment.startsPeers = s.segment.entries[:0], s.segment.startsPeers[:0]
	for _, e := range slices.Backward(context) {
		s.segment.add(e)
	}
	s.repaired = context[:0]
	return from, len(context), err
}

// zone decides which of the entries that a scan comes to are repaired, and which are only looked ahead to.
type zone struct {
	*repair
	op      *Window
	segment *segment
	// end is the position in the segment of the first entry that is not repaired, or -1 while that is not known.
	end int
	// rows counts the repaired rows, quietRows those of them since the last edit, and rowsAhead those after them.
	rows, quietRows, rowsAhead int
	isPastChange               bool
}

// takes reports whether the segment needs the next entry.
func (z *zone) takes(e entry) bool {
	sortKey, _, _ := e.parts()
	isNextToEdit := len(z.dirty) > 0 && bytes.Compare(z.dirty[0].key, e.key) <= 0
	isLongEnough := z.quietRows > z.op.Behind+1+z.slack && !isNextToEdit || z.rows >= segmentRows+z.op.Behind+z.op.Ahead
	if z.end < 0 && z.isPastChange && isLongEnough && (!z.op.NeedsPeers || !z.segment.endsWithPeerOf(sortKey)) {
		z.end = len(z.segment.entries)
	}
	if z.end >= 0 {
		z.rowsAhead += int(e.count)
		return z.rowsAhead-int(e.count) < z.op.Ahead
	}
	z.rows += int(e.count)
	if z.isPastChange {
		z.quietRows += int(e.count)
	}
	for ; len(z.dirty) > 0 && bytes.Compare(z.dirty[0].key, e.key) <= 0; z.dirty = z.dirty[1:] {
		z.quietRows, z.isPastChange = 0, true
	}
	return true
}

// recompute goes through some of the segment's entries, emits what has changed, and lists those that need new values.
// It reports whether the carry of the last has changed.
func (s *windowOperator) recompute(first, end int) (carryChanged bool, err error) {
	row := 0
	var carry []byte
	for _, e := range s.segment.entries[:first] {
		row += int(e.count)
	}
	if first > 0 {
		_, carry = s.segment.entries[first-1].stored()
	}
	for _, f := range s.functions {
		carry = f.begin(row, first > 0, carry)
	}
	for _, e := range s.segment.entries[first:end] {
		sortKey, _, _ := e.parts()
		value := appendNumber(appendNumber(nil, len(sortKey)), int(e.count))
		var cause error
		for range e.count {
			if failure := s.computeRow(row); failure != nil {
				cause, s.encoded = failure, s.encoded[:0]
			}
			value = appendSized(value, s.encoded)
			row++
		}
		for _, f := range s.functions {
			value = f.appendCarry(value)
		}
		carryChanged = false
		if bytes.Equal(value, e.value) {
			continue
		}
		updated := entry{e.key, value, e.count}
		before, oldCarry := e.stored()
		after, newCarry := updated.stored()
		s.repaired, carryChanged = append(s.repaired, updated), !bytes.Equal(oldCarry, newCarry)
		if err := s.emitDifference(e, before, after, cause); err != nil {
			return false, err
		}
	}
	return carryChanged, nil
}

// computeRow sets encoded to a row's results. Every function sees every row, even if one before it fails.
func (s *windowOperator) computeRow(row int) (failure error) {
	s.results.Reset()
	s.encoded = s.encoded[:0]
	for i, f := range s.functions {
		if err := f.compute(row, s.results.Cols[i]); err != nil {
			failure = namedFailure(s.op.Calls[i].name, err)
		} else {
			s.encoded = appendValue(s.encoded, s.results.Cols[i], 0)
		}
	}
	return failure
}

// emitDifference emits the results of an entry's copies where they have changed. The cause is why any of the new ones fail.
func (s *windowOperator) emitDifference(e entry, before, after [][]byte, cause error) error {
	_, row, _ := e.parts()
	failing := int64(0)
	for i := range max(len(before), len(after)) {
		if i < len(before) && i < len(after) && bytes.Equal(before[i], after[i]) {
			continue
		}
		for side, results := range [2][][]byte{before, after} {
			switch weight := int64(2*side - 1); {
			case i >= len(results):
			case len(results[i]) == 0:
				failing += weight
			default:
				if err := s.out.emit(weight, row, results[i]); err != nil {
					return err
				}
			}
		}
	}
	if failing == 0 {
		return nil
	}
	schema := s.Node.Schema[:len(s.op.Payload)]
	failed := column.NewTable(schema)
	readRow(row, failed.Cols)
	return s.FailRow(exec.CodeAggregate, schema, failed.Cols, expr.Failure{Err: cause}, failing)
}

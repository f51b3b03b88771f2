package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// Join matches the rows of two inputs by key, as sql.Join says. It gives the left side's payload, then the right side's
// or the mark.
//
// It takes each vector of changes in turn: it matches them with all that the other side has at that moment, and then
// stores them. Whether a row has a match is whether the other side's bucket has rows, so when that changes, all the rows
// that were alone, or now are, are emitted again.
type Join struct {
	input
	Kind  sql.JoinKind
	Sides [2]JoinSide
	// NullsMatch is by field of the key.
	NullsMatch []bool
	Table      *plan.State
}

// JoinSide is one input of a Join.
type JoinSide struct {
	input
	Key, Payload []int
}

const (
	leftSide  = 0
	rightSide = 1
)

// Reads implements plan.Op.
func (op *Join) Reads(r *plan.Reads) {
	side := op.Sides[r.Input]
	side.read(r, side.Key, side.Payload)
}

// showsAlone reports whether the result has a side's row by itself, given whether that has a match.
func (op *Join) showsAlone(side int, isMatched bool) bool {
	switch {
	case op.Kind == sql.Inner, side == rightSide && op.Kind != sql.Full:
		return false
	case op.Kind == sql.Mark:
		return true
	default:
		return isMatched == (op.Kind == sql.Semi)
	}
}

// NewOperator implements exec.Op.
func (op *Join) NewOperator(c *exec.Context) exec.Operator {
	s := &joinOperator{Context: c, op: op, buckets: buckets{blobs: newBlobs(c, op.Table), net: newNetChanges(c)}, out: newEmitter(c, op.IsWeighted)}
	for side, described := range op.Sides {
		s.keys[side] = exec.NewKeyEncoder(described.Key)
		s.nulls[side] = slices.Repeat([]byte{nullValue}, len(described.Payload))
	}
	return s
}

type joinOperator struct {
	*exec.Context
	op      *Join
	buckets buckets
	out     *emitter
	keys    [2]exec.KeyEncoder
	// nulls has each side's payload for a row that has no match there.
	nulls [2][]byte

	// The rest describes the present vector: its side, each row's payload and weight, and the rows of each key.
	side     int
	payloads column.Vector
	weights  []int64
	groups   column.KeySet
	members  column.Chains
	keyed    column.Selection
	ids      []int32
	row      []byte
	pairs    int
}

func (s *joinOperator) Receive(side int, rows column.Rows) error {
	if err := s.group(side, rows); err != nil {
		return err
	}
	b := &s.buckets
	err := b.inPieces(s.groups.Len(), func(group int) { b.want(b.headKey(s.groups.Key(int32(group)))) }, func(group int) error {
		if group%runsFetchedFor == 0 {
			if err := s.prefetchRuns(group); err != nil {
				return err
			}
		}
		return s.joinKey(int32(group))
	})
	if err != nil {
		return err
	}
	return s.countPairs(0)
}

// group sorts a vector's rows by key. It emits those at once that can match nothing, since a field of their key is null.
func (s *joinOperator) group(side int, rows column.Rows) error {
	described, weights := &s.op.Sides[side], weightsOf(rows, s.op.Sides[side].IsWeighted)
	s.payloads.Reset()
	s.side, s.keyed, s.weights = side, s.keyed[:0], s.weights[:0]
	for _, row := range rows.Sel {
		s.row = appendRow(s.row[:0], rows.Cols, described.Payload, row)
		if s.canMatch(rows.Cols, described.Key, int(row)) {
			s.payloads.AppendText(s.row)
			s.keyed, s.weights = append(s.keyed, row), append(s.weights, weights.of(row))
		} else if err := s.emitAlone(side, s.row, false, weights.of(row)); err != nil {
			return err
		}
	}
	rows.Sel = s.keyed
	s.groups.Reset()
	s.members.Reset()
	s.ids = s.groups.AddAll(s.ids[:0], s.keys[side].Encode(rows))
	s.members.Grow(s.groups.Len())
	for _, group := range s.ids {
		s.members.Add(group)
	}
	return nil
}

func (s *joinOperator) canMatch(cols []*column.Vector, key []int, row int) bool {
	for i, field := range key {
		if cols[field].IsNull(row) && !s.op.NullsMatch[i] {
			return false
		}
	}
	return true
}

// runsFetchedFor is how many keys have the first of their runs read in one round trip.
const runsFetchedFor = 128

func (s *joinOperator) prefetchRuns(first int) error {
	b, other := &s.buckets, 1-s.side
	if b.cache.Complete || !s.op.Kind.GivesPairs() {
		return nil
	}
	for group := first; group < min(first+runsFetchedFor, s.groups.Len()); group++ {
		key := s.groups.Key(int32(group))
		h, err := b.readHead(key)
		if err != nil {
			return err
		}
		b.wantRuns(key, other, &h[other], 0, emitBytes/runsFetchedFor)
	}
	return b.prefetch(s.Ctx())
}

func (s *joinOperator) joinKey(group int32) error {
	key, side := s.groups.Key(group), s.side
	h, err := s.buckets.readHead(key)
	if err != nil {
		return err
	}
	own, other := &h[side], &h[1-side]
	hadRows := own.rows > 0
	for member := range s.members.Of(group) {
		row, weight := s.payloads.Text(int(member)), s.weights[member]
		s.buckets.add(key, side, own, row, weight)
		if err := s.emitAlone(side, row, other.rows > 0, weight); err != nil {
			return err
		}
	}
	if own.rows < 0 {
		return broken(s.Context)
	}
	if own.withdrawals > 0 && (own.rows == 0 || own.withdrawals > own.changes/3) {
		if err := s.buckets.compact(key, side, own); err != nil {
			return err
		}
	}
	if err := s.probe(group, other, hadRows, own.rows > 0); err != nil {
		return err
	}
	return s.buckets.writeHead(key, &h)
}

// probe goes through the other side's rows of a key, if the vector changes what the result has of them.
func (s *joinOperator) probe(group int32, other *bucket, hadRows, hasRows bool) error {
	key, side := s.groups.Key(group), 1-s.side
	flips := hadRows != hasRows && (s.op.showsAlone(side, hadRows) || s.op.showsAlone(side, hasRows))
	// Only an erasure withdraws rows from a join that has no weights to give.
	if other.rows == 0 || !flips && !s.op.Kind.GivesPairs() || !s.op.IsWeighted && s.weights[0] < 0 {
		return nil
	}
	if other.withdrawals > 0 {
		if err := s.buckets.compact(key, side, other); err != nil {
			return err
		}
	}
	return s.buckets.scan(key, side, other, false, func(match []byte, copies int64) error {
		if flips {
			if err := s.emitAlone(side, match, hadRows, -copies); err != nil {
				return err
			}
			if err := s.emitAlone(side, match, hasRows, copies); err != nil {
				return err
			}
		}
		if !s.op.Kind.GivesPairs() {
			return nil
		}
		return s.emitPairs(group, match, copies)
	})
}

func (s *joinOperator) emitPairs(group int32, match []byte, copies int64) error {
	for member := range s.members.Of(group) {
		var pair [2][]byte
		pair[s.side], pair[1-s.side] = s.payloads.Text(int(member)), match
		weight := s.weights[member] * copies
		if weight/copies != s.weights[member] {
			return s.Fail("the join has more rows than can be counted")
		}
		s.pairs++
		if !s.op.IsWeighted {
			s.pairs += int(weight - 1)
		}
		if err := s.countPairs(s.VectorSize()); err != nil {
			return err
		}
		if err := s.out.emit(weight, pair[leftSide], pair[rightSide]); err != nil {
			return err
		}
	}
	return nil
}

// countPairs reports the pairs that have been made to the limit on fan-out, once they are more than so many.
func (s *joinOperator) countPairs(above int) error {
	if s.pairs <= above {
		return nil
	}
	pairs := s.pairs
	s.pairs = 0
	return s.CountFanOut(pairs)
}

func (s *joinOperator) emitAlone(side int, row []byte, isMatched bool, weight int64) error {
	switch {
	case !s.op.showsAlone(side, isMatched):
		return nil
	case s.op.Kind == sql.Mark:
		return s.out.emit(weight, row, marks[isMatched])
	case side == leftSide:
		return s.out.emit(weight, row, s.nulls[rightSide])
	default:
		return s.out.emit(weight, s.nulls[leftSide], row)
	}
}

var marks = map[bool][]byte{false: appendInt(nil, 0), true: appendInt(nil, 1)}

func (s *joinOperator) Finish() error {
	if err := s.erase(); err != nil {
		return err
	}
	return s.out.flush()
}

package views

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Mirror makes changes of the rows that a step has written to its state, or removed from it. A step does not say what it
// replaces, so the Mirror keeps a copy of the fields that its view reads. It also withdraws the rows that expire.
//
// A row's blob has its expiry, or 0, and its payload. With a TTL, a tree has each row's expiry and then its blob's key.
type Mirror struct {
	input
	Key, Payload []int
	// If TTL is not 0, the input's last field is the row's expiry.
	TTL   time.Duration
	Table *plan.State
}

// Reads implements plan.Op.
func (op *Mirror) Reads(r *plan.Reads) {
	op.read(r, op.Key, op.Payload)
	if op.TTL > 0 {
		r.Fields(op.Width - 1)
	}
}

// The key of a row's blob starts with mirroredRow.
const mirroredRow = 0

var expiryTree = []byte{1}

// NewOperator implements exec.Op.
func (op *Mirror) NewOperator(c *exec.Context) exec.Operator {
	s := &mirrorOperator{Context: c, op: op, trees: &trees{blobs: newBlobs(c, op.Table)}, out: newEmitter(c, true), keys: exec.NewKeyEncoder(op.Key)}
	if op.TTL > 0 {
		s.alarm = newAlarm(c, func(ctx context.Context) (int64, error) {
			first, err := s.trees.first(ctx, expiryTree, nil)
			if first.count == 0 {
				return exec.Never, err
			}
			return column.FirstTime(first.key), nil
		})
	}
	return s
}

type mirrorOperator struct {
	*exec.Context
	op    *Mirror
	trees *trees
	out   *emitter
	keys  exec.KeyEncoder
	// alarm is nil if rows do not expire.
	alarm           *alarm
	expiries        edits
	name, row, data []byte
}

func (s *mirrorOperator) Receive(_ int, rows column.Rows) error {
	keys, weights := s.keys.Encode(rows), weightsOf(rows, true)
	nameOf := func(i int) []byte {
		s.name = append(append(s.name[:0], mirroredRow), keys.Text(i)...)
		return s.name
	}
	err := s.trees.inPieces(len(rows.Sel), func(i int) { s.trees.want(nameOf(i)) }, func(i int) error {
		row, expiry := rows.Sel[i], int64(0)
		if weights[row] < 0 {
			return s.replace(nameOf(i), nil, 0)
		}
		if s.op.TTL > 0 {
			expiry = rows.Cols[s.op.Width-1].Ints[row]
		}
		s.row = appendRow(slices.Grow(s.row[:0], 1), rows.Cols, s.op.Payload, row)
		return s.replace(nameOf(i), s.row, expiry)
	})
	if err != nil || !s.expiries.isFull() {
		return err
	}
	return s.applyExpiries()
}

// stored returns a nil row if there is none.
func (s *mirrorOperator) stored(name []byte) (row []byte, expiry int64, err error) {
	data, err := s.trees.get(s.Ctx(), name)
	if r := reader(data); data != nil {
		expiry = r.signed()
		return r, expiry, nil
	}
	return nil, 0, err
}

// replace gives a key another row, or none if that is nil.
func (s *mirrorOperator) replace(name, row []byte, expiry int64) error {
	old, oldExpiry, err := s.stored(name)
	if err != nil {
		return err
	}
	if old != nil {
		s.noteExpiry(name, oldExpiry, -1)
	}
	s.data = s.data[:0]
	if row != nil {
		s.noteExpiry(name, expiry, 1)
		s.data = append(binary.AppendVarint(s.data, expiry), row...)
	}
	if err := s.trees.put(name, s.data); err != nil {
		return err
	}
	return s.out.replace(groupRow{row: old}, groupRow{row: row})
}

func (s *mirrorOperator) noteExpiry(name []byte, expiry, count int64) {
	if s.op.TTL > 0 {
		s.expiries.add(append(column.AppendTime(s.expiries.begin(0), expiry), name...), nil, count)
	}
}

func (s *mirrorOperator) applyExpiries() error {
	defer s.expiries.reset()
	s.expiries.sort()
	return s.trees.update(expiryTree, s.expiries.take(0), addCounts)
}

func (s *mirrorOperator) Finish() error {
	if s.op.TTL > 0 {
		s.alarm.isStale = true
		if err := s.expire(); err != nil {
			return err
		}
		if err := s.erase(); err != nil {
			return err
		}
	}
	return s.out.flush()
}

func (s *mirrorOperator) expire() error {
	now := s.Batch().Time()
	if err := s.applyExpiries(); err != nil {
		return err
	}
	if s.Batch().SetBackTo != nil {
		if err := s.bringForward(now + s.op.TTL.Microseconds()); err != nil {
			return err
		}
	}
	return s.trees.removeBefore(expiryTree, column.AppendTime(nil, now+1), func(expired []entry) error {
		defer s.expiries.reset() // Those entries are gone already.
		return s.trees.inPieces(len(expired), func(i int) { s.trees.want(expired[i].key[column.TimeBytes:]) }, func(i int) error {
			return s.replace(expired[i].key[column.TimeBytes:], nil, 0)
		})
	})
}

// bringForward has every row expire by this time, as the state's own rows do once the clock has been set back.
func (s *mirrorOperator) bringForward(latest int64) error {
	for {
		var late []entry
		err := s.trees.forward(s.Ctx(), expiryTree, column.AppendTime(nil, latest+1), func(e entry) (bool, error) {
			late = append(late, e)
			return len(late) < exec.DefaultVectorSize, nil
		})
		if err != nil || len(late) == 0 {
			return err
		}
		err = s.trees.inPieces(len(late), func(i int) { s.trees.want(late[i].key[column.TimeBytes:]) }, func(i int) error {
			name := late[i].key[column.TimeBytes:]
			row, _, err := s.stored(name)
			if err != nil {
				return err
			}
			return s.replace(name, row, latest)
		})
		if err != nil {
			return err
		}
		if err := s.applyExpiries(); err != nil {
			return err
		}
	}
}

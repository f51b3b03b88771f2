package steps

import (
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// seenKeys is one partition's access to what a dedupe step remembers. Tuples are partitioned by their whole keys, and rows
// by their stems, so it locks the cache that has a row.
type seenKeys struct {
	c     *exec.Context
	state *exec.State
	// stems has the fields of the present keys, with the last cut down to a stem in cut. tails has what was cut off.
	stems   exec.KeyEncoder
	fields  []*column.Vector
	cut     *column.Vector
	tails   []byte
	list    tailList
	isFresh []bool
}

func newSeenKeys(c *exec.Context, state *exec.State) *seenKeys {
	count := state.Definition.KeyCount
	return &seenKeys{c: c, state: state, stems: exec.NewKeyEncoder(exec.Positions(count)), cut: column.NewVector(state.Definition.Columns[count-1].Type)}
}

// add remembers the selected keys until the times that expiry gives. It says at the row of each whether it was new.
func (s *seenKeys) add(keys column.Rows, expiry func(row int32) int64) (isFresh []bool, err error) {
	last := s.state.Definition.KeyCount - 1
	s.fields = append(s.fields[:0], keys.Cols[:last+1]...)
	s.fields[last], s.tails = cutTails(s.cut, s.fields[last], keys, s.tails)
	s.isFresh = slices.Grow(s.isFresh[:0], keys.Len)[:keys.Len]
	keys.Cols = s.fields
	return s.isFresh, s.forEachCache(keys, func(cache *exec.KeyedState, stems column.Rows) error {
		slots, err := cache.Find(s.c.Ctx(), s.stems.Encode(stems))
		for start, end := 0, 1; end <= len(slots); end++ {
			if end == len(slots) || slots[end] != slots[start] {
				s.addToRow(cache, slots[start], stems.Sel[start:end], expiry)
				start = end
			}
		}
		return err
	})
}

// forEachCache calls use with each cache, locked, and those of the rows whose leading fields are the key of one of its rows.
func (s *seenKeys) forEachCache(rows column.Rows, use func(*exec.KeyedState, column.Rows) error) error {
	shares := []column.Selection{rows.Sel}
	if len(s.state.Partitions) > 1 {
		shares = s.stems.ByPartition(rows, len(s.state.Partitions))
	}
	useLocked := func(cache *exec.KeyedState) error {
		cache.Shared.Lock()
		defer cache.Shared.Unlock()
		if err := use(cache, rows); err != nil {
			return err
		}
		cache.Rows.Cols[s.state.Definition.KeyCount].Compact()
		return cache.MakeRoom(s.c.Ctx())
	}
	for i := range shares {
		at := (s.c.Partition.Index + i) % len(shares) // Partitions start at different caches, and so seldom wait.
		if rows.Sel = shares[at]; len(rows.Sel) == 0 {
			continue
		}
		if err := useLocked(s.state.Partitions[at]); err != nil {
			return err
		}
	}
	return nil
}

// addToRow adds the tails at these rows to the list in a slot.
func (s *seenKeys) addToRow(cache *exec.KeyedState, slot int32, rows column.Selection, expiry func(row int32) int64) {
	batch, listAt, changed := s.c.Batch(), len(s.fields), false
	lists, swept := cache.Rows.Cols[listAt], cache.Rows.Cols[listAt+1]
	s.list = s.list.emptied()
	if cache.Slots[slot].Exists && !lists.IsNull(int(slot)) {
		sweptThrough := int64(math.MinInt64)
		if !swept.IsNull(int(slot)) {
			sweptThrough = swept.Ints[slot]
		}
		s.list = append(s.list[:0], lists.Text(int(slot))...).setBack(sweptThrough, cache.Expiry(slot))
	}
	for _, row := range rows {
		s.list, s.isFresh[row] = s.list.with(s.tails[row], expiry(row), batch.Now)
		changed = changed || s.isFresh[row]
	}
	if !changed {
		return
	}
	if !cache.Slots[slot].Exists {
		cache.SetRow(slot, s.fields, int(rows[0]))
	}
	cache.SetBytes(slot, listAt, s.list)
	swept.SetNull(int(slot))
	cache.MarkChanged(slot, batch, true)
}

// packOldRows upgrades a table in which an earlier version of tine has stored a row for each key, with no list. One batch
// does all of it, so any row shows the format of all. It must be called before add.
func (s *seenKeys) packOldRows() error {
	return s.state.Once(func() error {
		isOld := false
		err := s.state.ScanCommitted(s.c.Ctx(), 1, func(rows *column.StateRows) error {
			isOld = rows.Len > 0 && rows.Cols[s.state.Definition.KeyCount].IsNull(0)
			return nil
		})
		if err != nil || !isOld {
			return err
		}
		return s.state.ScanCommitted(s.c.Ctx(), 0, func(rows *column.StateRows) error {
			return exec.EmitTable(&rows.Table, 0, rows.Len, s.c.VectorSize(), s.pack)
		})
	})
}

func (s *seenKeys) pack(old column.Rows) error {
	err := s.forEachCache(old, func(cache *exec.KeyedState, rows column.Rows) error {
		slots, err := cache.Find(s.c.Ctx(), s.stems.Encode(rows))
		for _, slot := range slots {
			// The row may have become that of a stem already.
			if cache.Rows.Cols[s.state.Definition.KeyCount].IsNull(int(slot)) {
				cache.MarkChanged(slot, s.c.Batch(), false)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	_, err = s.add(old, func(row int32) int64 { return old.Cols[len(old.Cols)-1].Ints[row] })
	return err
}

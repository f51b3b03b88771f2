package exec

import (
	"bytes"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// noSlot stands where there is no slot.
const noSlot = -1

// afterAnyField is greater than the first byte of any field's encoding. A key's leading fields, followed by this byte,
// are therefore greater than all keys that start with those fields, and less than all later ones.
const afterAnyField = 0xff

// index keeps the cached rows of a KeyedState in some order. OrderedState and Timers are the two kinds.
//
// Both answer in the same way: they first read into the cache the stored rows that the answer may need, and then look
// only at the cache. That is how stored rows are merged with changes that are not yet committed. The cache has every
// such change, removals too, and never lets a stored row replace what it has.
type index interface {
	// added says that a slot has come to have a row, by a read or a change. Its key's fields are set.
	added(slot int32)
	// removed says that a slot's row has been removed.
	removed(slot int32)
	// moved says that MoveRows has changed the keys of these slots.
	moved(slots []int32)
	// renumbering comes just before the cache drops all but the kept slots. It has each slot's new number, or noSlot.
	renumbering(kept, numbers []int32)
	// forget says that the stored rows have been changed by others, and that the cache has been emptied.
	forget()
	// size returns about how many bytes the index takes.
	size() int
}

// storedRanges reads ranges of a state into the cache of one of its writer's partitions.
type storedRanges struct {
	*KeyedState
	// times has the fields that come before the key in the order.
	times []int
	// The table has the rows of all partitions, so those of the others are read too, and left out.
	partition, partitions int
	partitionKeys, keys   KeyEncoder
}

func newStoredRanges(c *Context, state *KeyedState, times []int) storedRanges {
	return storedRanges{
		KeyedState: state, times: times, partition: c.Partition.Index, partitions: c.Node.Stage.Parallelism,
		partitionKeys: NewKeyEncoder(Positions(state.state.PartitionedBy)), keys: NewKeyEncoder(Positions(state.state.KeyCount)),
	}
}

func (s *storedRanges) seek(ctx context.Context, ranges []column.Range, limit int, backward bool) (column.Found, error) {
	return s.reader.Seek(ctx, s.state, column.Seek{Times: s.times, Ranges: ranges, Limit: limit, Backward: backward})
}

// own returns the rows that belong to this partition.
func (s *storedRanges) own(found column.Found) column.Rows {
	rows := found.Rows()
	if s.partitions > 1 {
		rows.Sel = s.partitionKeys.ByPartition(rows, s.partitions)[s.partition]
	}
	return rows
}

// cache adds the rows whose keys the cache lacks. No key may come twice.
func (s *storedRanges) cache(rows column.Rows) {
	known := len(s.Slots)
	s.addStoredRows(rows, known)
	s.lookups++
	for slot := known; slot < len(s.Slots); slot++ {
		s.Slots[slot].used = s.lookups
	}
	s.Asked, s.Missed = s.Asked+int64(len(s.Slots)-known), s.Missed+int64(len(s.Slots)-known)
}

// countLive returns, for each of so many ranges, how many rows were found in it, and how many of those the cache has
// and has not removed.
func (s *storedRanges) countLive(found column.Found, ranges int) (all, live []int) {
	all, live = make([]int, ranges), make([]int, ranges)
	keys := s.keys.Encode(found.Rows())
	for row, index := range found.Ranges {
		all[index]++
		if slot, cached := s.Keys.Find(keys.Text(row)); cached && s.Slots[slot].Exists {
			live[index]++
		}
	}
	return all, live
}

// scan calls visit with a range's stored rows, a page at a time, for as long as it wants more. With each page comes the
// stored position of its last row, or nil if the range has no more.
func (s *storedRanges) scan(ctx context.Context, r column.Range, visit func(page column.Found, last []byte) (more bool)) error {
	for {
		limit := s.ReadLimit()
		page, err := s.seek(ctx, []column.Range{r}, limit, false)
		if err != nil {
			return err
		}
		last := s.lastOfEach(page, 1, limit)[0]
		if !visit(page, last) || last == nil {
			return nil
		}
		r.From = column.NextKey(last)
	}
}

// lastOfEach returns the greatest stored position that was found in each range, or nil if it had fewer rows than the limit.
func (s *storedRanges) lastOfEach(found column.Found, ranges, limit int) [][]byte {
	last, counts := make([][]byte, ranges), make([]int, ranges)
	var position []byte
	for row, index := range found.Ranges {
		counts[index]++
		position = column.AppendPosition(position[:0], s.times, found.Cols, row, found.Keys.Text(row))
		if bytes.Compare(position, last[index]) > 0 {
			last[index] = append(last[index][:0], position...)
		}
	}
	for index, count := range counts {
		if count < limit {
			last[index] = nil
		}
	}
	return last
}

// plainPart cuts a position where a long key's stored form goes on with a digest.
func (s *storedRanges) plainPart(position []byte) []byte {
	return position[:min(len(position), len(s.times)*column.TimeBytes+column.MaxPlainKey)]
}

// readFirst caches the first rows of each range: at least one if it has any, and about limit. It returns, for each, the
// position of a row up to which the cache now has all of the range, or nil if it has the whole. The ranges must not
// overlap, and must end at a time.
//
// These positions have whole keys. Stored positions are in the same order but for long keys, which are ordered by their
// digests among those with the same plain part. So if a page ends at a long key, it counts only up to that plain part.
func (s *storedRanges) readFirst(ctx context.Context, ranges []column.Range, limit int) ([][]byte, error) {
	widened := make([]column.Range, len(ranges))
	for i, r := range ranges {
		widened[i] = column.Range{From: s.plainPart(r.From), To: r.To}
	}
	found, err := s.seek(ctx, widened, limit, false)
	if err != nil {
		return nil, err
	}
	s.cache(s.own(found))
	lastStored, through, keys := s.lastOfEach(found, len(ranges), limit), make([][]byte, len(ranges)), s.keys.Encode(found.Rows())
	var position []byte
	for row, i := range found.Ranges {
		position = column.AppendPosition(position[:0], s.times, found.Cols, row, keys.Text(row))
		if lastStored[i] != nil && ranges[i].Contains(position) && s.isSettled(position, lastStored[i]) && bytes.Compare(position, through[i]) > 0 {
			through[i] = append(through[i][:0], position...)
		}
	}
	for i, r := range ranges {
		if lastStored[i] != nil && through[i] == nil {
			through[i], err = s.readFirstOfLongKeys(ctx, r, limit)
			if err != nil {
				return nil, err
			}
		}
	}
	return through, nil
}

// isSettled reports whether a scan that has come to a stored position has passed every row up to this position.
func (s *storedRanges) isSettled(position, lastStored []byte) bool {
	return bytes.Compare(position, s.plainPart(lastStored)) <= 0
}

// readFirstOfLongKeys is readFirst for a range that starts with more than a page of keys which have one plain part.
// It passes over all of those to find the first few, and then reads these by key.
func (s *storedRanges) readFirstOfLongKeys(ctx context.Context, r column.Range, limit int) (through []byte, err error) {
	var least [][]byte
	exhausted := false
	err = s.scan(ctx, column.Range{From: s.plainPart(r.From), To: r.To}, func(page column.Found, last []byte) bool {
		rows := s.own(page)
		keys := s.keys.Encode(rows)
		for i, row := range rows.Sel {
			if position := column.AppendPosition(nil, s.times, rows.Cols, int(row), keys.Text(i)); r.Contains(position) {
				least = append(least, position)
			}
		}
		slices.SortFunc(least, bytes.Compare)
		exhausted = last == nil && len(least) < limit
		least = slices.Delete(least, min(len(least), limit), len(least))
		if last == nil || len(least) == 0 || !s.isSettled(least[0], last) {
			return true
		}
		least = slices.DeleteFunc(least, func(position []byte) bool { return !s.isSettled(position, last) })
		return false
	})
	if err != nil || len(least) == 0 {
		return nil, err
	}
	keys := column.NewVector(column.Bytes.Type())
	for _, position := range least {
		keys.AppendText(position[len(s.times)*column.TimeBytes:])
	}
	if _, err := s.Find(ctx, keys); err != nil || exhausted {
		return nil, err
	}
	return least[len(least)-1], nil
}

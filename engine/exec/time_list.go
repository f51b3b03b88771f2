package exec

import (
	"slices"
	"sort"
)

const (
	// blockLength is short enough for an insertion in the middle of a block to move little, and long enough for the
	// list of blocks to stay in the processor's cache.
	blockLength = 256
	// timeEntryBytes is an entry's time and slot, in blocks that are about three quarters full.
	timeEntryBytes = 16
)

// timeList has slots in the order of their times, and those of one time in the order in which they were added.
// It is a B-tree of two levels. No block is empty.
type timeList struct {
	blocks []timeBlock
	len    int
	// recent is the block that was last added to. Times cluster, so the next entry mostly belongs at its end.
	recent int
}

type timeBlock struct {
	times []int64
	slots []int32
}

func (b *timeBlock) last() int64 { return b.times[len(b.times)-1] }

// countUpTo returns how many of the block's entries have this time or an earlier one.
func (b *timeBlock) countUpTo(t int64) int {
	if b.last() <= t {
		return len(b.times)
	}
	return sort.Search(len(b.times), func(i int) bool { return b.times[i] > t })
}

func (l *timeList) add(t int64, slot int32) {
	l.len++
	if len(l.blocks) == 0 {
		l.blocks = append(l.blocks, timeBlock{[]int64{t}, []int32{slot}})
		return
	}
	if !l.belongsIn(l.recent, t) {
		l.recent = max(sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].times[0] > t })-1, 0)
	}
	block := &l.blocks[l.recent]
	at := block.countUpTo(t)
	block.times, block.slots = slices.Insert(block.times, at, t), slices.Insert(block.slots, at, slot)
	if len(block.times) >= blockLength {
		// A cut just after the new entry makes the next one of its time an append. The bounds keep blocks from being tiny.
		l.split(l.recent, min(max(at+1, blockLength/4), blockLength*7/8))
	}
}

func (l *timeList) belongsIn(block int, t int64) bool {
	return block < len(l.blocks) && l.blocks[block].times[0] <= t && (block+1 == len(l.blocks) || t < l.blocks[block+1].times[0])
}

func (l *timeList) split(index, at int) {
	block := &l.blocks[index]
	rest := timeBlock{
		append(make([]int64, 0, blockLength), block.times[at:]...),
		append(make([]int32, 0, blockLength), block.slots[at:]...),
	}
	block.times, block.slots = block.times[:at], block.slots[:at]
	l.blocks = slices.Insert(l.blocks, index+1, rest)
}

// dropFirst removes the earliest entry, which must exist.
func (l *timeList) dropFirst() {
	block := &l.blocks[0]
	block.times, block.slots = block.times[1:], block.slots[1:]
	l.len--
	if len(block.times) == 0 {
		*block, l.blocks = timeBlock{}, l.blocks[1:]
	}
}

// appendUpTo appends the slots that have this time or an earlier one.
func (l *timeList) appendUpTo(slots []int32, t int64) []int32 {
	for i := 0; i < len(l.blocks) && l.blocks[i].times[0] <= t; i++ {
		slots = append(slots, l.blocks[i].slots[:l.blocks[i].countUpTo(t)]...)
	}
	return slots
}

// rewrite gives each entry up to this time the slot that renumber returns, and removes it if that is noSlot.
// It may do so for a few later entries too.
func (l *timeList) rewrite(upTo int64, renumber func(t int64, slot int32) int32) {
	kept, next := 0, 0
	for ; next < len(l.blocks) && l.blocks[next].times[0] <= upTo; next++ {
		old := l.blocks[next]
		block := timeBlock{old.times[:0], old.slots[:0]}
		for i, slot := range old.slots {
			slot = renumber(old.times[i], slot)
			if slot != noSlot {
				block.times, block.slots = append(block.times, old.times[i]), append(block.slots, slot)
			}
		}
		l.len -= len(old.slots) - len(block.slots)
		switch {
		case kept > 0 && len(l.blocks[kept-1].slots)+len(block.slots) < blockLength:
			previous := &l.blocks[kept-1]
			previous.times, previous.slots = append(previous.times, block.times...), append(previous.slots, block.slots...)
		case len(block.slots) > 0:
			l.blocks[kept] = block
			kept++
		}
	}
	l.blocks = slices.Delete(l.blocks, kept, next)
}

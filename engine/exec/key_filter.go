package exec

import (
	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/spill"
)

// keyFilter is a Bloom filter of the keys that a cache has dropped and that may have a stored row. A key's bits are all
// in one word. While it is not in use, any key may have a row. When it fills up it only spares fewer reads.
type keyFilter struct {
	words  []uint64
	holder spill.Holder
}

// reset makes an empty filter for one of so many partitions.
func (f *keyFilter) reset(m *Memory, partitions int) {
	const mostBytes = 16 << 20
	f.words = make([]uint64, min(m.Ceiling()/16, mostBytes)/8/int64(partitions)+1)
	f.holder.Set(8 * len(f.words))
}

func (f *keyFilter) release() {
	f.words = nil
	f.holder.Set(0)
}

func (f *keyFilter) isInUse() bool { return f.words != nil }

// bitsOf has a seed, since the keys of one partition have much of their plain hash in common.
func (f *keyFilter) bitsOf(key []byte) (word *uint64, bits uint64) {
	hash := xxh3.HashSeed(key, 1)
	return &f.words[(hash>>32)*uint64(len(f.words))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f *keyFilter) add(key []byte) {
	word, bits := f.bitsOf(key)
	*word |= bits
}

func (f *keyFilter) mayHave(key []byte) bool {
	if !f.isInUse() {
		return true
	}
	word, bits := f.bitsOf(key)
	return *word&bits == bits
}

package exec

import (
	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/spill"
)

// keyFilter is a Bloom filter of the keys that a cache has dropped and that may have a stored row. While it is not in use,
// any key may have a row.
//
// A complete cache knows that a new key has no row. Without the filter it would lose that at its first eviction, and a
// state whose keys are mostly new, as ids are, would from then on look each of them up in vain.
type keyFilter struct {
	// layers grow in size. Keys are added to the last, which has so many, and a key's bits are all in one word.
	layers [][]uint64
	keys   int
	// words is the size of all layers together, which stays within mostWords.
	words, mostWords int
	holder           spill.Holder
}

const (
	// At keysInWord, a new key seldom costs a read. At mostKeysInWord the filter would spare few, and is given up.
	keysInWord      = 2
	mostKeysInWord  = 24
	mostFilterBytes = 32 << 20
)

// reset makes an empty filter for a cache.
func (f *keyFilter) reset(c *KeyedState) {
	f.release()
	f.mostWords = int(min(c.memory.Ceiling()/16, mostFilterBytes))/8/c.state.Writer.Stage.Parallelism + 1
	f.addLayer(2*len(c.Slots) + 1)
}

func (f *keyFilter) addLayer(words int) {
	if room := f.mostWords - f.words; 2*words > room {
		words = room // What would be left is too small to be worth a layer.
	}
	f.layers, f.words, f.keys = append(f.layers, make([]uint64, words)), f.words+words, 0
	f.holder.Set(8 * f.words)
}

func (f *keyFilter) release() {
	f.layers, f.words = nil, 0
	f.holder.Set(0)
}

// FilterSize returns the bytes that a cache holds besides its Size, to know which keys it has dropped.
func (c *KeyedState) FilterSize() int { return 8 * c.storedKeys.words }

// DropFilter frees those bytes. From then on, each key that the cache lacks costs a read.
func (c *KeyedState) DropFilter() { c.storedKeys.release() }

func (f *keyFilter) isInUse() bool { return f.layers != nil }

// filterBits returns a key's place in a layer, as a fraction of 2^32, and its bits there. The hash has a seed, since the
// keys of one partition have much of their plain hash in common.
func filterBits(key []byte) (place, bits uint64) {
	hash := xxh3.HashSeed(key, 1)
	return hash >> 32, 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func wordOf(layer []uint64, place uint64) *uint64 { return &layer[place*uint64(len(layer))>>32] }

func (f *keyFilter) add(key []byte) {
	if !f.isInUse() {
		return
	}
	last := f.layers[len(f.layers)-1]
	place, bits := filterBits(key)
	if word := wordOf(last, place); *word&bits != bits {
		*word |= bits
		f.keys++
	}
	switch {
	case f.keys > keysInWord*len(last) && f.words < f.mostWords:
		f.addLayer(4 * len(last))
	case f.keys > mostKeysInWord*len(last):
		f.release()
	}
}

func (f *keyFilter) mayHave(key []byte) bool {
	if !f.isInUse() {
		return true
	}
	place, bits := filterBits(key)
	for _, layer := range f.layers {
		if *wordOf(layer, place)&bits == bits {
			return true
		}
	}
	return false
}

package views

import (
	"bytes"
	"context"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// newBlobTable describes the table of an operator.
func newBlobTable() *plan.State {
	data := column.Bytes.Type()
	return &plan.State{Columns: column.Schema{{Name: "key", Type: data}, {Name: "data", Type: data}}, KeyCount: 1, ValueCount: 1}
}

// blobs is an operator's table, as byte strings by key. It holds no slot between calls, so it can make room at any time.
// The bytes that it returns never change, and stay valid for as long as the caller keeps them.
type blobs struct {
	c     *exec.Context
	cache *exec.KeyedState
	// one has the key of the present call, wanted those that are yet to be prefetched, and encoded the cache's form of either.
	one, wanted []*column.Vector
	encoded     *column.Vector
	// likely has the slots of the last prefetch, from the one that was last used on. They may have been renumbered since.
	likely, prefetched []int32
	// touched only keeps the compiler from dropping the reads of prefetch.
	touched byte
}

func newBlobs(c *exec.Context, table *plan.State) *blobs {
	key := table.Columns[:1]
	return &blobs{c: c, cache: c.KeyedState(table), one: column.NewTable(key).Cols, wanted: column.NewTable(key).Cols, encoded: column.NewVector(key[0].Type)}
}

func (b *blobs) encode(key []byte) *column.Vector {
	b.one[0].Reset()
	b.one[0].AppendText(key)
	column.EncodeKeys(b.encoded, b.one, column.All(1))
	return b.encoded
}

// find spares hashing a key that comes in about the order of the prefetch, as most do.
func (b *blobs) find(ctx context.Context, key []byte) (slot int32, err error) {
	const lookahead = 3
	for i, slot := range b.likely[:min(len(b.likely), lookahead)] {
		if int(slot) < len(b.cache.Slots) && column.IsKeyOf(b.cache.Keys.Key(slot), key) {
			b.likely = b.likely[i:]
			return slot, nil
		}
	}
	slots, err := b.cache.Find(ctx, b.encode(key))
	if err != nil {
		return 0, err
	}
	return slots[0], nil
}

// get returns nil if the key has no value.
func (b *blobs) get(ctx context.Context, key []byte) ([]byte, error) {
	slot, err := b.find(ctx, key)
	if err != nil || !b.cache.Slots[slot].Exists {
		return nil, err
	}
	return b.cache.Rows.Cols[1].Text(int(slot)), nil
}

// put gives a key a value, or removes it if the value is empty.
func (b *blobs) put(key, value []byte) error {
	slot, err := b.find(b.c.Ctx(), key)
	if err == nil {
		b.write(slot, key, value)
	}
	return err
}

// putNew is put for a key that is known to have no value.
func (b *blobs) putNew(key, value []byte) { b.write(b.cache.FindNew(b.encode(key))[0], key, value) }

func (b *blobs) write(slot int32, key, value []byte) {
	exists, data := b.cache.Slots[slot].Exists, b.cache.Rows.Cols[1]
	switch {
	case len(value) == 0 && !exists, exists && bytes.Equal(data.Text(int(slot)), value):
		return
	case len(value) == 0:
		data.SetNull(int(slot))
	default:
		if b.cache.Rows.Cols[0].IsNull(int(slot)) {
			b.cache.SetBytes(slot, 0, key)
		}
		b.cache.SetBytes(slot, 1, value)
	}
	b.cache.MarkChanged(slot, b.c.Batch(), len(value) > 0)
}

// want notes a key for the next prefetch.
func (b *blobs) want(key []byte) {
	b.wanted[0].AppendText(key)
}

// prefetch reads the wanted keys in one round trip, in place of one for each. That helps with cached keys too: the
// processor fetches them from memory many at a time, where it would later wait for each in turn.
func (b *blobs) prefetch(ctx context.Context) error {
	if b.wanted[0].Len() == 0 {
		return nil
	}
	column.EncodeKeys(b.encoded, b.wanted, column.All(b.wanted[0].Len()))
	b.wanted[0].Reset()
	slots, err := b.cache.Find(ctx, b.encoded)
	b.prefetched = append(b.prefetched[:0], slots...)
	b.likely = b.prefetched
	for _, slot := range slots {
		if b.cache.Slots[slot].Exists {
			b.touched += b.cache.Rows.Cols[1].Text(int(slot))[0]
		}
	}
	return err
}

// makeRoom lets the cache give its memory back, which it must be allowed to every so often.
func (b *blobs) makeRoom(ctx context.Context) error {
	b.cache.Rows.Cols[1].Compact()
	return b.cache.MakeRoom(ctx)
}

// inPieces calls work for the numbers from 0 to n-1, a few at a time. Before each few it prefetches what want asks for.
func (b *blobs) inPieces(n int, want func(i int), work func(i int) error) error {
	ctx := b.c.Ctx()
	for start := 0; start < n; {
		end := min(start+b.cache.ReadLimit(), n)
		for i := start; i < end; i++ {
			want(i)
		}
		if err := b.prefetch(ctx); err != nil {
			return err
		}
		for ; start < end; start++ {
			if err := work(start); err != nil {
				return err
			}
		}
		if err := b.makeRoom(ctx); err != nil {
			return err
		}
	}
	return nil
}

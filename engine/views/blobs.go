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

// get returns nil if the key has no value.
func (b *blobs) get(ctx context.Context, key []byte) ([]byte, error) {
	slots, err := b.cache.Find(ctx, b.encode(key))
	if err != nil || !b.cache.Slots[slots[0]].Exists {
		return nil, err
	}
	return b.cache.Rows.Cols[1].Text(int(slots[0])), nil
}

// put gives a key a value, or removes it if the value is empty.
func (b *blobs) put(key, value []byte) error {
	slots, err := b.cache.Find(b.c.Ctx(), b.encode(key))
	if err == nil {
		b.write(slots[0], value)
	}
	return err
}

// putNew is put for a key that is known to have no value.
func (b *blobs) putNew(key, value []byte) { b.write(b.cache.FindNew(b.encode(key))[0], value) }

func (b *blobs) write(slot int32, value []byte) {
	exists, data := b.cache.Slots[slot].Exists, b.cache.Rows.Cols[1]
	switch {
	case len(value) == 0 && !exists, exists && bytes.Equal(data.Text(int(slot)), value):
		return
	case len(value) == 0:
		data.SetNull(int(slot))
	default:
		if b.cache.Rows.Cols[0].IsNull(int(slot)) {
			b.cache.SetRow(slot, b.one, 0)
		}
		if data.IsNull(int(slot)) {
			data.Nulls[slot] = false
		}
		data.SetText(int(slot), value)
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

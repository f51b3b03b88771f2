package views

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tine-stream/tine/engine/column"
)

// A join keeps a bucket for each side of each key: the changes to its rows, in the order in which they came. The newest
// are in the key's head, which has both sides, so a key with few rows is one blob. When the head is full they are
// compressed into a run, which is never written again. An append so costs the same however many rows a key has.
//
// A withdrawal of a row that is in a run is one more change. A bucket is netted and written anew before it is read with
// such changes in it, and once they are a third of all.
//
//	head    = bucket, bucket
//	bucket  = rows, changes, withdrawals, runs, the runs' bytes, sized tail
//	tail    = change...                  a run is the same, as a Snappy block
//	change  = weight, sized row
//
// A head's key is the join's key and 0. A run's is the join's key, 1 more than its side, and its number.
type bucket struct {
	// rows is the sum of the weights. changes and withdrawals count those in the runs and the tail.
	rows                 int64
	changes, withdrawals int
	runs, runBytes       int
	tail                 []byte
}

type head [2]bucket

const (
	// headBytes is as pageBytes.
	headBytes = 1800
	// mostRunBytes cuts the changes of a large vector, or of a bucket that is written anew, into several runs.
	mostRunBytes = 64 << 10
)

// buckets reads and writes a join's blobs.
type buckets struct {
	*blobs
	net *netChanges
	// tails has memory for the tail of each side of the head that is being changed.
	tails                [2][]byte
	name, data, unpacked []byte
}

func (b *buckets) headKey(key []byte) []byte {
	b.name = append(append(b.name[:0], key...), 0)
	return b.name
}

func (b *buckets) runKey(key []byte, side, number int) []byte {
	b.name = appendNumber(append(append(b.name[:0], key...), byte(side+1)), number)
	return b.name
}

// readHead returns a head whose tails can be appended to, until the next call.
func (b *buckets) readHead(key []byte) (h head, err error) {
	data, err := b.get(b.c.Ctx(), b.headKey(key))
	for side, r := 0, reader(data); side < len(h); side++ {
		if data != nil {
			h[side] = bucket{r.signed(), r.number(), r.number(), r.number(), r.number(), r.sized()}
		}
		h[side].tail = append(b.tails[side][:0], h[side].tail...)
	}
	return h, err
}

func (b *buckets) writeHead(key []byte, h *head) error {
	for len(h[0].tail)+len(h[1].tail) > headBytes {
		larger := 0
		if len(h[1].tail) > len(h[0].tail) {
			larger = 1
		}
		b.seal(key, larger, &h[larger])
	}
	b.data = b.data[:0]
	for side := 0; side < len(h) && h[0].changes+h[1].changes > 0; side++ {
		k := &h[side]
		b.data = binary.AppendVarint(b.data, k.rows)
		for _, n := range [...]int{k.changes, k.withdrawals, k.runs, k.runBytes} {
			b.data = appendNumber(b.data, n)
		}
		b.data, b.tails[side] = appendSized(b.data, k.tail), k.tail
	}
	return b.put(b.headKey(key), b.data)
}

// seal makes a run of a bucket's tail.
func (b *buckets) seal(key []byte, side int, k *bucket) {
	b.data = s2.EncodeSnappy(b.data[:cap(b.data)], k.tail)
	b.putNew(b.runKey(key, side, k.runs), b.data)
	k.runs, k.runBytes, k.tail = k.runs+1, k.runBytes+len(b.data), k.tail[:0]
}

// add adds a change to a bucket. A withdrawal cancels its row if that is in the tail, and so does any change of a side that
// stores no fields, whose bucket is only a count.
func (b *buckets) add(key []byte, side int, k *bucket, row []byte, weight int64) {
	k.rows += weight
	for r := reader(k.tail); len(r) > 0 && (weight < 0 || len(row) == 0); {
		start := len(k.tail) - len(r)
		if known := r.signed(); bytes.Equal(r.sized(), row) && known > 0 {
			k.tail, k.changes, weight = slices.Delete(k.tail, start, len(k.tail)-len(r)), k.changes-1, weight+known
			break
		}
	}
	if weight == 0 {
		return
	}
	k.tail, k.changes = appendSized(binary.AppendVarint(k.tail, weight), row), k.changes+1
	if weight < 0 {
		k.withdrawals++
	}
	if len(k.tail) >= mostRunBytes {
		b.seal(key, side, k)
	}
}

// wantRuns notes some of a bucket's runs for the next prefetch: from this one on, about as many as make so many bytes.
// It returns how many.
func (b *buckets) wantRuns(key []byte, side int, k *bucket, from, bytes int) int {
	count := min(k.runs-from, bytes/(k.runBytes/max(k.runs, 1)+1)+1)
	for number := from; number < from+count; number++ {
		b.want(b.runKey(key, side, number))
	}
	return count
}

// scan visits each change of a bucket. The row is valid until visit returns. If removes, it removes the runs as it goes.
func (b *buckets) scan(key []byte, side int, k *bucket, removes bool, visit func(row []byte, weight int64) error) error {
	ctx := b.c.Ctx()
	for number, fetched := 0, 0; number < k.runs; number++ {
		if number == fetched {
			if number > 0 {
				if err := b.makeRoom(ctx); err != nil {
					return err
				}
			}
			fetched += b.wantRuns(key, side, k, number, emitBytes)
			if err := b.prefetch(ctx); err != nil {
				return err
			}
		}
		if err := b.scanRun(b.runKey(key, side, number), removes, visit); err != nil {
			return err
		}
	}
	return visitChanges(k.tail, visit)
}

func (b *buckets) scanRun(name []byte, removes bool, visit func(row []byte, weight int64) error) error {
	packed, err := b.get(b.c.Ctx(), name)
	if err == nil && removes {
		err = b.put(name, nil)
	}
	if err != nil {
		return err
	}
	if b.unpacked, err = s2.Decode(b.unpacked[:cap(b.unpacked)], packed); err != nil {
		return broken(b.c)
	}
	return visitChanges(b.unpacked, visit)
}

func visitChanges(r reader, visit func(row []byte, weight int64) error) error {
	for len(r) > 0 {
		weight := r.signed()
		if err := visit(r.sized(), weight); err != nil {
			return err
		}
	}
	return nil
}

// compact nets a bucket's changes, so that none is a withdrawal.
func (b *buckets) compact(key []byte, side int, k *bucket) error {
	if err := b.scan(key, side, k, true, b.net.add); err != nil {
		return err
	}
	*k = bucket{tail: k.tail[:0]}
	err := b.net.drain(func(pairs column.Rows) error {
		for _, row := range pairs.Sel {
			b.add(key, side, k, pairs.Cols[0].Text(int(row)), pairs.Cols[1].Ints[row])
		}
		return b.makeRoom(b.c.Ctx())
	})
	if err == nil && k.withdrawals > 0 {
		return broken(b.c)
	}
	return err
}

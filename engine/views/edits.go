package views

import (
	"encoding/binary"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// An operator gathers a batch's changes and applies them together, so that it writes each page once, and emits each
// result once. Past these sizes it applies what it has so far. They do not depend on the memory that the job has, so
// neither does the order of what it emits.
const (
	mostGathered      = 1 << 16
	mostGatheredBytes = 4 << 20
)

// edits gathers changes to numbered trees, and nets those to one key.
type edits struct {
	// keys has a tree's number, and then the key.
	keys   column.KeySet
	counts []int64
	values column.Vector
	key    []byte

	// sorted has the edits that are yet to be taken, once sort has been called.
	sorted  []int32
	entries []entry
}

const treeNumberBytes = 4

// begin returns the start of a key in a tree, for the caller to append the key to and give to add.
func (e *edits) begin(tree int) []byte { return binary.BigEndian.AppendUint32(e.key[:0], uint32(tree)) }

// add notes a change to a key's count. The value counts only if the key is new.
func (e *edits) add(key, value []byte, count int64) {
	e.key = key
	id, isNew := e.keys.Add(key)
	if isNew {
		e.counts = append(e.counts, 0)
		e.values.AppendText(value)
	}
	e.counts[id] += count
}

// addRow adds a row under its sort key and then these fields, so that only identical rows are one entry. The entry's value
// says where the fields start.
func (e *edits) addRow(tree int, cols []*column.Vector, order []sortTerm, fields []int, row int32, count int64) {
	key := appendSortKey(e.begin(tree), cols, order, row)
	var value [binary.MaxVarintLen64]byte
	length := appendNumber(value[:0], len(key)-treeNumberBytes)
	e.add(appendRow(key, cols, fields, row), length, count)
}

// parts returns the sort key and the fields of an entry that addRow has made, and any more that its value has been given.
func (e entry) parts() (sortKey, row []byte, rest reader) {
	rest = e.value
	length := rest.number()
	return e.key[:length], e.key[length:], rest
}

func (e *edits) size() int { return e.keys.Size() + 8*len(e.counts) + e.values.Size() }

func (e *edits) isFull() bool { return len(e.counts) >= mostGathered || e.size() >= mostGatheredBytes }

// sort comes after the last add.
func (e *edits) sort() {
	e.sorted = e.sorted[:0]
	for id, count := range e.counts {
		if count != 0 {
			e.sorted = append(e.sorted, int32(id))
		}
	}
	column.SortByKey(e.sorted, e.keys.Key)
}

// take returns the edits of a tree, in order, until the next call. Trees must be taken in the order of their numbers.
func (e *edits) take(tree int) []entry {
	e.entries = e.entries[:0]
	for ; len(e.sorted) > 0; e.sorted = e.sorted[1:] {
		id := e.sorted[0]
		key := e.keys.Key(id)
		if int(binary.BigEndian.Uint32(key)) != tree {
			break
		}
		e.entries = append(e.entries, entry{key[treeNumberBytes:], e.values.Text(int(id)), e.counts[id]})
	}
	return e.entries
}

func (e *edits) reset() {
	e.keys.Reset()
	e.values.Reset()
	e.counts = e.counts[:0]
}

// Sorted is what Top and Window know of their input. They keep each partition in a tree, whose entries have the sort key
// and then the Payload.
type Sorted struct {
	input
	Partition []int
	Order     []sortTerm
	Payload   []int
	Table     *plan.State
}

// Reads implements plan.Op.
func (op *Sorted) Reads(r *plan.Reads) { op.read(r, op.Partition, fieldsOf(op.Order), op.Payload) }

// partitions gathers the changes of a Sorted, and hands them to its operator partition by partition.
type partitions struct {
	*exec.Context
	op    *Sorted
	trees *trees
	out   *emitter
	// apply takes the edits of one partition.
	apply func(name []byte, edits []entry) error

	keys  exec.KeyEncoder
	names column.KeySet
	ids   []int32
	edits edits
	// sieve, unless nil, leaves the rows that matter in sifted.
	sieve  *sieve
	sifted column.Selection
}

func newPartitions(c *exec.Context, op *Sorted) partitions {
	return partitions{Context: c, op: op, trees: &trees{blobs: newBlobs(c, op.Table)}, out: newEmitter(c, true), keys: exec.NewKeyEncoder(op.Partition)}
}

func (p *partitions) Receive(_ int, rows column.Rows) error {
	p.ids = p.names.AddAll(p.ids[:0], p.keys.Encode(rows))
	if p.sieve != nil {
		p.sifted, p.ids = p.sieve.sift(rows, p.ids, p.names.Len(), p.sifted[:0])
		rows.Sel = p.sifted
	}
	weights := weightsOf(rows, p.op.IsWeighted)
	for i, row := range rows.Sel {
		p.edits.addRow(int(p.ids[i]), rows.Cols, p.op.Order, p.op.Payload, row, weights.of(row))
	}
	if p.edits.isFull() || p.names.Size() >= mostGatheredBytes {
		return p.Finish()
	}
	return nil
}

func (p *partitions) Finish() error {
	defer p.names.Reset()
	defer p.edits.reset()
	p.edits.sort()
	err := p.trees.inPieces(p.names.Len(), func(i int) { p.trees.wantRoot(p.names.Key(int32(i))) }, func(i int) error {
		if edits := p.edits.take(i); len(edits) > 0 {
			return p.apply(p.names.Key(int32(i)), edits)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.out.flush()
}

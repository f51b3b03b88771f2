package steps

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

// In a query, state_query reads a snapshot that cannot change. So it can always read a row again, and keeps rows only
// to save time, up to a part of what a step may hold.

func snapshotCacheBytes(c *exec.Context) int { return c.Options().MaxHeldBytes / 4 }

// newValueTable returns a table for those of the step's values that anything reads.
func newValueTable(c *exec.Context) *column.Table {
	return &column.Table{Cols: exec.NewLiveTable(c.Node.Schema, c.LiveOutput()).Cols[len(c.InputSchema()):]}
}

// unexpired selects the rows that are not gone at a time.
func unexpired(state *plan.State, rows *column.StateRows, now int64) column.Rows {
	live := rows.Rows()
	if state.TTL > 0 {
		expires := rows.Cols[len(rows.Cols)-1].Ints
		live.Sel = slices.DeleteFunc(slices.Clone(live.Sel), func(row int32) bool { return expires[row] <= now })
	}
	return live
}

// snapshotLookups has the values of the keys that one partition of a query has looked up. It forgets them all when
// it is full.
type snapshotLookups struct {
	*exec.Context
	state   *plan.State
	encoder exec.KeyEncoder
	// values has a row for each of keys, which is null unless exists says that the state has one.
	keys   column.KeySet
	values *column.Table
	exists []bool
	// rowBytes is the largest average size of the values in any one read.
	rowBytes int
	held     exec.Holding
	found    []int32
}

func newSnapshotLookups(c *exec.Context, state *plan.State) *snapshotLookups {
	return &snapshotLookups{Context: c, state: state, encoder: exec.NewKeyEncoder(exec.Positions(state.KeyCount)), values: newValueTable(c)}
}

// LookUp is as in exec.LookupCache, but returns expr.ErrVectorFull if the values of so many keys are too large.
func (l *snapshotLookups) LookUp(ctx context.Context, now int64, lookup exec.Lookup) error {
	const maxVectorBytes = 4 << 20
	if l.size() > snapshotCacheBytes(l.Context)/l.Node.Stage.Parallelism {
		l.forget()
	}
	l.found = l.keys.AddAll(l.found[:0], lookup.Keys)
	if err := l.readNewKeys(ctx, now, lookup.Fields); err != nil {
		l.forget()
		return err
	}
	if len(lookup.Sel) > 1 && len(lookup.Sel)*l.rowBytes > maxVectorBytes {
		return expr.ErrVectorFull
	}
	for i, col := range lookup.Out {
		if col != nil {
			col.SetRows(lookup.Sel, l.values.Cols[i], l.found)
		}
	}
	if lookup.Found != nil {
		for at, row := range lookup.Sel {
			lookup.Found[row] = l.exists[l.found[at]]
		}
	}
	return l.Query().Hold(&l.held, l.size())
}

func (l *snapshotLookups) size() int { return l.keys.Size() + l.values.Size() }

func (l *snapshotLookups) forget() {
	l.keys.Reset()
	l.values.Reset()
	l.exists = l.exists[:0]
}

func (l *snapshotLookups) readNewKeys(ctx context.Context, now int64, fields []int) error {
	if l.values.Len == l.keys.Len() {
		return nil
	}
	stored := column.NewVector(column.Bytes.Type())
	for id := l.values.Len; id < l.keys.Len(); id++ {
		stored.AppendText(column.StoredKey(l.keys.Key(int32(id))))
	}
	read, err := l.Query().Lookup(ctx, l.state, stored)
	if err != nil {
		return err
	}
	rows, before := unexpired(l.state, read, now), l.values.Size()
	ids := l.keys.AddAll(nil, l.encoder.Encode(rows))
	for i, col := range l.values.Cols {
		if col != nil {
			col.AppendNulls(stored.Len())
			col.SetRows(ids, rows.Cols[fields[i]], rows.Sel)
		}
	}
	l.exists = append(l.exists, make([]bool, stored.Len())...)
	for _, id := range ids {
		l.exists[id] = true
	}
	l.values.Len = l.keys.Len()
	l.rowBytes = max(l.rowBytes, (l.values.Size()-before)/stored.Len())
	return nil
}

// snapshotScanOperator is the scanOperator of a query. It emits the same tuples in the same order, from a state of
// any size: if its partition's rows are too many to keep, it streams them from the snapshot for each tuple.
type snapshotScanOperator struct {
	rowExpander
	op      *StateQuery
	encoder exec.KeyEncoder
	kept    *keptPartitions
	// streamed has the values of the rows that are passing through.
	streamed *column.Table
	// hasStreamed is set once a tuple has been given the rows without keeping them.
	hasStreamed bool
}

// keptPartitions has the rows that one partition of a scan has read for the others. A row's partition follows from a
// hash that Postgres does not know, so each read is of the whole state, and serves as many partitions as there is room for.
type keptPartitions struct {
	mutex sync.Mutex
	// values is by partition. An entry is nil until it is read, and empty once its partition has finished.
	values []*keptValues
	// tooLarge is set once a partition's own rows have not fitted. No others are read in the hope that they will.
	tooLarge bool
	held     exec.Holding
}

// keptValues has the values of one partition's rows. All but the last are compressed, since each time that they do not
// fit costs another read of the whole state, which is far slower than compressing it.
type keptValues struct {
	compressed      []spill.CompressedTable
	compressedBytes int
	last            *column.Table
}

// add appends rows, and compresses the last ones once they have this many bytes.
func (v *keptValues) add(rows column.Rows, blockBytes int) {
	v.last.Append(rows)
	if v.last.Size() > blockBytes {
		block := spill.Compress(v.last)
		v.compressed, v.compressedBytes = append(v.compressed, block), v.compressedBytes+block.Size()
		v.last.Reset()
	}
}

var errTooLargeToKeep = errors.New("the partition's rows are too large to keep")

func newSnapshotScanOperator(c *exec.Context, op *StateQuery) *snapshotScanOperator {
	kept := exec.SharedInQuery[keptPartitions](c)
	kept.values = append(kept.values, nil)
	return &snapshotScanOperator{
		rowExpander: rowExpander{expander: newExpander(c)}, op: op, kept: kept,
		encoder: exec.NewKeyEncoder(exec.Positions(op.State.KeyCount)), streamed: newValueTable(c),
	}
}

func (s *snapshotScanOperator) Receive(_ int, rows column.Rows) error {
	// The usual query scans for one tuple in one partition, and would never use the rows again.
	if len(rows.Sel) == 1 && s.Node.Stage.Parallelism == 1 && !s.hasStreamed {
		return s.stream(rows, rows.Sel[0])
	}
	values, err := s.keep()
	if err != nil {
		return err
	}
	isOneTable := values != nil && len(values.compressed) == 0
	for _, row := range rows.Sel {
		switch {
		case values == nil:
			err = s.stream(rows, row)
		case isOneTable:
			err = s.expandRow(rows, row, values.last.Cols, 0, int32(values.last.Len))
		default:
			err = s.expandCompressed(rows, row, values)
		}
		if err != nil {
			return err
		}
	}
	if !isOneTable {
		return nil
	}
	return s.flushRows(rows, values.last.Cols)
}

// expandCompressed emits one tuple once for each of the partition's rows, a block at a time.
func (s *snapshotScanOperator) expandCompressed(input column.Rows, row int32, values *keptValues) error {
	for _, block := range values.compressed {
		table, err := block.Table()
		if err != nil {
			return err
		}
		if err := s.expandByTable(input, row, table); err != nil {
			return err
		}
	}
	return s.expandByTable(input, row, values.last)
}

func (s *snapshotScanOperator) Finish() error {
	s.kept.mutex.Lock()
	defer s.kept.mutex.Unlock()
	s.kept.values[s.Partition.Index] = &keptValues{last: &column.Table{}}
	return s.Query().Hold(&s.kept.held, s.kept.size())
}

// scan yields the step's values a few rows at a time, with the selection of each partition.
func (s *snapshotScanOperator) scan(yield func(values []*column.Vector, partitions []column.Selection) error) error {
	return s.Query().ScanInKeyOrder(s.Ctx(), s.op.State, func(read *column.StateRows) error {
		rows := unexpired(s.op.State, read, s.ExpiryTime())
		partitions := []column.Selection{rows.Sel}
		if count := s.Node.Stage.Parallelism; count > 1 {
			partitions = s.encoder.ByPartition(rows, count)
		}
		return yield(column.Pick(rows.Cols, s.op.Values), partitions)
	})
}

// stream emits one tuple once for each of the partition's rows, as they are read.
func (s *snapshotScanOperator) stream(input column.Rows, row int32) error {
	s.hasStreamed = true
	return s.scan(func(values []*column.Vector, partitions []column.Selection) error {
		s.streamed.Reset()
		s.streamed.Append(column.Rows{Cols: values, Sel: partitions[s.Partition.Index]})
		return s.expandByTable(input, row, s.streamed)
	})
}

// keep returns the values of the partition's rows, or nil if they are too large to keep.
func (s *snapshotScanOperator) keep() (*keptValues, error) {
	k, own := s.kept, s.Partition.Index
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.values[own] != nil || k.tooLarge {
		return k.values[own], nil
	}
	// Partitions run in order, so the last are the first to be given up.
	reading := []int{own}
	for index, values := range k.values {
		if values == nil && index != own {
			reading = append(reading, index)
		}
	}
	for _, index := range reading {
		k.values[index] = &keptValues{last: newValueTable(s.Context)}
	}
	// What is not yet compressed may take an eighth of the room, in all partitions together.
	blockBytes := snapshotCacheBytes(s.Context) / 8 / len(k.values)
	err := s.scan(func(values []*column.Vector, partitions []column.Selection) error {
		for _, index := range reading {
			k.values[index].add(column.Rows{Cols: values, Sel: partitions[index]}, blockBytes)
		}
		for len(reading) > 0 && k.size() > snapshotCacheBytes(s.Context) {
			k.values[reading[len(reading)-1]], reading = nil, reading[:len(reading)-1]
		}
		if err := s.Query().Hold(&k.held, k.size()); err != nil || len(reading) > 0 {
			return err
		}
		return errTooLargeToKeep
	})
	if errors.Is(err, errTooLargeToKeep) {
		k.tooLarge = true
		return nil, nil
	}
	if err != nil {
		for _, index := range reading {
			k.values[index] = nil // No other partition may take half of its rows for all.
		}
	}
	return k.values[own], err
}

func (k *keptPartitions) size() (bytes int) {
	for _, values := range k.values {
		if values != nil {
			bytes += values.compressedBytes + values.last.Size()
		}
	}
	return bytes
}

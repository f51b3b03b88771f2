package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/spill"
)

// bufferBlockBytes keeps a long buffer from being copied as it grows, and lets it be freed block by block.
const bufferBlockBytes = 1 << 20

// Buffer holds copies of tuples, in order, until a step is ready for them. It spills those that do not fit in memory.
type Buffer struct {
	schema column.Schema
	live   []bool
	memory *Memory
	holder spill.Holder
	// step, unless nil, is failed if the buffer cannot spill and grows too large.
	step *Context

	blocks []spill.Block
	// spare is an empty table from an earlier use, or nil.
	spare *column.Table
	// spilled counts the leading blocks that are not in memory, and held is the size of the others.
	spilled, held int
	// Bytes is the size of all the tuples, spilled or not.
	Bytes int
	// ordered says that the tuples have positions, which the blocks keep in one more column.
	ordered bool
}

// NewBuffer returns an empty buffer that keeps the live fields of tuples with this schema.
func (m *Memory) NewBuffer(schema column.Schema, live []bool) Buffer {
	return Buffer{schema: schema, live: live, memory: m, holder: m.NewHolder()}
}

// NewBuffer is Memory.NewBuffer for tuples that this step holds back.
func (c *Context) NewBuffer(schema column.Schema, live []bool) Buffer {
	b := c.runtime.Memory.NewBuffer(schema, live)
	b.step = c
	return b
}

// NewSorter returns a sorter that spills through the batch's transaction.
func (c *Context) NewSorter() *spill.Sorter { return c.runtime.Memory.NewSorter() }

// IsEmpty reports whether the buffer, which may be nil, has no tuples.
func (b *Buffer) IsEmpty() bool { return b == nil || len(b.blocks) == 0 }

// Add appends the selected tuples.
func (b *Buffer) Add(rows column.Rows) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	b.ordered = rows.Order != nil
	if b.ordered {
		rows.Cols = append(slices.Clip(rows.Cols), rows.Order)
	}
	table := b.openTable()
	before := table.Size()
	table.Append(rows)
	grown := table.Size() - before
	b.Bytes, b.held = b.Bytes+grown, b.held+grown
	switch {
	case b.step != nil && !b.memory.CanSpill():
		return b.step.Hold(b.held)
	case b.holder.TooLarge(b.held):
		return b.spill()
	default:
		return nil
	}
}

// openTable returns the table to append to.
func (b *Buffer) openTable() *column.Table {
	if last := len(b.blocks) - 1; last >= b.spilled && b.blocks[last].Table.Size() <= bufferBlockBytes {
		return b.blocks[last].Table
	}
	table := b.spare
	if table == nil {
		table = NewLiveTable(b.schema, b.live)
		if b.ordered {
			table.Cols = append(table.Cols, column.NewVector(column.Bytes.Type()))
		}
	}
	b.blocks, b.spare = append(b.blocks, spill.Block{Table: table}), nil
	return table
}

func (b *Buffer) spill() error {
	for ; b.spilled < len(b.blocks); b.spilled++ {
		if err := b.memory.Spill(&b.blocks[b.spilled]); err != nil {
			return err
		}
	}
	b.held = 0
	b.holder.Set(0)
	return nil
}

// Drain passes the tuples on, and empties the buffer.
func (b *Buffer) Drain(vectorSize int, to Receiver) error {
	if b.IsEmpty() {
		return nil
	}
	if b.ordered {
		to = withOrderFromLastColumn(to)
	}
	for i, block := range b.blocks {
		table, err := b.memory.Read(block)
		if err != nil {
			return err
		}
		if err := EmitTable(table, 0, table.Len, vectorSize, to); err != nil {
			return err
		}
		b.blocks[i] = spill.Block{}
		if i >= b.spilled {
			b.held -= table.Size()
			b.holder.Set(b.held)
			table.Reset()
			b.spare = table
		}
	}
	b.Clear()
	return nil
}

// Clear drops the tuples.
func (b *Buffer) Clear() {
	clear(b.blocks)
	b.blocks, b.spilled, b.held, b.Bytes = b.blocks[:0], 0, 0, 0
	b.holder.Set(0)
}

// OnlyTable returns the tuples if they are all in one table in memory, and otherwise nil.
func (b *Buffer) OnlyTable() *column.Table {
	if len(b.blocks) != 1 {
		return nil
	}
	return b.blocks[0].Table
}

// ForEachTable calls visit with the tuples, a table at a time, and keeps them.
func (b *Buffer) ForEachTable(visit func(*column.Table) error) error {
	for _, block := range b.blocks {
		table, err := b.memory.Read(block)
		if err != nil {
			return err
		}
		if err := visit(table); err != nil {
			return err
		}
	}
	return nil
}

func withOrderFromLastColumn(to Receiver) Receiver {
	return func(rows column.Rows) error {
		last := len(rows.Cols) - 1
		rows.Cols, rows.Order = rows.Cols[:last], rows.Cols[last]
		return to(rows)
	}
}

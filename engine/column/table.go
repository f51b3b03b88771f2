package column

// Selection lists the rows of some vectors that are in play, in rising order.
type Selection = []int32

// identity covers the selections that the engine's vectors need, so that All seldom allocates.
var identity = countUp(1 << 16)

func countUp(n int) Selection {
	rows := make(Selection, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// All selects the rows 0 to n-1. The result is for reading only.
func All(n int) Selection {
	if n > len(identity) {
		return countUp(n)
	}
	return identity[:n:n]
}

// Without returns the rows of sel that are not in drop, in the memory of dst, which may be sel.
func Without(dst, sel, drop Selection) Selection {
	dst = dst[:0]
	for _, row := range sel {
		for len(drop) > 0 && drop[0] < row {
			drop = drop[1:]
		}
		if len(drop) == 0 || drop[0] != row {
			dst = append(dst, row)
		}
	}
	return dst
}

// Rows is what steps pass each other: vectors of Len rows, of which only those in Sel exist.
// It belongs to the sender, and is valid until the call that received it returns.
// A column that nothing downstream reads may be nil.
type Rows struct {
	Cols []*Vector
	Len  int
	Sel  Selection
	// Order has each row's position among the batch's tuples, where a later step needs that. Otherwise it is nil.
	Order *Vector
}

// Table owns its tuples, and every row is defined. A column that nothing reads may be nil.
type Table struct {
	Cols []*Vector
	Len  int
}

// NewTable returns a table with no rows.
func NewTable(schema Schema) *Table {
	t := &Table{Cols: make([]*Vector, len(schema))}
	for i, field := range schema {
		t.Cols[i] = NewVector(field.Type)
	}
	return t
}

// Rows selects the whole table.
func (t *Table) Rows() Rows { return Rows{Cols: t.Cols, Len: t.Len, Sel: All(t.Len)} }

// Append adds copies of the selected rows.
func (t *Table) Append(rows Rows) {
	for i, col := range t.Cols {
		if col != nil {
			col.AppendRows(rows.Cols[i], rows.Sel)
		}
	}
	t.Len += len(rows.Sel)
}

// Slice returns the rows [start, end), sharing t's memory. The result is for reading only.
func (t *Table) Slice(start, end int) *Table {
	part := &Table{Cols: make([]*Vector, len(t.Cols)), Len: end - start}
	for i, col := range t.Cols {
		if col != nil {
			part.Cols[i] = new(col.Slice(start, end))
		}
	}
	return part
}

// Truncate drops the rows from n on.
func (t *Table) Truncate(n int) {
	for _, col := range t.Cols {
		if col != nil {
			col.Truncate(n)
		}
	}
	t.Len = n
}

// Reset empties the table and keeps its memory for reuse.
func (t *Table) Reset() {
	for _, col := range t.Cols {
		if col != nil {
			col.Reset()
		}
	}
	t.Len = 0
}

// Size returns about how many bytes the rows take.
func (t *Table) Size() int {
	size := 0
	for _, col := range t.Cols {
		if col != nil {
			size += col.Size()
		}
	}
	return size
}

// MaxStateColumns is the most columns that a state may have. A row must fit a page of 8 kB, in which a value takes up to
// 24 bytes however long it is; with more columns Postgres could refuse a commit.
const MaxStateColumns = 300

// StateRows are rows of a state, in the form that the engine and the store exchange.
type StateRows struct {
	// Table has the key's fields, the values, then the hidden accumulators.
	Table
	// Keys has the StoredKey of each row.
	Keys *Vector
	// BatchIDs has the last batch that changed each row. They are plain integers, so that the store can send them
	// as a vector without a copy.
	BatchIDs []int64
}

// NewStateRows returns no rows of a state with these columns.
func NewStateRows(columns Schema) *StateRows {
	return &StateRows{Table: *NewTable(columns), Keys: NewVector(Bytes.Type())}
}

// AppendAll adds copies of another's rows.
func (r *StateRows) AppendAll(more *StateRows) {
	r.Append(more.Rows())
	r.Keys.AppendRange(more.Keys, 0, more.Len)
	r.BatchIDs = append(r.BatchIDs, more.BatchIDs...)
}

package steps

import (
	"context"
	"math/big"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

func newStateQueryOperator(s *exec.Context, op *plan.StateQuery) exec.Operator {
	var rows rowFinder
	switch inQuery := s.Query() != nil; {
	case op.Scan && inQuery:
		return newSnapshotScanOperator(s, op)
	case op.Scan:
		return &scanOperator{rowExpander: rowExpander{expander: newExpander(s)}, op: op, rows: s.State(op.State).Lookups}
	case inQuery:
		rows = newSnapshotLookups(s, op.State)
	default:
		rows = s.State(op.State).Lookups
	}
	return &lookupOperator{
		Context: s, op: op, rows: rows, keys: exec.NewKeyEncoder(exec.Positions(len(op.Key))),
		converted: column.NewTable(op.State.Columns[:op.State.KeyCount]).Cols,
		values:    newValueTable(s).Cols,
	}
}

// rowFinder is a stream's exec.LookupCache, or a query's snapshotLookups.
type rowFinder interface {
	LookUp(ctx context.Context, now int64, keys *column.Vector, sel column.Selection, fields []int, out []*column.Vector) error
}

// loopReader is the part of a step by which it sees what its own loop has written.
type loopReader struct {
	// written is nil unless the step is in the loop that writes its state.
	written *exec.Overlay
}

func (r *loopReader) ReadThrough(written *exec.Overlay) { r.written = written }

// lookupOperator appends the values of each tuple's row, as the previous batch left it or, in a loop, the previous turn.
type lookupOperator struct {
	*exec.Context
	loopReader
	op        *plan.StateQuery
	rows      rowFinder
	keys      exec.KeyEncoder
	converted []*column.Vector
	values    []*column.Vector

	keyCols, cols     []*column.Vector
	findable, without column.Selection
}

func (s *lookupOperator) Receive(_ int, rows column.Rows) error {
	key := s.keyInStateTypes(rows)
	for _, col := range s.values {
		if col != nil {
			col.Reset()
			col.AppendNulls(rows.Len)
		}
	}
	keys := s.keys.Encode(key)
	if err := s.rows.LookUp(s.Ctx(), s.ExpiryTime(), keys, key.Sel, s.op.Values, s.values); err != nil {
		return err
	}
	if s.written != nil {
		s.written.LookUp(keys, key.Sel, s.op.Values, s.values)
	}
	s.cols = append(append(s.cols[:0], rows.Cols...), s.values...)
	rows.Cols = s.cols
	return s.Emit(rows)
}

// keyInStateTypes returns the key's fields, and selects the tuples whose key the state's types can hold.
func (s *lookupOperator) keyInStateTypes(rows column.Rows) column.Rows {
	key := column.Rows{Cols: s.keyCols[:0], Len: rows.Len, Sel: rows.Sel}
	for i, position := range s.op.Key {
		field := rows.Cols[position]
		if converted := s.converted[i]; field.Type != converted.Type {
			converted.Reset()
			s.without = s.without[:0]
			for _, row := range key.Sel {
				converted.AppendNulls(int(row) - converted.Len())
				if !appendEqualNumber(converted, field, int(row)) {
					s.without = append(s.without, row)
				}
			}
			s.findable = column.Without(s.findable, key.Sel, s.without)
			field, key.Sel = converted, s.findable
		}
		key.Cols = append(key.Cols, field)
	}
	s.keyCols = key.Cols
	return key
}

// appendEqualNumber appends a number, or an array of them, in dst's type, unless that has no value equal to it.
func appendEqualNumber(dst, src *column.Vector, row int) bool {
	switch {
	case src.IsNull(row):
		dst.AppendNull()
		return true
	case src.Type.IsArray:
		start := dst.Elems.Len()
		for elem := src.Spans[row].Start; elem < src.Spans[row].End; elem++ {
			if !appendEqualNumber(dst.Elems, src.Elems, int(elem)) {
				return false
			}
		}
		dst.AppendSpan(start, dst.Elems.Len())
		return true
	}
	number, err := asDecimal(src, row)
	switch {
	case err != nil:
		return false
	case dst.Type.Kind == column.Float:
		dst.AppendFloat(number.Float64())
	case dst.Type.Kind == column.Decimal:
		dst.AppendDecimal(number)
	default:
		whole, fraction := new(big.Int).QuoRem(number.Big(number.Scale()), column.Pow10(number.Scale()), new(big.Int))
		if fraction.Sign() != 0 || !whole.IsInt64() {
			return false
		}
		dst.AppendInt(whole.Int64())
	}
	return true
}

func asDecimal(v *column.Vector, row int) (column.Dec, error) {
	switch v.Type.Kind {
	case column.Int:
		return column.NewDec(v.Ints[row], 0), nil
	case column.Float:
		return column.ParseDec(strconv.AppendFloat(nil, v.Floats[row], 'e', -1, 64))
	default:
		return v.Decimals[row], nil
	}
}

// scanOperator emits each tuple once for each row in this partition's share of the state.
type scanOperator struct {
	rowExpander
	loopReader
	op   *plan.StateQuery
	rows *exec.LookupCache
	// share has the chosen values of the partition's published rows, from the batch's first tuple on.
	// In a loop it has all of their fields.
	share *column.Table
}

func (s *scanOperator) Finish() error {
	s.share = nil
	return nil
}

func (s *scanOperator) Receive(_ int, rows column.Rows) (err error) {
	index, count := s.Partition.Index, s.Node.Stage.Parallelism
	if s.share == nil {
		fields := s.op.Values
		if s.written != nil {
			fields = exec.Positions(len(s.op.State.Fields()))
		}
		if s.share, err = s.rows.PartitionRows(s.Ctx(), s.ExpiryTime(), index, count, fields); err != nil {
			return err
		}
	}
	share := s.share
	if s.written != nil {
		share = s.written.PartitionRows(share, index, count, s.op.Values)
	}
	for _, row := range rows.Sel {
		if err := s.expandRow(rows, row, share.Cols, 0, int32(share.Len)); err != nil {
			return err
		}
	}
	return s.flushRows(rows, share.Cols)
}

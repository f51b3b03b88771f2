package steps

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// stateQueryStep appends values from a state: those of one key, or those of each row in turn.
type stateQueryStep struct {
	State          topology.Name
	Key            []topology.Name
	Scan, Required bool
	Values         []topology.Named[topology.Name]
}

func (s *stateQueryStep) Form() topology.Form {
	return topology.Object(
		topology.Required("state", "The state to read.", topology.Reference(&s.State)),
		topology.Optional("key", "The fields to look up, one for each of the state's key.", topology.References(&s.Key)),
		topology.Optional("scan", "Emit the tuple once for each row in this partition's share of the state.", topology.Boolean(&s.Scan)),
		topology.Optional("required", "Make a dead letter of a tuple whose key has no row, in place of appending nulls.", topology.Boolean(&s.Required)),
		topology.Required("values", "The fields to append, as NEW: STATE_FIELD.", topology.MapOf(&s.Values, topology.FieldName, topology.Reference).AtLeast(1, "one NEW: STATE_FIELD")),
	).Then(func(r *topology.Reader, v *topology.Value) {
		if s.Scan == (s.Key != nil) {
			r.ReportUnread(v, "state_query needs either a key or scan: true; for a state with no key, write key: []")
		}
		if s.Scan && s.Required {
			r.Report(v.Get("required"), "required is for a lookup by key, and does not go with scan")
		}
	})
}

func (s *stateQueryStep) Declare() plan.Declaration {
	return plan.Declaration{ReadsState: s.State}
}

func (s *stateQueryStep) Check(c *plan.Checker) plan.Tuples {
	op := &StateQuery{Scan: s.Scan, Required: s.Required}
	var keyFields column.Schema
	op.Key, keyFields = c.Find(s.Key) // one field can stand for several of the state's key
	fields := make([]plan.NamedField, len(s.Values))
	for i, value := range s.Values {
		fields[i].Name = value.Name
	}
	state, stored := c.StateToRead(s.State)
	if state == nil {
		return c.Append(op, fields, plan.Edge{})
	}
	op.State = state
	if !s.Scan && !c.Incomplete {
		checkLookup(c, state, stored, s.Key, keyFields)
	}
	finder := c.NewFinder(stored)
	for i, value := range s.Values {
		name := value.Value
		if position := finder.Find(name.Text); position >= 0 {
			op.Values, fields[i].Value = append(op.Values, position), stored[position].Type
		} else if name.Text != "" {
			c.Report(name.At, "the state %q has no field %q%s", state.Name, name.Text, c.HintField(name.Text, stored))
		}
	}
	return c.Append(op, fields, plan.Edge{})
}

func checkLookup(c *plan.Checker, state *plan.State, stored column.Schema, names []topology.Name, key column.Schema) {
	want := stored[:state.KeyCount]
	if slices.Contains(want.Names(), "") {
		c.Report(c.At, "no columns tell the rows of the view %q apart, so it has no key to look up; give it a group by, or use scan: true", state.Name)
		return
	}
	if len(key) != len(want) {
		c.Report(c.At, "the key has %d field(s), and the state %q is keyed by %d: [%s]",
			len(key), state.Name, len(want), strings.Join(want.Names(), ", "))
		return
	}
	for i, field := range key {
		if _, agree := plan.CommonType(field.Type, want[i].Type); !agree {
			c.Report(names[i].At, "the key's field %q is %s, but %q in the state %q is %s",
				field.Name, field.Type, want[i].Name, state.Name, want[i].Type)
		}
	}
}

// StateQuery appends fields of a state's rows.
type StateQuery struct {
	State *plan.State
	Scan  bool
	// Required makes a dead letter of a tuple whose key has no row.
	Required bool
	// Key has one field for each of the state's key. A number may be of another type than the state's.
	Key []int
	// Values are positions in State.Fields.
	Values []int
}

// Traits implements plan.Op.
func (op *StateQuery) Traits(node *plan.Node) plan.Traits {
	traits := plan.Traits{
		Lookup: &plan.KeyUse{State: op.State, Fields: op.Key}, Scans: op.Scan, MayDrop: op.Required, Lineage: plan.Appended(node, op.Key),
	}
	if op.Scan {
		traits.Kind = plan.ExpandsTuples
	}
	return traits
}

// Origins implements plan.Tracer.
func (op *StateQuery) Origins(node *plan.Node, field int) ([]plan.Origin, bool) {
	width := len(node.Inputs[0].From.Schema)
	if field < width {
		return node.OriginsByLineage(field)
	}
	writer := op.State.Writer
	stored := writer.Schema.Find(op.State.Columns[op.Values[field-width]].Name)
	if stored < 0 {
		return nil, false
	}
	return []plan.Origin{{Node: writer, Field: stored}}, true
}

// References implements plan.Referrer.
func (op *StateQuery) References(node *plan.Node) (pairs [][2]plan.Origin) {
	for i, field := range op.Key {
		pairs = append(pairs, [2]plan.Origin{{Node: node.Inputs[0].From, Field: field}, {Node: op.State.Writer, Field: i}})
	}
	return pairs
}

// Reads implements plan.Op.
func (op *StateQuery) Reads(r *plan.Reads) {
	r.PassedOn()
	r.Fields(op.Key...)
	if op.Scan || op.Required {
		r.All() // A tuple that makes too many, or finds no row, is a dead letter, which shows every field.
	}
}

// NewOperator implements exec.Op.
func (op *StateQuery) NewOperator(c *exec.Context) exec.Operator {
	var rows rowFinder
	switch inQuery := c.Query() != nil; {
	case op.Scan && inQuery:
		return newSnapshotScanOperator(c, op)
	case op.Scan:
		return newScanOperator(c, op)
	case inQuery:
		rows = newSnapshotLookups(c, op.State)
	default:
		rows = c.State(op.State).Lookups
	}
	return &lookupOperator{
		Context: c, op: op, rows: rows, keys: exec.NewKeyEncoder(exec.Positions(len(op.Key))),
		converted: column.NewTable(op.State.Columns[:op.State.KeyCount]).Cols,
		values:    newValueTable(c).Cols,
	}
}

// rowFinder is a stream's exec.LookupCache, or a query's snapshotLookups.
type rowFinder interface {
	LookUp(ctx context.Context, now int64, lookup exec.Lookup) error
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
	op        *StateQuery
	rows      rowFinder
	keys      exec.KeyEncoder
	converted []*column.Vector
	values    []*column.Vector

	keyCols, cols     []*column.Vector
	findable, without column.Selection
	// found is by row of the present vector, and is used only if the row is required.
	found    []bool
	kept     column.Selection
	failures []expr.Failure
}

func (s *lookupOperator) Receive(_ int, rows column.Rows) error {
	key := s.keyInStateTypes(rows)
	for _, col := range s.values {
		if col != nil {
			col.Reset()
			col.AppendNulls(rows.Len)
		}
	}
	lookup := exec.Lookup{Keys: s.keys.Encode(key), Sel: key.Sel, Fields: s.op.Values, Out: s.values}
	if s.op.Required {
		s.found = append(s.found[:0], make([]bool, rows.Len)...)
		lookup.Found = s.found
	}
	if s.written != nil {
		s.rows = s.written.Below()
	}
	if err := s.rows.LookUp(s.Ctx(), s.ExpiryTime(), lookup); err != nil {
		return err
	}
	if s.written != nil {
		s.written.LookUp(lookup)
	}
	if s.op.Required {
		if err := s.rejectMissing(rows); err != nil {
			return err
		}
		rows.Sel = s.kept
	}
	s.cols = append(append(s.cols[:0], rows.Cols...), s.values...)
	rows.Cols = s.cols
	return s.Emit(rows)
}

// rejectMissing makes dead letters of the tuples that have found no row, and lists the others in kept.
func (s *lookupOperator) rejectMissing(rows column.Rows) error {
	s.kept, s.failures = s.kept[:0], s.failures[:0]
	for _, row := range rows.Sel {
		if s.found[row] {
			s.kept = append(s.kept, row)
			continue
		}
		state := s.op.State
		key := column.Pick(s.InputSchema(), s.op.Key)
		for i := range key {
			key[i].Name = state.Columns[i].Name
		}
		cause := fmt.Errorf("the state %q has no row for %s", state.Name, codec.AppendTuple(nil, key, column.Pick(rows.Cols, s.op.Key), int(row)))
		s.failures = append(s.failures, expr.Failure{Row: row, Err: cause})
	}
	return s.Reject(exec.CodeMissing, rows, s.failures)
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
				if !appendEqualValue(converted, field, int(row)) {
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

// appendEqualValue appends a number or a time, or an array of them, in dst's type, unless that has no value equal to it.
func appendEqualValue(dst, src *column.Vector, row int) bool {
	switch {
	case src.IsNull(row):
		dst.AppendNull()
		return true
	case src.Type.IsArray:
		start := dst.Elems.Len()
		for elem := src.Spans[row].Start; elem < src.Spans[row].End; elem++ {
			if !appendEqualValue(dst.Elems, src.Elems, int(elem)) {
				return false
			}
		}
		dst.AppendSpan(start, dst.Elems.Len())
		return true
	case src.Type.HoldsTimes():
		// One side is a date, so only a midnight has an equal.
		isMidnight := column.DateOf(src.Ints[row]) == src.Ints[row]
		if isMidnight {
			dst.AppendInt(src.Ints[row])
		}
		return isMidnight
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

// scanOperator emits each tuple once for each row in this partition's share of the state. It copies that share when
// the batch's first tuple comes, as the previous batch left it.
type scanOperator struct {
	rowExpander
	loopReader
	op   *StateQuery
	rows *exec.LookupCache

	hasCopied bool
	// share has the chosen values of the partition's rows, of which there are shareRows. It spills if it must.
	share     exec.Buffer
	shareRows int
	// beforeLoop takes its place in the loop that writes the state. It has all of the rows' fields, and stays in memory.
	beforeLoop *column.Table
}

func newScanOperator(c *exec.Context, op *StateQuery) *scanOperator {
	width := len(c.InputSchema())
	return &scanOperator{
		rowExpander: rowExpander{expander: newExpander(c)}, op: op, rows: c.State(op.State).Lookups,
		share: c.NewBuffer(c.Node.Schema[width:], c.LiveOutput()[width:]),
	}
}

func (s *scanOperator) ReadThrough(written *exec.Overlay) {
	s.written = written
	written.KeepInMemory()
}

func (s *scanOperator) Finish() error {
	s.share.Clear()
	s.hasCopied, s.shareRows, s.beforeLoop = false, 0, nil
	return nil
}

func (s *scanOperator) copyShare() error {
	s.hasCopied = true
	if s.written == nil {
		return s.rows.ScanPartition(s.Context, s.op.Values, func(rows column.Rows) error {
			s.shareRows += len(rows.Sel)
			return s.share.Add(rows)
		})
	}
	s.beforeLoop = column.NewTable(s.op.State.Fields())
	return s.rows.ScanPartition(s.Context, exec.Positions(len(s.beforeLoop.Cols)), func(rows column.Rows) error {
		s.beforeLoop.Append(rows)
		return s.Hold(s.beforeLoop.Size())
	})
}

func (s *scanOperator) Receive(_ int, rows column.Rows) (err error) {
	if !s.hasCopied {
		if err := s.copyShare(); err != nil {
			return err
		}
	}
	// If the whole share is in one table, the output of several tuples can go into one vector.
	whole, count := s.share.OnlyTable(), s.shareRows
	if s.written != nil {
		whole = s.written.PartitionRows(s.beforeLoop, s.Partition.Index, s.Node.Stage.Parallelism, s.op.Values)
		count = whole.Len
	}
	for _, row := range rows.Sel {
		switch {
		case s.ExceedsFanOut(uint64(count)):
			err = s.Reject(exec.CodeExpression, rows, []expr.Failure{{Row: row, Err: s.FanOutError()}})
		case whole != nil:
			err = s.expandRow(rows, row, whole.Cols, 0, int32(count))
		default:
			err = s.share.ForEachTable(func(table *column.Table) error { return s.expandByTable(rows, row, table) })
		}
		if err != nil {
			return err
		}
	}
	if whole == nil {
		return nil
	}
	return s.flushRows(rows, whole.Cols)
}

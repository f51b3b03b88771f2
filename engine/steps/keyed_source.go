package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// noVersion is the position of the version in a source that has none.
const noVersion = -1

// checkKeyedSource plans the table of a source that has a key.
func checkKeyedSource(c *plan.Checker, name topology.Name, source *topology.Source) plan.Tuples {
	key, _ := c.Pick(source.Key)
	for i, position := range key {
		refuseNullable(c, source, source.Key[i], position, "key")
	}
	version := checkVersion(c, source, key)
	op := &KeyedSource{Source: c.In.Node.Op.(*plan.Spout).Source}
	if source.DeleteIf.Syntax != nil {
		op.DeleteIf = c.CompileCondition("delete_if", source.DeleteIf)
	}
	if slices.Contains(key, -1) {
		return c.In
	}

	op.Fields = slices.Concat(key, plan.PositionsExcept(c.Input(), key))
	op.Version = slices.Index(op.Fields, version)
	rows := c.Replace(op, column.Pick(c.Input(), op.Fields), plan.Gather(key, plan.Global))
	op.State = c.WriteState(name, rows, len(key), nil)
	if op.State == nil {
		return c.In
	}
	c.ApplyStorage(op.State, source.Storage)
	op.State.Progress = c.AddInternalState(rows.Node, "final", &plan.State{
		Columns: column.Schema{{Name: "times seen", Type: column.Int.Type()}}, ValueCount: 1, Resident: true, Role: layout.Companion,
	})
	op.State.Defaults = map[int]*column.Vector{}
	for at, position := range op.Fields {
		op.State.Defaults[at] = source.Fields[position].Default
	}
	if op.Version != noVersion && op.DeleteIf != nil {
		op.Tombstones = c.AddInternalState(rows.Node, "tombstones", &plan.State{
			Columns:  append(slices.Clip(op.State.Columns[:len(key)]), op.State.Columns[op.Version]),
			KeyCount: len(key), ValueCount: 1, PartitionedBy: len(key), TTL: source.TTL, Role: layout.Tombstones, Settings: name.Text,
		})
	}

	// A state has its key first, and streams see the fields in the order in which the source declares them.
	declared := &Map{Keep: make([]int, len(op.Fields))}
	for at, position := range op.Fields {
		declared.Keep[position] = at
	}
	var edge plan.Edge
	if source.Postgres != nil {
		addMirror(c, op.State, source)
		// A row can move from one key to another, so the source stays in one partition, however many its streams have.
		edge = plan.Gather(exec.Positions(len(key)), plan.Global)
	}
	edge.From = rows.Node
	return plan.Tuples{Node: c.AddHiddenNode(c.At, declared, c.Input(), edge)}
}

// checkVersion returns the position of the source's version among its fields.
func checkVersion(c *plan.Checker, source *topology.Source, key []int) int {
	name := source.Version
	positions, fields := c.Pick([]topology.Name{name})
	switch t := fields[0].Type; {
	case positions[0] < 0:
		return noVersion
	case slices.Contains(key, positions[0]):
		c.Report(name.At, "the version %q is part of the key, so no tuple could replace a row of another version; take it out of the key", name.Text)
	case !t.HasOrder() || t.IsArray:
		c.Report(name.At, "the version %q is %s; it must be a value that rises, such as an int or a timestamp", name.Text, t)
	default:
		refuseNullable(c, source, name, positions[0], "version")
	}
	return positions[0]
}

func refuseNullable(c *plan.Checker, source *topology.Source, name topology.Name, position int, role string) {
	if position >= 0 && source.Fields[position].Nullable && source.Fields[position].Default == nil {
		c.Report(name.At, `a source's %s cannot be null, and %q can; remove "or null" from its type, or give it a default`, role, name.Text)
	}
}

// KeyedSource applies a source's tuples to its table, in order, and emits those that have made or changed a row.
type KeyedSource struct {
	// Source is the position in the plan's sources.
	Source int
	// State has the rows. Its Progress has a row once any of them has been found to be final, here or by a sweep.
	State *plan.State
	// Fields has the position in the input of each of the state's fields.
	Fields []int
	// Version is a position in the state's fields, or noVersion.
	Version  int
	DeleteIf *expr.Expr // or nil
	// Tombstones has the key and the version of each row that DeleteIf has removed, so that an older tuple which comes
	// late does not bring the row back. It is nil unless the source has both.
	Tombstones *plan.State
}

// Traits implements plan.Op.
func (op *KeyedSource) Traits(*plan.Node) plan.Traits {
	return plan.Traits{MayDrop: true, VersionsOf: op.State, Lineage: func(field int) plan.Lineage { return plan.CopyOf(op.Fields[field]) }}
}

// Reads implements plan.Op.
func (op *KeyedSource) Reads(r *plan.Reads) {
	r.All()
	r.Expressions(op.DeleteIf)
}

type keyedSourceOperator struct {
	*exec.Context
	op       *KeyedSource
	deleteIf deleteCondition
	state    *exec.State
	table    *exec.KeyedState
	// tombstones is nil if the op has none.
	tombstones *exec.KeyedState
	keys       exec.KeyEncoder

	// The rest describes the present vector. cols has its fields in the state's order, and slots and tombstoneSlots have an
	// entry for each selected tuple.
	cols                  []*column.Vector
	slots, tombstoneSlots []int32
	changed               []int32
	written               column.Selection
	// changes is nil unless views read the source.
	changes *sourceChanges
	// applier is nil until a connector has given the source changes.
	applier *changeApplier
}

// NewOperator implements exec.Op.
func (op *KeyedSource) NewOperator(c *exec.Context) exec.Operator {
	s := &keyedSourceOperator{
		Context: c, op: op, deleteIf: newDeleteCondition(c, op.DeleteIf), state: c.State(op.State), table: c.KeyedState(op.State),
		keys: exec.NewKeyEncoder(op.Fields[:op.State.KeyCount]), cols: make([]*column.Vector, len(op.Fields)),
	}
	if op.Tombstones != nil {
		s.tombstones = c.KeyedState(op.Tombstones)
	}
	return s
}

// Start comes after the views' operators have been made, and so have asked for the source's changes.
func (s *keyedSourceOperator) Start() error {
	if s.changes == nil && s.state.Followers != nil {
		s.changes = newSourceChanges(s.op.State, s.state.Followers[s.Partition.Index])
	}
	return nil
}

func (s *keyedSourceOperator) Receive(_ int, rows column.Rows) error {
	if !s.table.Complete && len(rows.Sel) > s.table.ReadLimit() {
		return expr.ErrVectorFull // The stored rows of so many keys could be too large.
	}
	rows, deleting, err := s.deleteIf.evaluate(rows)
	if err != nil {
		return err
	}
	s.markStale()
	return s.apply(rows, deleting, nil)
}

// apply takes tuples, of which delete_if is true of some. If they are a connector's changes, actions has each row's.
func (s *keyedSourceOperator) apply(rows column.Rows, deleting column.Selection, actions []exec.Action) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	if err := s.findRows(rows); err != nil {
		return err
	}
	s.changed, s.written = s.changed[:0], s.written[:0]
	for i, row := range rows.Sel {
		deletes := len(deleting) > 0 && deleting[0] == row
		if deletes {
			deleting = deleting[1:]
		}
		switch {
		case actions != nil && actions[row] != exec.ActionPut:
			s.removeRow(i)
		case s.isOutdated(i, int(row)):
		case deletes:
			s.remove(i, int(row))
		default:
			s.write(i, int(row))
		}
	}
	return s.passOn(rows)
}

// passOn ends a vector. It gives views its changes, and streams the rows that it has written.
func (s *keyedSourceOperator) passOn(rows column.Rows) error {
	if err := s.releaseRows(); err != nil {
		return err
	}
	rows.Cols, rows.Sel = s.cols, s.written
	if err := s.changes.passOn(rows); err != nil {
		return err
	}
	return s.Emit(rows)
}

func (s *keyedSourceOperator) findRows(rows column.Rows) (err error) {
	for at, position := range s.op.Fields {
		s.cols[at] = rows.Cols[position]
	}
	keys := s.keys.Encode(rows)
	s.slots, err = s.table.Find(s.Ctx(), keys)
	if err == nil && s.tombstones != nil {
		s.tombstoneSlots, err = s.tombstones.Find(s.Ctx(), keys)
	}
	return err
}

// releaseRows comes after the last use of the vector's slots.
func (s *keyedSourceOperator) releaseRows() error {
	if err := s.state.StageSlots(s.Partition.Index, s.changed); err != nil {
		return err
	}
	for _, cache := range []*exec.KeyedState{s.table, s.tombstones} {
		if cache == nil {
			continue
		}
		for _, col := range cache.Rows.Cols {
			col.Compact()
		}
		if err := cache.MakeRoom(s.Ctx()); err != nil {
			return err
		}
	}
	return nil
}

// isLive is false of a row that has become final, whose key is new again.
func (s *keyedSourceOperator) isLive(cache *exec.KeyedState, slot int32) bool {
	return cache.Slots[slot].Exists && !cache.HasExpired(slot, s.Batch().Now)
}

// isOutdated reports whether the i-th tuple, which is at this row, has a lower version than its key has come to.
func (s *keyedSourceOperator) isOutdated(i, row int) bool {
	switch {
	case s.op.Version == noVersion:
		return false
	case s.isLive(s.table, s.slots[i]):
		// A row has no version if an update has added that field since it was written.
		stored, slot := s.table.Rows.Cols[s.op.Version], int(s.slots[i])
		return !stored.IsNull(slot) && column.Compare(s.cols[s.op.Version], row, stored, slot) < 0
	default:
		return s.hasTombstone(i) && s.compareWithTombstone(i, row) < 0
	}
}

func (s *keyedSourceOperator) hasTombstone(i int) bool {
	return s.tombstones != nil && s.isLive(s.tombstones, s.tombstoneSlots[i])
}

func (s *keyedSourceOperator) compareWithTombstone(i, row int) int {
	return column.Compare(s.cols[s.op.Version], row, s.tombstones.Rows.Cols[s.op.State.KeyCount], int(s.tombstoneSlots[i]))
}

func (s *keyedSourceOperator) write(i, row int) {
	slot := s.slots[i]
	if s.isLive(s.table, slot) {
		if s.equalsRow(slot, row) {
			return
		}
		s.changes.withdraw(s.table.Rows, slot)
	} else if s.table.Slots[slot].Exists {
		s.State(s.op.State.Progress).Add(s.Batch(), 0, 1)
	}
	s.table.SetRow(slot, s.cols, row)
	s.table.MarkChanged(slot, s.Batch(), true)
	s.changed, s.written = append(s.changed, slot), append(s.written, int32(row))
	if s.hasTombstone(i) {
		s.tombstones.MarkChanged(s.tombstoneSlots[i], s.Batch(), false)
	}
}

func (s *keyedSourceOperator) equalsRow(slot int32, row int) bool {
	for field := s.op.State.KeyCount; field < len(s.cols); field++ {
		if column.Compare(s.cols[field], row, s.table.Rows.Cols[field], int(slot)) != 0 {
			return false
		}
	}
	return true
}

func (s *keyedSourceOperator) removeRow(i int) {
	if slot := s.slots[i]; s.isLive(s.table, slot) {
		s.changes.withdraw(s.table.Rows, slot)
		s.table.MarkChanged(slot, s.Batch(), false)
		s.changed = append(s.changed, slot)
	}
}

// remove leaves a tombstone even if there is no row, since a deletion can overtake the tuple that made its row.
func (s *keyedSourceOperator) remove(i, row int) {
	s.removeRow(i)
	if s.tombstones == nil || s.hasTombstone(i) && s.compareWithTombstone(i, row) == 0 {
		return
	}
	slot, keyCount := s.tombstoneSlots[i], s.op.State.KeyCount
	s.tombstones.SetRow(slot, s.cols[:keyCount], row)
	s.tombstones.Rows.Cols[keyCount].Set(int(slot), s.cols[s.op.Version], row)
	s.tombstones.MarkChanged(slot, s.Batch(), true)
}

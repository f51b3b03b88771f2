package exec

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
)

// A state within both limits is read whole before its first batch, so that no new key costs a read.
const (
	WarmRows  = 50_000
	warmBytes = 16 << 20
)

// orderedRowOverhead is about what a cached row takes beyond its values: its key, its slot, and its place in the indexes.
const orderedRowOverhead = 160

var errTooLargeToWarm = errors.New("the state is too large to read whole")

// State is the engine's view of one state.
type State struct {
	Definition *plan.State
	reader     StateReader
	// Partitions hold the writer's rows, one for each of its partitions, so they need no lock. partition_persist has none.
	Partitions []*KeyedState
	// Lookups holds the rows as the previous batch left them: for lookups, and as partition_persist's only copy.
	// It is nil for any other state that no stream looks up.
	Lookups *LookupCache
	// Staged has what each partition of the writer has for Lookups, until the batch has finished.
	Staged []StagedRows
	// LoopWrites takes the place of Staged if the writer is a partition_persist in a loop.
	LoopWrites *LoopWrites
	warmed     bool
	// Versions is the history that is yet to be taken.
	Versions Versions
	// Followers has, for each of Written, the changes that views are yet to take. It is nil if no view follows the state.
	Followers []*Buffer
	adding    sync.Mutex
	once      sync.Once
	onceErr   error
}

// NewState returns a state with nothing cached. lookedUp says that some stream reads it with state_query.
func NewState(definition *plan.State, reader StateReader, m *Memory, lookedUp bool) *State {
	s := &State{Definition: definition, reader: reader}
	persists := definition.IsReplaced()
	if lookedUp || persists {
		s.Lookups = newLookupCache(definition, reader, m)
	}
	if persists && definition.Writer.Loop != nil {
		s.LoopWrites = newLoopWrites(s, m)
	}
	for range definition.Writer.Stage.Parallelism {
		s.Staged = append(s.Staged, newStagedRows(definition, m))
		if !persists {
			s.Partitions = append(s.Partitions, newKeyedState(definition, reader, m, definition.Aggregation))
		}
	}
	if definition.History > 0 {
		s.Versions.StateRows = column.NewStateRows(definition.Columns)
	}
	return s
}

// Written returns the caches whose changes go to Postgres.
func (s *State) Written() []*KeyedState {
	if s.Partitions != nil {
		return s.Partitions
	}
	return []*KeyedState{s.Lookups.KeyedState}
}

// Caches returns all that hold the state's rows.
func (s *State) Caches() []*KeyedState {
	if s.Lookups == nil {
		return s.Partitions
	}
	return append(slices.Clip(s.Partitions), s.Lookups.KeyedState)
}

// Once calls prepare for the first of the writer's partitions to get here. The others wait for it, and get the same error.
func (s *State) Once(prepare func() error) error {
	s.once.Do(func() { s.onceErr = prepare() })
	return s.onceErr
}

// ScanCommitted is StateReader.Scan, and sees nothing that is yet to be committed.
func (s *State) ScanCommitted(ctx context.Context, limit int, yield func(*column.StateRows) error) error {
	return s.reader.Scan(ctx, s.Definition, limit, yield)
}

// Forget drops all cached rows. Every change must have been confirmed.
func (s *State) Forget() {
	for _, c := range s.Caches() {
		c.forget()
		for _, index := range c.indexes {
			index.forget()
		}
		c.Charge()
	}
	s.warmed = false
}

// Warm fills the empty caches with the whole state, if that is small or is kept in order, and the job has room for it.
func (s *State) Warm(ctx context.Context) error {
	if s.warmed {
		return nil
	}
	s.warmed = true
	defer s.Charge()
	rows, bytes, mostRows, mostBytes, overhead := 0, 0, WarmRows, warmBytes, 0
	m := s.Caches()[0].memory
	if s.isOrdered() {
		// Seeks in a state that is not wholly cached cost reads, and its timers cost an index from then on.
		mostRows, mostBytes, overhead = math.MaxInt32-1, int(m.Ceiling()/2), orderedRowOverhead
	}
	if !s.Definition.Resident {
		mostBytes = int(min(int64(mostBytes), m.Room())) // A job may have many states.
	}
	err := s.reader.Scan(ctx, s.Definition, mostRows+1, func(page *column.StateRows) error {
		rows, bytes = rows+page.Len, bytes+page.Size()+overhead*page.Len
		if rows > mostRows || bytes > mostBytes {
			return errTooLargeToWarm
		}
		s.addStoredRows(page.Rows())
		return nil
	})
	if errors.Is(err, errTooLargeToWarm) {
		return nil
	}
	for _, c := range s.Caches() {
		c.Complete = err == nil
	}
	return err
}

// isOrdered reports whether the state's writer has an OrderedState or Timers on it.
func (s *State) isOrdered() bool { return s.Partitions != nil && s.Partitions[0].indexes != nil }

func (s *State) addStoredRows(rows column.Rows) {
	if s.Lookups != nil {
		s.Lookups.addStoredRows(rows, 0)
	}
	if s.Partitions == nil {
		return
	}
	encoder := NewKeyEncoder(Positions(s.Definition.PartitionedBy))
	for partition, share := range encoder.ByPartition(rows, len(s.Partitions)) {
		rows.Sel = share
		s.Partitions[partition].addStoredRows(rows, 0)
	}
}

// Charge reports the size of the state's caches to the job's account.
func (s *State) Charge() {
	for _, c := range s.Partitions {
		c.Charge()
	}
	if s.Lookups != nil {
		s.Lookups.Charge()
		s.Lookups.baseBytes = s.Lookups.Size()
	}
}

// Pending returns how many rows have changed since the last Take, and about how many bytes they and the running batch's
// versions have. The versions of earlier batches are copies already, and are left out.
func (s *State) Pending() (rows, bytes int) {
	for _, c := range s.Written() {
		moreRows, moreBytes := c.Pending()
		rows, bytes = rows+moreRows, bytes+moreBytes+len(c.changed)*c.slotSize()
	}
	return rows, bytes
}

// WriteChanges writes the changed rows into the batch's transaction, a piece at a time, and keeps them cached.
func (s *State) WriteChanges(ctx context.Context) error {
	for _, c := range s.Written() {
		if !c.hasChanges() {
			continue
		}
		if err := c.writeChanges(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

// EndBatch records the batch's versions.
func (s *State) EndBatch(batch *Batch) {
	if s.Definition.History > 0 {
		for _, c := range s.Written() {
			// Several turns, tuples of a keyed source, members of a set or parts of an erasure may have changed one row.
			writer := s.Definition.Writer
			if writer.Loop != nil || writer.View != nil || writer.Traits.VersionsOf != nil || s.Definition.Role == layout.Companion || batch.Erasure != nil {
				c.dropRepeatedChanges()
			}
			column.SortByKey(c.changed, c.Keys.Key) // as in sortDirty
			c.appendVersions(&s.Versions, c.changed, batch)
		}
	}
	for _, c := range s.Partitions {
		c.endBatch(s.reader)
	}
	if s.Lookups != nil {
		s.Lookups.endBatch(s.reader)
	}
}

// DropRemoved frees the slots of removed rows if the state is kept in order, as windows are: its keys come and go, and
// would otherwise fill the cache. The changes up to the confirmed batch are committed.
func (s *State) DropRemoved(confirmed column.BatchID) {
	if !s.isOrdered() {
		return
	}
	for _, c := range s.Caches() {
		c.dropRemoved(confirmed)
	}
}

// Take returns the rows that have changed since the last call, and reports whether there are any.
func (s *State) Take() (StateChanges, bool) {
	// If a later batch has written the rows in pieces, only the versions of earlier batches are left.
	if len(s.Versions.At) == 0 && !slices.ContainsFunc(s.Written(), (*KeyedState).hasChanges) {
		return StateChanges{}, false
	}
	changes := newStateChanges(s.Definition)
	changes.Versions, s.Versions = s.Versions, changes.Versions
	for _, c := range s.Written() {
		c.take(&changes)
	}
	return changes, true
}

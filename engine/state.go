package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// A state within both limits is read whole before its first batch, so that no new key costs a read.
const (
	warmRows  = 50_000
	warmBytes = 16 << 20
)

var errTooLargeToWarm = errors.New("the state is too large to read whole")

// state is the engine's view of one state.
type state struct {
	definition *plan.State
	reader     StateReader
	// shards hold the writer's rows, one for each of its partitions, so they need no lock. partition_persist has none.
	shards []*cache
	// published holds the rows as the previous batch left them: for lookups, and as partition_persist's only copy.
	// It is nil for an aggregate that no stream looks up.
	published *publishedRows
	// staged has what each partition of the writer has for published, until the batch has finished.
	staged []stagedRows
	// turns takes the place of staged if the writer is a partition_persist in a loop.
	turns  *turnRows
	warmed bool
	// bypassed says that the batch has changed rows which are not in the caches.
	bypassed bool
	// versions is the history that is yet to be taken.
	versions Versions
}

type stagedRows struct{ stored, removed buffer }

func isLookedUp(streams *plan.Flow, definition *plan.State) bool {
	return slices.ContainsFunc(streams.Nodes, func(node *plan.Node) bool {
		query, ok := node.Op.(*plan.StateQuery)
		return ok && query.State == definition
	})
}

func newState(definition *plan.State, reader StateReader, lookedUp bool) *state {
	s := &state{definition: definition, reader: reader}
	_, persists := definition.Writer.Op.(*plan.Persist)
	if lookedUp || persists {
		s.published = newPublishedRows(definition, reader)
	}
	if persists && definition.Writer.Loop != nil {
		s.turns = &turnRows{latest: newOverlay(definition)}
	}
	all := buffer{schema: definition.Fields(), live: slices.Repeat([]bool{true}, len(definition.Fields()))}
	keys := buffer{schema: all.schema[:definition.KeyCount], live: all.live}
	for range definition.Writer.Stage.Parallelism {
		s.staged = append(s.staged, stagedRows{all, keys})
		if !persists {
			s.shards = append(s.shards, newCache(definition, reader, definition.Aggregation))
		}
	}
	if definition.History > 0 {
		s.versions.StateRows = column.NewStateRows(definition.Columns)
	}
	return s
}

func newReadOnlyState(definition *plan.State, reader StateReader) *state {
	return &state{definition: definition, published: newPublishedRows(definition, reader)}
}

// written returns the caches whose changes go to Postgres.
func (s *state) written() []*cache {
	if s.shards != nil {
		return s.shards
	}
	return []*cache{s.published.cache}
}

func (s *state) caches() []*cache {
	if s.published == nil {
		return s.shards
	}
	return append(slices.Clip(s.shards), s.published.cache)
}

func (s *state) forget() {
	for _, c := range s.caches() {
		c.keepOnly(nil)
	}
	s.warmed, s.bypassed = false, false
}

// warm fills the empty caches with the whole state, if that is small or resident.
func (s *state) warm(ctx context.Context) error {
	if s.warmed {
		return nil
	}
	s.warmed = true
	rows, bytes, limit := 0, 0, warmRows+1
	if s.definition.Resident {
		limit = 0
	}
	err := s.reader.Scan(ctx, s.definition, limit, func(piece *column.StateRows) error {
		if rows, bytes = rows+piece.Len, bytes+piece.Size(); limit > 0 && (rows > warmRows || bytes > warmBytes) {
			return errTooLargeToWarm
		}
		s.load(piece.Rows())
		return nil
	})
	if errors.Is(err, errTooLargeToWarm) {
		return nil
	}
	for _, c := range s.caches() {
		c.complete, c.renumbered, c.survivors = err == nil, c.renumbered+1, nil
	}
	return err
}

func (s *state) load(rows column.Rows) {
	if s.published != nil {
		s.published.load(rows, 0)
	}
	if s.shards == nil {
		return
	}
	encoder := newKeyEncoder(positions(s.definition.PartitionedBy))
	for shard, share := range encoder.divide(rows, len(s.shards)) {
		rows.Sel = share
		s.shards[shard].load(rows, 0)
	}
}

// publish lets lookups see a batch that has finished.
func (s *state) publish(ctx context.Context, batch *Batch) error {
	if s.published == nil {
		return nil
	}
	write := func(exists bool) inlet {
		return func(rows column.Rows) error { return s.published.write(ctx, rows, batch, exists, s.shards == nil) }
	}
	if s.turns != nil {
		return s.turns.drain(write(true), write(false))
	}
	for i := range s.staged {
		if err := s.staged[i].stored.drain(defaultVectorSize, write(true)); err != nil {
			return err
		}
		if err := s.staged[i].removed.drain(defaultVectorSize, write(false)); err != nil {
			return err
		}
	}
	return nil
}

// endBatch records the batch's versions, and tidies up.
func (s *state) endBatch(batch *Batch) {
	if s.definition.History > 0 {
		for _, c := range s.written() {
			if s.definition.Writer.Loop != nil {
				// Several turns may have changed one row, which has one version for the batch.
				slices.Sort(c.changed)
				c.changed = slices.Compact(c.changed)
			}
			c.appendRows(s.versions.StateRows, c.changed)
			for _, id := range c.changed {
				s.versions.At, s.versions.Gone = append(s.versions.At, batch.Now), append(s.versions.Gone, !c.slots[id].exists)
			}
			c.changed = c.changed[:0]
		}
	}
	if s.definition.Resident {
		for _, c := range s.caches() {
			c.dropRemoved()
		}
	}
}

func (s *state) take() (StateChanges, bool) {
	if !slices.ContainsFunc(s.written(), func(c *cache) bool { return len(c.dirty)+c.deletes.Len() > 0 }) {
		return StateChanges{}, false
	}
	columns := s.definition.Columns
	changes := StateChanges{
		State: s.definition, Inserts: column.NewStateRows(columns), Updates: column.NewStateRows(columns),
		Deletes: column.NewVector(column.Bytes.Type()), Versions: s.versions,
	}
	if s.definition.History > 0 {
		s.versions = Versions{StateRows: column.NewStateRows(columns)}
	}
	for _, c := range s.written() {
		c.take(&changes)
	}
	return changes, true
}

// serialReader lets a query's partitions share one connection.
type serialReader struct {
	mu     sync.Mutex
	reader StateReader
}

func (r *serialReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Lookup(ctx, state, keys)
}

func (r *serialReader) Scan(ctx context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Scan(ctx, state, limit, yield)
}

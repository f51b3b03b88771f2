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
	// shards hold a persistent_aggregate's accumulators, one for each of its partitions, so they need no lock.
	shards []*cache
	// published holds the rows as the previous batch left them: for lookups, and as partition_persist's only copy.
	// It is nil for an aggregate that no stream looks up.
	published *publishedRows
	// staged has what each partition of the writer has for published, until the batch has finished.
	staged []stagedRows
	warmed bool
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
	aggregate, isAggregate := definition.Writer.Op.(*plan.Aggregate)
	if lookedUp || !isAggregate {
		s.published = newPublishedRows(definition, reader)
	}
	all := buffer{schema: definition.Fields(), live: slices.Repeat([]bool{true}, len(definition.Fields()))}
	for range definition.Writer.Stage.Parallelism {
		s.staged = append(s.staged, stagedRows{all, all})
		if isAggregate {
			s.shards = append(s.shards, newCache(definition, reader, aggregate.Aggregation))
		}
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
	s.warmed = false
}

// warm fills the empty caches with the whole state, if that is small.
func (s *state) warm(ctx context.Context) error {
	if s.warmed {
		return nil
	}
	s.warmed = true
	rows, bytes := 0, 0
	err := s.reader.Scan(ctx, s.definition, warmRows+1, func(piece *column.StateRows) error {
		if rows, bytes = rows+piece.Len, bytes+piece.Size(); rows > warmRows || bytes > warmBytes {
			return errTooLargeToWarm
		}
		s.load(piece.Rows())
		return nil
	})
	if errors.Is(err, errTooLargeToWarm) {
		return nil
	}
	for _, c := range s.caches() {
		c.complete = err == nil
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
	encoder := newKeyEncoder(positions(s.definition.KeyCount))
	keys, shares := encoder.encode(rows), make([]column.Selection, len(s.shards))
	for i, row := range rows.Sel {
		shard := partitionOf(keys.Text(i), len(shares))
		shares[shard] = append(shares[shard], row)
	}
	for shard, share := range shares {
		rows.Sel = share
		s.shards[shard].load(rows, 0)
	}
}

// publish lets lookups see a batch that has finished.
func (s *state) publish(ctx context.Context, batchID int64) error {
	if s.published == nil {
		return nil
	}
	write := func(exists bool) inlet {
		return func(rows column.Rows) error { return s.published.write(ctx, rows, batchID, exists, s.shards == nil) }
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

func (s *state) take() (StateChanges, bool) {
	if !slices.ContainsFunc(s.written(), func(c *cache) bool { return len(c.dirty) > 0 }) {
		return StateChanges{}, false
	}
	columns := s.definition.Columns
	changes := StateChanges{s.definition, column.NewStateRows(columns), column.NewStateRows(columns), column.NewVector(column.Bytes.Type())}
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

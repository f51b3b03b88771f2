package registry

import (
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/store"
)

// StoredChanges gives the engine's changes of a state to its table, which is one of these.
func StoredChanges(tables []*store.Table, c engine.StateChanges) store.Changes {
	changes := store.Changes{
		Table: tables[c.State.Index], Inserts: c.Inserts, Updates: c.Updates, Deletes: c.Deletes,
		Versions: store.Versions(c.Versions), IndexTimes: c.IndexTimes,
	}
	if c.Appends != nil {
		changes.Appends, changes.Lists = c.Appends, c.State.Aggregation.Lists()
	}
	return changes
}

// StoredChunk returns a chunk of a feed as the store takes it.
func StoredChunk(c engine.FeedChunk) store.Chunk {
	return store.Chunk{Feed: c.Feed, BatchID: c.BatchID, Start: int64(c.First), Stop: int64(c.First + c.Count), Data: c.Data}
}

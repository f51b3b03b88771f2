package log

import (
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/store"
)

// ConnectorCounts follows the batches that connectors appended until they are committed, so that the commit can tell each
// connector how many of its tuples the steps have rejected. The zero value follows none.
type ConnectorCounts struct {
	batches map[store.BatchID]connectorBatch
}

type connectorBatch struct {
	mark *LoadMark
	// rejected is how many dead letters the batch brought with it, which the connector has counted already.
	rejected int
}

// Add takes note of a batch that has run, if its entry is a connector's.
func (c *ConnectorCounts) Add(e *Entry, batch *engine.Batch) {
	if e.Load == nil {
		return
	}
	if c.batches == nil {
		c.batches = map[store.BatchID]connectorBatch{}
	}
	c.batches[batch.ID] = connectorBatch{e.Load, len(batch.Rejected)}
}

// CountDeadLetters adds a chunk of dead letters to a commit's counts, if steps made them of a connector's tuples.
func (c *ConnectorCounts) CountDeadLetters(work *store.Work, chunk engine.FeedChunk) {
	batch, found := c.batches[chunk.BatchID]
	if !found || chunk.First < batch.rejected {
		return
	}
	if work.Rejections == nil {
		work.Rejections = map[store.LoadID]int64{}
	}
	work.Rejections[batch.mark.ID] += int64(chunk.Count)
}

// Finish adds the tuples that were rejected elsewhere, and are no dead letters of their own, and forgets the batches.
func (c *ConnectorCounts) Finish(work *store.Work) {
	for _, batch := range c.batches {
		for code, count := range batch.mark.Unlisted {
			work.DeadLetters[code] += count
		}
	}
	clear(c.batches)
}

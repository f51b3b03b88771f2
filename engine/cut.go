package engine

import "github.com/tine-stream/tine/engine/column"

// CountBatches returns how many batches a push makes under a batch_size, which is 0 for none.
// A source that the push does not name is nil.
func CountBatches(sources []*column.Table, batchSize int) int {
	batches := 1
	for _, table := range sources {
		if table != nil && batchSize > 0 && table.Len > 0 {
			batches = max(batches, (table.Len-1)/batchSize+1)
		}
	}
	return batches
}

// CutBatch returns the sources of one of a push's batches: that run of each source that the push names.
func CutBatch(sources []*column.Table, batchSize, index int) []*column.Table {
	if CountBatches(sources, batchSize) == 1 {
		return sources
	}
	part, start := make([]*column.Table, len(sources)), index*batchSize
	for i, table := range sources {
		if table != nil {
			part[i] = table.Slice(min(start, table.Len), min(start+batchSize, table.Len))
		}
	}
	return part
}

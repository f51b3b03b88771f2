package exec

import (
	"maps"
	"slices"
)

// AnyPartition stands for partitions that cannot be named: those of tuples that come from several, or those of a source
// whose brokers have yet to answer. No time is ever known for it, so a window that waits for it stands still.
const AnyPartition int32 = -1

// PartitionMark tells event-time windows where a batch from a topic stands among the topic's partitions.
type PartitionMark struct {
	// Source and Partition are where the batch's tuples come from.
	Source    string `json:"source"`
	Partition int32  `json:"partition"`
	// Behind has, for that source and perhaps others, the partitions that still have a backlog after the batch.
	Behind map[string][]int32 `json:"behind"`
}

// Unfinished returns the mark of a batch that leaves some of its entry's tuples to the next. The mark may be nil.
func (m *PartitionMark) Unfinished() *PartitionMark {
	if m == nil || slices.Contains(m.Behind[m.Source], m.Partition) {
		return m
	}
	behind := map[string][]int32{}
	maps.Copy(behind, m.Behind)
	behind[m.Source] = append(slices.Clip(behind[m.Source]), m.Partition)
	return &PartitionMark{m.Source, m.Partition, behind}
}

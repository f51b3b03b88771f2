package steps

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
)

const (
	// backlogField is where a clock's row has its backlog as JSON, if the window awaits any source.
	backlogField  = 3
	backlogFormat = 1
)

// backlog holds a window's watermark back while partitions of a topic have records that are not in the log yet. Without it,
// the partition that is read first would make the others' tuples late. The times are the window's own, taken from the tuples
// that reach it, so it does not matter how steps have computed them.
//
// A clock has a backlog only while some partition is behind.
type backlog struct {
	Format int `json:"format"`
	// Reached is where the watermark would be if it did not wait.
	Reached int64                     `json:"reached"`
	Sources map[string]*sourceBacklog `json:"sources"`
}

type sourceBacklog struct {
	Behind []int32 `json:"behind"`
	// Reached is where each partition alone would have brought the watermark.
	Reached map[int32]int64 `json:"reached"`
}

// parseBacklog leaves out the sources that an update has taken from the window.
func parseBacklog(stored string, awaited []string) (*backlog, error) {
	b := &backlog{Format: backlogFormat, Reached: exec.NoWatermark, Sources: map[string]*sourceBacklog{}}
	if stored == "" {
		return b, nil
	}
	if err := json.Unmarshal([]byte(stored), b); err != nil || b.Format != backlogFormat {
		return nil, fmt.Errorf("this version of tine cannot read which partitions the window waits for: %s", stored)
	}
	maps.DeleteFunc(b.Sources, func(name string, _ *sourceBacklog) bool { return !slices.Contains(awaited, name) })
	return b, nil
}

// add takes a batch whose tuples would bring the watermark to reached. Its mark may be nil.
func (b *backlog) add(mark *exec.PartitionMark, reached int64, awaited []string) {
	b.Reached = max(b.Reached, reached)
	if mark == nil {
		return
	}
	for name, behind := range mark.Behind {
		switch {
		case len(behind) == 0 || !slices.Contains(awaited, name):
			delete(b.Sources, name)
		case b.Sources[name] == nil:
			b.Sources[name] = &sourceBacklog{Behind: behind, Reached: map[int32]int64{}}
		default:
			b.Sources[name].Behind = behind
		}
	}
	if source := b.Sources[mark.Source]; source != nil && mark.Partition != exec.AnyPartition {
		source.Reached[mark.Partition] = max(source.reachedBy(mark.Partition), reached)
	}
}

func (s *sourceBacklog) reachedBy(partition int32) int64 {
	if reached, known := s.Reached[partition]; known {
		return reached
	}
	return exec.NoWatermark
}

// slowest returns how far the watermark may go.
func (b *backlog) slowest() int64 {
	slowest := b.Reached
	for _, source := range b.Sources {
		for _, partition := range source.Behind {
			slowest = min(slowest, source.reachedBy(partition))
		}
	}
	return slowest
}

// encode returns nothing once no partition is behind.
func (b *backlog) encode() string {
	if len(b.Sources) == 0 {
		return ""
	}
	text, _ := json.Marshal(b) // numbers and strings always marshal
	return string(text)
}

// awaitPartitions returns how far a batch's tuples bring the watermark, if without waiting it would be to reached, and the
// backlog that is left.
func (c *clock) awaitPartitions(reached int64) (int64, string) {
	mark := c.ctx.Batch().Partitions
	if len(c.op.Awaits) == 0 || mark == nil && c.before.backlog == "" {
		return reached, ""
	}
	b, _ := parseBacklog(c.before.backlog, c.op.Awaits) // StartBatch has checked it.
	b.add(mark, reached, c.op.Awaits)
	return b.slowest(), b.encode()
}

func (c *clock) storedBacklog() string {
	if len(c.op.Awaits) == 0 || c.row.Rows.Cols[backlogField].IsNull(0) {
		return ""
	}
	return string(c.row.Rows.Cols[backlogField].Text(0))
}

func (c *clock) storeBacklog(encoded string) {
	if len(c.op.Awaits) > 0 {
		c.row.SetBytes(0, backlogField, []byte(encoded))
		c.row.Rows.Cols[backlogField].Compact()
	}
}

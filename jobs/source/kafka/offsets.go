package kafka

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/store"
)

const offsetsFormat = 1

// offsets is how far a source has read a topic. It is stored as one checkpoint, whose name has the connection and the topic.
// So an update that changes either starts afresh, and one that changes it back counts nothing twice.
type offsets struct {
	Format int `json:"format"`
	// ClusterID and TopicID, unless empty, say which topic of that name the offsets belong to.
	ClusterID string `json:"cluster_id,omitempty"`
	TopicID   string `json:"topic_id,omitempty"`
	// SkipLost is the highest of the source's skip_lost that has had its effect.
	SkipLost   int        `json:"skip_lost,omitempty"`
	Partitions []position `json:"partitions"`

	name string
	// stored is the checkpoint's value, or empty while the source has not started on the topic.
	stored string
}

// position is how far one partition has been read.
type position struct {
	Next int64 `json:"next"`
	// Epoch is that of the leader which wrote the record before Next, or noEpoch if that is not known.
	Epoch int32 `json:"epoch"`
	// Unread is how many offsets were known to follow. It is all that tells what a deleted topic has taken with it.
	Unread int64 `json:"unread,omitempty"`
	// CutTo, unless nil, is an offset before Next that the partition was seen to end at. It is stored because new records
	// can soon hide that.
	CutTo *int64 `json:"cut_to,omitempty"`
}

func readOffsets(ctx context.Context, task *connector.Task, settings *topology.Kafka) (*offsets, error) {
	o := &offsets{Format: offsetsFormat, name: connector.FoldName(settings.Connection.Text) + "/" + settings.Topic}
	values, err := task.Checkpoints(ctx, o.name)
	if o.stored = values[o.name]; err != nil || o.stored == "" {
		return o, err
	}
	if err := json.Unmarshal([]byte(o.stored), o); err != nil || o.Format != offsetsFormat {
		return nil, connector.Failed(fmt.Errorf("the stored offsets have format %d, and this version of tine reads format %d", o.Format, offsetsFormat))
	}
	return o, nil
}

// move returns what stores the offsets as they are now. If that fails, they must be read again.
func (o *offsets) move() store.CheckpointMove {
	value, _ := json.Marshal(o) // numbers and strings always marshal
	move := store.CheckpointMove{Name: o.name, From: o.stored, To: string(value)}
	o.stored = move.To
	return move
}

// save stores the offsets, if they have changed, with no batch.
func (o *offsets) save(ctx context.Context, task *connector.Task) error {
	if move := o.move(); move.From != move.To {
		return task.Store.MoveCheckpoints(ctx, task.Job.ID, task.Change(move))
	}
	return nil
}

// lag adds up how far the partitions are from these ends.
func (o *offsets) lag(ends []int64) (lag int64) {
	for p, end := range ends[:min(len(ends), len(o.Partitions))] {
		lag += max(end-o.Partitions[p].Next, 0)
	}
	return lag
}

func positionsAt(offsets []int64) []position {
	positions := make([]position, len(offsets))
	for p, offset := range offsets {
		positions[p] = position{Next: offset, Epoch: noEpoch}
	}
	return positions
}

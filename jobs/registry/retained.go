package registry

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/store"
)

// Retain returns how long the job keeps its batches and its feeds. A rebuild's longer time holds from the rebuild's start,
// or sweeps would remove what it has passed before it takes over.
func (j *Job) Retain() (retain time.Duration, forever bool) {
	for _, version := range []*Job{j, j.Rebuild()} {
		if version != nil && version.Plan != nil {
			retain = max(retain, version.Plan.Retain)
		}
	}
	return retain, retain == topology.Forever
}

// Retained is what a job that retains forever has stored. The server's limits remove none of it, so they are reported instead.
type Retained struct {
	BatchesBytes, OutputsBytes int64
	// PastLimits has the flags of the limits that it has passed.
	PastLimits []string
}

// Retained returns nil unless the job retains forever, and has not just been deleted.
func (j *Job) Retained(ctx context.Context) (*Retained, error) {
	if _, forever := j.Retain(); !forever {
		return nil, nil
	}
	batches, outputs, err := j.config.Store.RetainedBytes(ctx, j.ID)
	if errors.Is(err, store.ErrNoJob) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := &Retained{BatchesBytes: batches, OutputsBytes: outputs, PastLimits: []string{}}
	if batches > j.config.MaxRetainedBatches {
		r.PastLimits = append(r.PastLimits, "--max-retained-batches")
	}
	if outputs > j.config.MaxRetainedOutputs {
		r.PastLimits = append(r.PastLimits, "--max-retained-outputs")
	}
	return r, nil
}

package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// KeptCommits is how many of a job's commits are remembered.
const KeptCommits = store.KeptCommits

// Commit is one transaction of a job's owner.
type Commit struct {
	FirstBatchID, LastBatchID store.BatchID
	// AcceptedAt is that of the last batch. CommittedAt is when the transaction began.
	AcceptedAt, CommittedAt time.Time
	// Seconds is how long the transaction took, but for its flush.
	Seconds float64
	// Tuples were taken in, and Rows of states written.
	Tuples, Rows int64
	// Steps is empty for a deletion of rows.
	Steps []StepCounts
}

// StepCounts counts the tuples that entered a step, left it, and became its dead letters.
type StepCounts struct {
	// Step is its path in the plan.
	Step            string
	In, Out, Failed int64
}

// Commits returns a job's last commits, newest first.
func (c *Catalog) Commits(ctx context.Context, name string, limit int) ([]Commit, error) {
	j, _, err := c.jobs.Fetch(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	if j.Unusable != nil {
		return nil, j.Unusable
	}
	stored, err := c.store.Commits(ctx, j.ID, limit)
	commits := make([]Commit, len(stored))
	for i, one := range stored {
		commits[i] = Commit{one.FirstID, one.LastID, one.AcceptedAt, one.CommittedAt, one.Seconds, one.Tuples, one.Rows, nameCounts(j.Plan.Streams.Nodes, one.Steps)}
	}
	return commits, joberr.FromStore(err, name)
}

// nameCounts reads the stored counts, which are in, out and failed for each node. Where the planner made several nodes
// of one step, tuples enter the first and leave the last.
func nameCounts(nodes []*plan.Node, flat []int64) []StepCounts {
	if len(flat) != 3*len(nodes) {
		return nil
	}
	var steps []StepCounts
	for _, node := range nodes {
		if node.ChangesOf != nil {
			continue // It only hands a state's changes to views, and is no step of the topology.
		}
		if node.View != nil && node.ID > node.View.State.Writer.ID {
			continue // It writes the view's output, and passes nothing on.
		}
		in, out, failed := flat[3*node.ID], flat[3*node.ID+1], flat[3*node.ID+2]
		if i := slices.IndexFunc(steps, func(s StepCounts) bool { return s.Step == node.Path }); i >= 0 {
			steps[i].Out, steps[i].Failed = out, steps[i].Failed+failed
		} else {
			steps = append(steps, StepCounts{node.Path, in, out, failed})
		}
	}
	return steps
}

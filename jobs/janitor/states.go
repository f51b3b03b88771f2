package janitor

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// shortestLife returns the least time for which a plan keeps anything.
func shortestLife(p *plan.Plan) time.Duration {
	shortest := p.Retain
	for _, state := range p.States {
		for _, life := range []time.Duration{state.TTL, state.History} {
			if life > 0 {
				shortest = min(shortest, life)
			}
		}
	}
	return shortest
}

// sweepStates removes one slice of each state's expired rows and old versions, and reports whether there is more.
func (n *janitor) sweepStates(ctx context.Context, j *registry.Job, c *sweepState) (more bool, err error) {
	count := func(swept store.Swept, sweepErr error) { more, err = more || swept.Full(), errors.Join(err, sweepErr) }
	for _, t := range j.Tables {
		if t.History > 0 {
			count(n.Store.SweepVersions(ctx, t))
		}
		if !t.Expires() {
			continue
		}
		count(n.Store.SweepExpired(ctx, t))
		if t.History > 0 {
			count(n.Store.SweepExpiredVersions(ctx, t))
		}
		for i, set := range t.Sets {
			next, sweepErr := n.Store.SweepMembers(ctx, t, i, c.members[set.Members])
			c.members[set.Members], more, err = next, more || next != nil, errors.Join(err, sweepErr)
		}
	}
	return more, err
}

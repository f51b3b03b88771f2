// Package janitor removes from Postgres what is no longer needed: data that jobs have stopped retaining, and the tables
// of deleted and replaced versions. It works in bounded slices, in the background.
package janitor

import (
	"context"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// cleanUpInterval comes between two rounds of each duty but the sweep.
const cleanUpInterval = 5 * time.Second

// Config is what the janitor works with.
type Config struct {
	Store *store.Store
	Jobs  *registry.Registry
	// MaxRetainedBatches and MaxRetainedOutputs are the bytes that a job keeps of its log, and of all its feeds.
	MaxRetainedBatches, MaxRetainedOutputs int64
}

type janitor struct {
	Config
	// sweeps is used only by the sweep's goroutine.
	sweeps map[*registry.Job]*sweepState
}

// Start runs the janitor's duties until the group stops. Each has a goroutine of its own, so that one which is slow
// or failing holds up no other.
func Start(group *background.Group, config Config) {
	n := &janitor{Config: config}
	group.Repeat("sweep", n.sweep)
	for name, cleanUp := range map[string]func(context.Context) error{
		"end orphaned transactions": n.Store.EndOrphans,
		"drop deleted jobs":         n.Store.DropDeleted,
		"drop replaced tables":      n.Store.DropReplaced,
		"drop staged results":       n.Store.DropPartials,
		"drop staged changes":       n.Store.DropStages,
		"drop expired tokens":       n.Store.DropExpiredTokens,
		"drop expired checkpoints":  n.Store.DropExpiredCheckpoints,
		"count old dead letters":    n.countOldDeadLetters,
		"index old tables":          n.indexOldTables,
	} {
		group.Repeat(name, func(ctx context.Context) (time.Duration, error) { return cleanUpInterval, cleanUp(ctx) })
	}
}

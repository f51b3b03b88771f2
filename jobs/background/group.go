// Package background runs a server's goroutines, and stops them in order.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// DutyTimeout bounds one round of a duty, which gets it past a connection that has died silently.
	DutyTimeout = 10 * time.Second
	// minLogInterval is the least time between two log lines about one duty's failures.
	minLogInterval = 5 * time.Second
)

// Group is the goroutines of one server. Workers do the jobs' work and end when that is done. Duties repeat for as long
// as the server runs, since workers rely on them, for example to keep their leases.
//
// A server stops in three steps: waits end (Draining), then workers finish in good order (Closing), and then whatever is
// left is cut off (Running). Each of these contexts ends no later than the next.
type Group struct {
	logger                     *slog.Logger
	draining, closing, running Scope
	// mutex keeps a worker from starting once Stop waits for the workers.
	mutex           sync.RWMutex
	workers, duties sync.WaitGroup
}

// NewGroup returns a group that runs until Stop.
func NewGroup(logger *slog.Logger) *Group {
	g := &Group{logger: logger, running: NewScope(context.Background())}
	g.closing = NewScope(g.running)
	g.draining = NewScope(g.closing)
	return g
}

// Draining ends when clients should no longer be kept waiting.
func (g *Group) Draining() context.Context { return g.draining }

// Closing ends when workers should finish what they have begun, and return.
func (g *Group) Closing() context.Context { return g.closing }

// Running ends when all work must stop at once.
func (g *Group) Running() context.Context { return g.running }

// Drain ends the context of Draining.
func (g *Group) Drain() { g.draining.End() }

// Go starts a worker that Stop waits for. If Stop has been called, it starts none and returns false.
func (g *Group) Go(work func()) bool {
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	if g.closing.Err() != nil {
		return false
	}
	g.workers.Go(work)
	return true
}

// Repeat runs a duty until the server stops. Each round returns how long to rest before the next.
//
// It logs the start and the end of a run of failures, and in between each change of their cause, so that one job's
// lasting failure does not hide another's.
func (g *Group) Repeat(name string, duty func(context.Context) (time.Duration, error)) {
	g.duties.Go(func() {
		var logged string
		var loggedAt time.Time
		for {
			ctx, cancel := context.WithTimeout(g.running, DutyTimeout)
			rest, err := duty(ctx)
			cancel()
			switch {
			case g.running.Err() != nil:
				return
			case err != nil && (logged == "" || err.Error() != logged && time.Since(loggedAt) >= minLogInterval):
				g.logger.Warn("a background duty is failing", "duty", name, "error", err)
				logged, loggedAt = err.Error(), time.Now()
			case err == nil && logged != "":
				g.logger.Info("a background duty works again", "duty", name)
				logged = ""
			}
			Sleep(g.running, rest)
		}
	})
}

// Stop gives the workers a grace period to finish, cuts off the rest, and waits for every goroutine.
// It returns false, at once, if it has been called before.
func (g *Group) Stop(grace time.Duration) bool {
	g.mutex.Lock()
	first := g.closing.Err() == nil
	if grace <= 0 {
		g.running.End()
	}
	g.closing.End()
	g.mutex.Unlock()
	if !first {
		return false
	}
	defer time.AfterFunc(grace, g.running.End).Stop()
	g.workers.Wait()
	g.running.End()
	g.duties.Wait()
	return true
}

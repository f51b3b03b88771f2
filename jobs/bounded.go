package jobs

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
)

// leastQueryBytes is what a step of a query may hold however small the memory budget is.
const leastQueryBytes = 64 << 20

var errQueryTimeout = errors.New("the time limit has passed")

// bounded runs a read under the time limit.
func (m *Manager) bounded(ctx context.Context, j *registry.Job, what string, read func(context.Context) error) error {
	limit := m.config.QueryTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errQueryTimeout)
	defer cancel()
	err := read(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errQueryTimeout) {
		return joberr.Errorf(joberr.ErrTimeout, "%s is limited to %v (--query-timeout)", what, limit)
	}
	return err
}

// queryOptions allow less than a batch has, because any reader can start a query, and several run at once.
func (m *Manager) queryOptions(j *registry.Job) engine.Options {
	options := j.EngineOptions()
	options.MaxHeldBytes = int(max(m.config.Memory/8, leastQueryBytes))
	options.MaxFanOut, options.ReaderTime = m.config.MaxQueryFanOut, m.store.Now().UnixMicro()
	return options
}

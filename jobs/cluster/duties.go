package cluster

import (
	"context"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
)

// dutyInterval is how often a server looks for duties that have begun or ended elsewhere, or have lost their server.
const dutyInterval = time.Second

// Duty is work that one server at a time does, under a lease.
type Duty struct {
	store.Duty
	// Run does the work until it is finished or ctx ends, which it does soon after the lease is lost. Until then two
	// servers may both be at work, so each of Run's writes must name the lease. If Run returns while the duty is still
	// listed, it is called again.
	Run func(ctx context.Context, lease store.Lease)
}

// Duties runs those duties of one kind whose leases this server holds.
type Duties struct {
	store  *store.Store
	group  *background.Group
	kind   string
	list   func(context.Context) ([]Duty, error)
	wakeup background.Wakeup
	// running has the latest call of Run under each lease.
	running map[store.Lease]background.Scope
}

// NewDuties returns duties that run once Start is called. list returns all those of the kind, whichever server has them.
func NewDuties(db *store.Store, group *background.Group, kind string, list func(context.Context) ([]Duty, error)) *Duties {
	return &Duties{store: db, group: group, kind: kind, list: list, wakeup: background.NewWakeup()}
}

// Start keeps this server's share of the duties running until the group stops.
func (d *Duties) Start() {
	d.group.Repeat(d.kind, func(ctx context.Context) (time.Duration, error) {
		select {
		case <-d.wakeup:
		case <-time.After(dutyInterval):
		case <-ctx.Done():
		}
		return 0, d.reconcile(ctx)
	})
}

// Refresh has the duties listed again at once, because one has begun or ended.
func (d *Duties) Refresh() { d.wakeup.Notify() }

// reconcile starts each duty whose lease this server holds, and stops the others.
func (d *Duties) reconcile(ctx context.Context) error {
	duties, err := d.list(ctx)
	if err != nil || len(duties) == 0 && len(d.running) == 0 {
		return err
	}
	wanted := make([]store.Duty, len(duties))
	for i, duty := range duties {
		wanted[i] = duty.Duty
	}
	leases, err := d.store.HoldLeases(ctx, d.kind, wanted)
	if err != nil {
		return err
	}
	running := map[store.Lease]background.Scope{}
	for _, duty := range duties {
		lease, held := leases[duty.Name]
		if !held {
			continue
		}
		scope, started := d.running[lease]
		if !started || scope.Err() != nil {
			scope = d.start(duty, lease)
		}
		running[lease] = scope
		delete(d.running, lease)
	}
	for _, lost := range d.running {
		lost.End()
	}
	d.running = running
	return nil
}

func (d *Duties) start(duty Duty, lease store.Lease) background.Scope {
	scope := background.NewScope(d.group.Closing())
	d.group.Go(func() {
		defer scope.End()
		duty.Run(scope, lease)
	})
	return scope
}

package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

const (
	keepInterval = 500 * time.Millisecond
	// restartSlack is how much more WAL than its lag a slot may retain. A server moves a slot's restart point only now and then, and
	// not past a transaction that is open.
	restartSlack = 1 << 30
)

// keeper sees to it that no slot on one connection harms its database. It drops those that no job needs, and those that are too far
// behind. Every server has one, which works whatever has become of the jobs.
type keeper struct {
	*Connector
	db *database
	// recorded has the slots as they were last read.
	recorded []store.Slot
}

func (k *keeper) keep(ctx context.Context) (time.Duration, error) {
	select {
	case <-k.db.wakeup:
	case <-time.After(keepInterval):
	case <-ctx.Done():
	}
	// While tine's own database is away no job goes on, so the slots that are known need their limit most of all.
	err := k.readRecords(ctx)
	return 0, errors.Join(err, k.tend(ctx))
}

func (k *keeper) readRecords(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, background.DutyTimeout/2)
	defer cancel()
	recorded, err := k.host.Store.Slots(ctx, connector.TableScope(k.db.connection.Name))
	if err != nil {
		return err
	}
	k.recorded = recorded
	for i := range recorded {
		if err := k.releaseIfUnneeded(ctx, &recorded[i]); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) tend(ctx context.Context) error {
	if len(k.recorded) == 0 {
		return nil
	}
	names := make([]string, len(k.recorded))
	for i, slot := range k.recorded {
		names[i] = slot.Name
	}
	held, err := k.db.Holdings(ctx, names...)
	if err != nil {
		return k.db.explain(err)
	}
	var gone []string
	for _, slot := range k.recorded {
		_, exists := held.Slots[slot.Name]
		switch {
		case !slot.IsReleased:
			err = errors.Join(err, k.limitLag(ctx, slot, held))
		case exists || slices.Contains(held.Publications, slot.Name) || slices.Contains(held.Sessions, slot.Name):
			err = errors.Join(err, k.drop(ctx, slot.Name))
		default:
			gone = append(gone, slot.Name)
		}
	}
	if gone != nil {
		err = errors.Join(err, k.host.Store.ForgetSlots(ctx, gone))
	}
	return err
}

// releaseIfUnneeded releases the slot of a job that has been deleted, or has no table on the connection any more.
func (k *keeper) releaseIfUnneeded(ctx context.Context, slot *store.Slot) error {
	if slot.IsReleased || k.isNeededBy(k.host.Jobs.Cached(slot.Topology), slot) {
		return nil
	}
	if slot.Topology != "" {
		// What this server knows of the job may be older than the slot.
		j, _, err := k.host.Jobs.Fetch(ctx, slot.Topology)
		if err != nil && !errors.Is(err, store.ErrNoJob) || k.isNeededBy(j, slot) {
			return err
		}
	}
	err := k.host.Store.ReleaseSlot(ctx, slot.Name)
	slot.IsReleased = err == nil
	return err
}

// isNeededBy is true of a job that this server cannot plan, since another may.
func (k *keeper) isNeededBy(j *registry.Job, slot *store.Slot) bool {
	return j != nil && j.ID == slot.Job && (j.Plan == nil || slices.ContainsFunc(j.Plan.Connectors, func(c plan.Connector) bool {
		return c.Kind == plan.Postgres && connector.TableScope(c.Connection.Text) == connector.TableScope(k.db.connection.Name)
	}))
}

func (k *keeper) drop(ctx context.Context, name string) error {
	k.db.followers.Delete(name)
	return k.db.explain(errors.Join(k.db.EndSessions(ctx, name), k.db.DropSlot(ctx, name), k.db.DropPublication(ctx, name)))
}

// limitLag drops a slot that is too far behind. It also tells the job's status how far that is, if its follower is on this server.
func (k *keeper) limitLag(ctx context.Context, recorded store.Slot, held upstream.Holdings) error {
	slot, exists := held.Slots[recorded.Name]
	behind := func(position upstream.LSN) int64 {
		if position == 0 || position > held.End {
			return 0
		}
		return int64(held.End - position)
	}
	lag, retained := behind(slot.Confirmed), behind(slot.Restart)
	if entry, ok := k.db.followers.Load(recorded.Name); ok {
		f := entry.(*follower)
		f.ReportLag(behind(max(slot.Confirmed, upstream.LSN(f.caughtUp.Load()))), retained)
	}
	if !exists || lag <= k.MaxSlotLag && retained <= k.MaxSlotLag+restartSlack {
		return nil
	}
	k.host.Logger.Warn("dropping a slot that is too far behind (--max-slot-lag); its tables will be copied again",
		"topology", recorded.Topology, "slot", recorded.Name, "retained_bytes", retained)
	return k.db.explain(k.db.DropSlot(ctx, recorded.Name))
}

// warnOfUnkeptSlots tells the operator of those that this server can neither read nor drop.
func (k *Connector) warnOfUnkeptSlots() {
	ctx, cancel := context.WithTimeout(k.host.Group.Closing(), background.DutyTimeout)
	defer cancel()
	known := []string{}
	for name := range k.databases {
		known = append(known, connector.TableScope(name))
	}
	unkept, _ := k.host.Store.SlotsElsewhere(ctx, known) // Other duties report a database that is away.
	for _, slot := range unkept {
		k.host.Logger.Warn("this server lacks the connection of a replication slot, which holds WAL in its database; give that --connection again, "+
			"or drop the slot and the publication of this name there", "slot", slot)
	}
}

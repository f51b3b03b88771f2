package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// LossError refuses an update that would lose data. It is an ErrConflict.
type LossError struct {
	Items []layout.Item
	// advice says what to do instead.
	advice string
}

func (e *LossError) Error() string {
	messages := make([]string, len(e.Items))
	for i, item := range e.Items {
		messages[i] = item.Message
	}
	return fmt.Sprintf("the update would lose data (%s); %s", strings.Join(messages, "; "), e.advice)
}

func (e *LossError) Unwrap() error { return joberr.ErrConflict }

// measure says of each loss how many rows it is. That takes a scan, so an update that goes ahead anyway is spared it.
func (u *updater) measure(ctx context.Context, losses []layout.Loss) (items []layout.Item, err error) {
	type place struct {
		table     *layout.Table
		ofHistory bool
	}
	counts := map[place]int64{}
	for _, loss := range losses {
		if u.DryRun || !u.Discard {
			at := place{loss.Table, loss.OfHistory}
			if _, counted := counts[at]; !counted {
				counts[at], err = u.catalog.store.CountRows(ctx, u.old.TableOf(at.table), at.ofHistory)
				if err != nil {
					return nil, err
				}
			}
			loss.Message += " " + amount(counts[at], "row")
		}
		items = append(items, loss.Item)
	}
	return items, nil
}

// amount ends the message of something that is lost.
func amount(count int64, unit string) string {
	if count == 1 {
		return "(1 " + unit + ")"
	}
	return fmt.Sprintf("(%d %ss)", count, unit)
}

// recordLoss notes what the update loses, which is these items and what its dropped sinks have not delivered. It refuses the
// update unless that is allowed.
func (u *updater) recordLoss(ctx context.Context, backlog store.Backlog, items []layout.Item, advice string) error {
	undelivered, err := u.lostDeliveries(ctx, backlog)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		advice = "repeat it once the sink has delivered that, or with ?discard=true to drop it"
	}
	items = slices.Concat(items, undelivered)
	if u.forgetsForever() {
		if len(items) == 0 {
			advice = "keep retain: forever, or give retain a duration"
		}
		items = append(items, layout.Item{Path: retainPath, Message: "all batches, outputs and dead letters older than 7d, because retain: forever is left out"})
	}
	u.result.Dropped = slices.Clip(items)
	if len(items) == 0 || u.Discard {
		return nil
	}
	u.result.Refusal = &LossError{items, advice}
	if u.DryRun {
		return nil
	}
	return u.result.Refusal
}

// forgetsForever reports whether a job that retains forever would fall back to the default, which no one may have meant.
func (u *updater) forgetsForever() bool {
	var next struct{ Retain json.RawMessage }
	_ = json.Unmarshal(u.plan.Definition, &next) // The planner has written it.
	return u.old.Plan != nil && u.old.Plan.Retain == topology.Forever && next.Retain == nil
}

// lostComputedBatches lists the batches of a backlog whose tuples are not in the log, and that the new version could
// not compute again.
func (u *updater) lostComputedBatches(ctx context.Context, backlog store.Backlog) (lost []layout.Item, err error) {
	batches, err := backlog.ComputedBatches(ctx)
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		loss := u.catalog.config.Recomputer.DescribeLoss(ctx, u.plan, u.backfill, batch)
		if loss == "" {
			continue
		}
		tuples, err := tuplesInRecord(ctx, backlog, batch.BatchID)
		if err != nil {
			return nil, err
		}
		path := "sources." + batch.Source
		lost = append(lost, layout.Item{Path: path, Message: path + ": " + loss + " " + amount(tuples, "tuple")})
	}
	return lost, nil
}

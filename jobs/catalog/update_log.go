package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// logCheck finds and counts the logged tuples that a new version cannot take. It reads the log only if the sources'
// declarations say that there may be some. An update checks a second time while it holds pushes up, so a check
// remembers how far it has counted.
type logCheck struct {
	next *plan.Plan
	// rebuilds says that the tuples are to count as if the new version had taken them. An update leaves them as they
	// were read, since they were sent to the old one.
	rebuilds bool

	// The batches in (after, through] have been counted.
	after, through store.BatchID
	// conflicts go by the version that took the tuples, and counts by their items.
	conflicts map[int][]conflict
	counts    map[layout.Item]int64
}

// conflict is a reason why a new version may not take the tuples of a source.
type conflict struct {
	layout.Item
	source string
	count  func(log.LoggedTuples) int
}

// lost returns what the new version would lose of a backlog.
func (c *logCheck) lost(ctx context.Context, backlog store.Backlog) (items []layout.Item, err error) {
	if c.counts == nil || c.after != backlog.After {
		c.after, c.through, c.conflicts, c.counts = backlog.After, backlog.After, map[int][]conflict{}, map[layout.Item]int64{}
	}
	var all []conflict
	for _, version := range slices.Sorted(maps.Keys(backlog.Definitions)) {
		c.conflicts[version], err = c.conflictsWith(backlog.Definitions[version])
		if err != nil {
			return nil, err
		}
		all = append(all, c.conflicts[version]...)
	}
	if len(all) > 0 {
		if err := c.count(ctx, backlog); err != nil {
			return nil, err
		}
	}
	for _, o := range all {
		if item := c.withCount(o.Item); c.counts[o.Item] > 0 && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, nil
}

func (c *logCheck) withCount(item layout.Item) layout.Item {
	return layout.Item{Path: item.Path, Message: item.Message + " " + amount(c.counts[item], "tuple")}
}

func (c *logCheck) count(ctx context.Context, backlog store.Backlog) error {
	for c.through < backlog.Through {
		records, err := backlog.Read(ctx, c.through)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, record := range records {
			c.countRecord(record)
			c.through = record.LastID
		}
	}
	return nil
}

func (c *logCheck) countRecord(record store.Record) {
	conflicts := c.conflicts[record.Version]
	if len(conflicts) == 0 {
		return
	}
	for e := range log.ParseRecord(record) {
		if e.LastID() <= c.after {
			continue
		}
		for _, o := range conflicts {
			if i := slices.IndexFunc(e.Logged, func(l log.LoggedTuples) bool { return l.Source == o.source }); i >= 0 {
				c.counts[o.Item] += int64(o.count(e.Logged[i].WithoutBatches(int64(c.after-e.FirstID+1), e.BatchSize)))
			}
		}
	}
}

// parseEarlier parses the definition of an earlier version.
func parseEarlier(definition string) (*topology.Topology, error) {
	doc, err := steps.Parse([]byte(definition), "", topology.NoLimits)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrConflict, "this server cannot read an earlier version of the topology: %s", err.Error())
	}
	return doc, nil
}

// conflictsWith compares the sources of an earlier definition with the new version's.
func (c *logCheck) conflictsWith(definition string) (conflicts []conflict, err error) {
	doc, err := parseEarlier(definition)
	if err != nil {
		return nil, err
	}
	for _, source := range doc.Sources {
		name, fields := source.Name.Text, source.Value.Fields
		if o, found := c.incompatibility(name, fields); found {
			conflicts = append(conflicts, o)
			continue
		}
		if c.rebuilds {
			conflicts = append(conflicts, c.changedSettings(name, source.Value)...)
		}
		if source.Value.Kafka != nil && changesKey(source.Value.Key, c.next.Source(name)) {
			conflicts = append(conflicts, c.deletionsByOldKey(name))
		}
	}
	return conflicts, nil
}

// changesKey reports whether a source that had this key has another now, or none.
func changesKey(old []topology.Name, next *plan.Source) bool {
	return len(old) > 0 && (next.State == nil ||
		!slices.EqualFunc(old, next.State.Columns[:next.State.KeyCount], func(name topology.Name, field column.Field) bool { return name.Text == field.Name }))
}

func (c *logCheck) deletionsByOldKey(source string) conflict {
	return newConflict(source, "the batches in the log that delete rows, because they do so by a key that the source no longer has", func(l log.LoggedTuples) int {
		if l.Incompatibility(c.next) == "" {
			return 0
		}
		return l.Table.Len
	})
}

func (c *logCheck) incompatibility(source string, fields []codec.Field) (o conflict, found bool) {
	why, which := log.Incompatibility(source, codec.Schema(fields), c.next), "the pushes that wait to be processed"
	if c.rebuilds {
		which = "its tuples in the log"
	}
	return newConflict(source, which+", because "+why, func(l log.LoggedTuples) int { return l.Table.Len }), why != ""
}

// changedSettings finds the settings of a source and its fields that have changed, and cannot be applied to logged values.
func (c *logCheck) changedSettings(source string, old topology.Source) (conflicts []conflict) {
	next, fields := c.next.Source(source), old.Fields
	for _, field := range next.Fields {
		i := codec.Schema(fields).Find(field.Name)
		if i < 0 {
			continue
		}
		for _, change := range append(field.ChangesSince(&fields[i]), next.Settings.ChangesSince(old.Settings, &fields[i])...) {
			message := fmt.Sprintf("the new %s of the field %q, because the log has its values as they were read when they were pushed", change.Setting, field.Name)
			conflicts = append(conflicts, newConflict(source, message, func(l log.LoggedTuples) (affected int) {
				for row := range l.Table.Len {
					if change.Affects(l.Table.Cols[i], row) {
						affected++
					}
				}
				return affected
			}))
		}
	}
	return conflicts
}

func newConflict(source, message string, count func(log.LoggedTuples) int) conflict {
	path := "sources." + source
	return conflict{layout.Item{Path: path, Message: path + ": " + message}, source, count}
}

// sweptTuples counts the tuples that were accepted before the batches of a backlog.
func sweptTuples(ctx context.Context, backlog store.Backlog) (int64, error) {
	if backlog.After == 0 {
		return 0, nil
	}
	records, err := backlog.Read(ctx, backlog.After)
	if err != nil || len(records) == 0 {
		return backlog.Tuples, err
	}
	return records[0].Tuples - log.CountRecordTuples(records[0]), nil
}

// tuplesInRecord counts the tuples that were appended together with a batch.
func tuplesInRecord(ctx context.Context, backlog store.Backlog, batchID store.BatchID) (int64, error) {
	records, err := backlog.Read(ctx, batchID-1)
	if err != nil || len(records) == 0 {
		return 0, err
	}
	return log.CountRecordTuples(records[0]), nil
}

package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/store/upstream"
)

// decoder adds a stream's changes to a batch, for the sources that are not in doubt. If it meets one that a source cannot follow, it
// puts that source in doubt and returns errNewRound.
type decoder struct {
	batch *batch
	// targets has, for each table and partition, the sources that follow it.
	targets map[uint32][]*target
	// These are the values of the present change, by the source's fields.
	before, after [][]byte
}

// target is a source, as one of its tables or partitions has it.
type target struct {
	*mirror
	// positions has that of each of the source's fields in the stream's rows, or -1. It is nil until the stream has said.
	positions []int
}

func newDecoder(mirrors []*mirror, b *batch) *decoder {
	d := &decoder{batch: b, targets: map[uint32][]*target{}}
	for _, m := range mirrors {
		for _, member := range m.table.Members {
			if !isInDoubt(m) {
				d.targets[member.OID] = append(d.targets[member.OID], &target{mirror: m})
			}
		}
	}
	return d
}

func (d *decoder) takeRelation(relation upstream.Relation) {
	for _, t := range d.targets[relation.OID] {
		t.positions = t.positions[:0]
		for _, field := range t.source.Fields {
			t.positions = append(t.positions, slices.Index(relation.Columns, field.Name))
		}
	}
}

// takeTruncation leads to a copy. A truncated table has new storage, and only a copy can tell that from a rewrite after it.
func (d *decoder) takeTruncation(truncation upstream.Truncation) (err error) {
	for _, oid := range truncation.OIDs {
		for _, t := range d.targets[oid] {
			t.doubt, err = "its table has been truncated", errNewRound
		}
	}
	return err
}

func (d *decoder) takeRow(ctx context.Context, change upstream.RowChange) error {
	for _, t := range d.targets[change.OID] {
		if t.positions == nil || slices.Contains(t.positions, -1) {
			t.doubt = "a change of its table lacks a column"
			return errNewRound
		}
		if err := d.add(ctx, t, change); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) add(ctx context.Context, t *target, change upstream.RowChange) error {
	d.before, d.after = d.before[:0], d.after[:0]
	var omitted []string
	hasKey, isMoved := true, false
	for field, position := range t.positions {
		var before, after []byte
		if change.Old != nil {
			before, _ = change.Old.Value(position)
		}
		if change.New != nil {
			var isOmitted bool
			if after, isOmitted = change.New.Value(position); isOmitted {
				if after = before; before == nil {
					omitted = append(omitted, t.source.Fields[field].Name)
				}
			}
		}
		if t.isKey[field] {
			hasKey = hasKey && (change.Old == nil || before != nil) && (change.New == nil || after != nil)
			isMoved = isMoved || change.Old != nil && !bytes.Equal(before, after)
		}
		d.before, d.after = append(d.before, before), append(d.after, after)
	}
	p := d.batch.partOf(t.mirror)
	switch {
	case !hasKey:
		t.doubt = "a change of its table lacks the key"
		return errNewRound
	case change.New == nil:
		return d.batch.add(ctx, p, exec.ActionDelete, d.before, nil)
	case isMoved:
		if err := d.batch.add(ctx, p, exec.ActionMove, d.before, nil); err != nil {
			return err
		}
	}
	return d.batch.add(ctx, p, exec.ActionPut, d.after, omitted)
}

package read

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// If a roll-up's groups do not fit in memory together, it reads the state in several passes of one snapshot. Each pass
// merges the groups whose keys hash into one range, and the page keeps the first rows of all the passes so far.
// A group's rows are merged in the same order however many passes there are, so no result depends on them.

// hashRange is the hashes in [start, end).
type hashRange struct{ start, end uint64 }

const hashCount = 1 << 32

var errTooManyGroups = errors.New("the groups of one pass do not fit in memory")

func (u *rollup) fillPage(ctx context.Context, snapshot *store.Snapshot, p *page) error {
	if err := u.checkMembers(ctx, snapshot); err != nil {
		return err
	}
	p.rows = column.NewStateRows(u.fields())
	for start, width := uint64(0), uint64(hashCount); start < hashCount; {
		hashes, wasFull := hashRange{start, min(start+width, hashCount)}, p.hasMore
		merged, err := u.merge(ctx, snapshot, p, hashes)
		if errors.Is(err, errTooManyGroups) && hashes.end-start > 1 {
			width = (hashes.end - start) / 2
			continue
		}
		if err != nil {
			return err
		}
		if err := u.keepFirst(p, merged); err != nil {
			return err
		}
		start = hashes.end
		switch {
		case p.hasMore && !wasFull && len(u.groups.Order) == 0:
			width = hashCount // From now on only the few groups before the page's last key are merged.
		case merged.Size() < u.maxBytes/4:
			width *= 2 // A few large groups must not make all the later passes narrow.
		}
	}
	return nil
}

// merge makes one pass, and returns its groups.
func (u *rollup) merge(ctx context.Context, snapshot *store.Snapshot, p *page, hashes hashRange) (*engine.Rollup, error) {
	state := u.chosen.State
	merged := engine.NewRollup(state, u.terms.kept, p.at.BatchID, p.at.AcceptedAt.UnixMicro(), u.terms.computed...)
	// A stream that is stopped, unlike one that fails, leaves the snapshot fit for another pass.
	var stop error
	goOn := func() bool {
		stop = u.checkSize(merged, p)
		return stop == nil
	}
	err := snapshot.Stream(ctx, u.chosen.Selection, func(rows *column.StateRows) (bool, error) {
		matching, err := u.chosen.MatchAll(ctx, rows, p.at)
		if err != nil {
			return false, err
		}
		return u.terms.compute(ctx, column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: matching}, p.at, func(rows column.Rows) bool {
			rows.Sel = u.inPass(rows, p, hashes)
			merged.Add(rows)
			return goOn()
		})
	})
	byKey := maps.Clone(u.chosen.Selection.Bounds)
	maps.DeleteFunc(byKey, func(position int, _ store.Ranges) bool { return position >= state.KeyCount })
	for set := 0; set < len(state.Sets) && err == nil && stop == nil; set++ {
		members := store.Selection{Table: u.job.Tables[state.Sets[set].Index], Bounds: byKey, AsOf: u.chosen.Selection.AsOf}
		err = snapshot.Stream(ctx, members, func(rows *column.StateRows) (bool, error) {
			merged.AddMembers(set, rows.Rows())
			return goOn(), nil
		})
	}
	return merged, cmp.Or(err, stop)
}

func (u *rollup) checkSize(merged *engine.Rollup, p *page) error {
	switch size := merged.Size(); {
	case size <= u.maxBytes:
		return require(p.reserved, size+p.size())
	case merged.Groups() > 1:
		return errTooManyGroups
	default:
		return joberr.Errorf(joberr.ErrInvalid, "one row of the roll-up needs more than %d MiB, a quarter of --memory; choose fewer rows", u.maxBytes>>20)
	}
}

// inPass returns those of the rows whose groups belong to a pass. If the page is in the order of keys, it also leaves
// out the groups that cannot be on it.
func (u *rollup) inPass(rows column.Rows, p *page, hashes hashRange) column.Selection {
	byKey := len(u.groups.Order) == 0
	if hashes == (hashRange{0, hashCount}) && (!byKey || u.groups.After == nil) {
		return rows.Sel
	}
	var chosen column.Selection
	keys := storedKeys(column.Pick(rows.Cols, u.terms.kept), rows.Sel)
	for i, row := range rows.Sel {
		switch key := keys.Text(i); {
		case !hashes.contains(key):
		case byKey && u.groups.After != nil && bytes.Compare(key, u.groups.After.Key) <= 0:
		case byKey && p.hasMore && bytes.Compare(key, p.rows.Keys.Text(p.rows.Len-1)) > 0:
		default:
			chosen = append(chosen, row)
		}
	}
	return chosen
}

func (h hashRange) contains(key []byte) bool {
	hash := xxh3.Hash(key) % hashCount
	return h.start <= hash && hash < h.end
}

func storedKeys(fields []*column.Vector, rows column.Selection) *column.Vector {
	whole, stored := column.NewVector(column.Bytes.Type()), column.NewVector(column.Bytes.Type())
	column.EncodeKeys(whole, fields, rows)
	for i := range rows {
		stored.AppendText(column.StoredKey(whole.Text(i)))
	}
	return stored
}

// keepFirst adds a pass's groups to the page, and cuts it to its limit and its memory. It does in memory what a
// selection's order and bookmark do in Postgres.
func (u *rollup) keepFirst(p *page, groups *engine.Rollup) error {
	_, merged, err := groups.Result()
	if err != nil {
		return joberr.Errorf(joberr.ErrInvalid, "rollup: %s", err.Error())
	}
	all := &column.StateRows{Table: *merged, Keys: storedKeys(merged.Cols[:len(u.terms.kept)], column.All(merged.Len))}
	appendRows(all, p.rows, column.All(p.rows.Len))
	compare := func(row int32, cols []*column.Vector, other int, otherKey []byte) int {
		return cmp.Or(column.CompareRows(u.groups.Order, all.Cols, int(row), cols, other), bytes.Compare(all.Keys.Text(int(row)), otherKey))
	}
	compareRows := func(a, b int32) int { return compare(a, all.Cols, int(b), all.Keys.Text(int(b))) }

	order := slices.Clone(column.All(all.Len))
	if after := u.groups.After; after != nil {
		values := make([]*column.Vector, len(all.Cols))
		for i, term := range u.groups.Order {
			values[term.Field] = after.Values[i]
		}
		order = slices.DeleteFunc(order, func(row int32) bool { return compare(row, values, 0, after.Key) <= 0 })
	}
	if p.hasMore {
		// An earlier pass has dropped rows after the page's last, so the page cannot go on past that without a gap.
		order = slices.DeleteFunc(order, func(row int32) bool { return compareRows(row, int32(all.Len-1)) > 0 })
	}
	slices.SortFunc(order, compareRows)

	const rowsAtATime = 64
	maxBytes := min(max(u.maxBytes/2, minPageBytes), maxPageBytes)
	p.rows = column.NewStateRows(u.fields())
	for end := min(len(order), p.limit); p.rows.Len < end && p.size() < maxBytes; {
		appendRows(p.rows, all, order[p.rows.Len:min(p.rows.Len+rowsAtATime, end)])
	}
	p.hasMore = p.hasMore || p.rows.Len < len(order)
	return require(p.reserved, p.size())
}

package exec

import (
	"bytes"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// smallGroupRows is how many rows are asked for when a group is first read. A group with fewer is then wholly cached, and
// is not read again until one of its rows is evicted.
const smallGroupRows = 8

// OrderedState finds the rows of a group in the order of their keys, however few of them are in memory. The group is the
// key's leading fields, and the rest of the key is the suffix. Rows are written and removed through the KeyedState.
//
// With the key (group, value), a group's least value is a seek with a limit of 1, and its top ten are a backward seek
// with a limit of 10. The row before another is a backward seek to that row's suffix, and the rows after it are a seek
// from there. A join's matches are a seek with no bounds. Each costs in proportion to the rows that it returns, except that
// a group whose keys are longer than column.MaxPlainKey is read whole, since such keys are not stored in order.
type OrderedState struct {
	ranges      storedRanges
	groupFields int

	// groups numbers the groups that have cached rows or have been asked for.
	groups column.KeySet
	infos  []groupInfo
	trees  keyTrees

	ids, roots []int32
	key        []byte
	matches    Matches
}

type groupInfo struct {
	// root is that of the group's tree.
	root     int32
	coverage coverage
}

// coverage says how much of a group is cached. It counts only while the cache is not complete.
type coverage uint8

const (
	unknown coverage = iota
	// partial is for a group that has too many rows to read whole.
	partial
	whole
)

// Seeks asks for rows of several groups at once, so that all which is not cached is read in a few round trips.
type Seeks struct {
	// Groups has the encoded group of each seek. All must belong to the operator's partition.
	Groups *column.Vector
	// From and To, unless nil, bound each seek's suffixes: they are at least From, and less than To. A bound is the
	// encoding of some or all of the suffix's fields. To go on after a row, make From its suffix and then a zero byte.
	From, To *column.Vector
	// Limit is the most rows for each seek, or 0 for no limit.
	Limit int
	// Backward starts at the greatest suffix.
	Backward bool
}

// suffixes returns the range of the i-th seek.
func (s Seeks) suffixes(i int) column.Range {
	r := column.Range{To: afterAllSuffixes}
	if s.From != nil {
		r.From = s.From.Text(i)
	}
	if s.To != nil {
		r.To = s.To.Text(i)
	}
	return r
}

var afterAllSuffixes = []byte{afterAnyField}

// Matches has the rows that seeks have found.
type Matches struct {
	slots []int32
	// starts has where each seek's rows start in slots, and then where the last one's end.
	starts []int32
}

// All returns the slots of every seek's rows, one seek after another.
func (m Matches) All() []int32 { return m.slots }

// Of returns the slots of the i-th seek's rows, in its order.
func (m Matches) Of(i int) []int32 { return m.slots[m.starts[i]:m.starts[i+1]] }

// OrderedState returns this partition's rows of a state that the step writes, and that has no TTL, grouped by so many of
// the key's fields. Those must include the fields that decide a row's partition.
// It must be called while the operator is being made.
func (c *Context) OrderedState(definition *plan.State, groupFields int) *OrderedState {
	state := c.KeyedState(definition)
	o := &OrderedState{ranges: newStoredRanges(c, state, nil), groupFields: groupFields, trees: keyTrees{keys: &state.Keys}}
	state.indexes = append(state.indexes, o)
	return o
}

// Seek returns the rows that each seek finds, valid until the next call. It only adds slots to the cache, so those that the
// operator holds stay valid, and the operator should call MakeRoom between seeks.
func (o *OrderedState) Seek(ctx context.Context, seeks Seeks) (Matches, error) {
	// Groups that have no rows are otherwise forgotten only when the cache drops slots, which it may never have to.
	const spareGroups = 16 * DefaultVectorSize
	if o.groups.Len() > 2*len(o.ranges.Slots)+spareGroups {
		o.dropEmptyGroups()
	}
	o.ids = o.groups.AddAll(o.ids[:0], seeks.Groups)
	o.growInfos()
	if !o.ranges.Complete {
		if err := o.read(ctx, seeks); err != nil {
			return Matches{}, err
		}
	}
	o.roots = o.roots[:0]
	for _, group := range o.ids {
		o.roots = append(o.roots, o.infos[group].root)
	}
	o.trees.preload(o.roots)
	m := &o.matches
	m.slots, m.starts = m.slots[:0], append(m.starts[:0], 0)
	for i, root := range o.roots {
		if root != noSlot {
			walk := treeWalk{skip: len(seeks.Groups.Text(i)), suffixes: seeks.suffixes(i), backward: seeks.Backward, slots: m.slots}
			if seeks.Limit > 0 {
				walk.stopAt = len(m.slots) + seeks.Limit
			}
			o.trees.walk(root, &walk)
			m.slots = walk.slots
		}
		m.starts = append(m.starts, int32(len(m.slots)))
	}
	for _, slot := range m.slots {
		o.ranges.Slots[slot].used = o.ranges.lookups
	}
	return *m, nil
}

// read caches every stored row that the seeks may find.
func (o *OrderedState) read(ctx context.Context, seeks Seeks) error {
	long, err := o.readSmallGroups(ctx)
	if err != nil {
		return err
	}
	var ranges []column.Range
	var owners []int32
	for i, group := range o.ids {
		key, suffixes := o.groups.Key(group), seeks.suffixes(i)
		switch {
		case o.infos[group].coverage == whole:
		case len(key)+max(len(suffixes.From), len(suffixes.To)) > column.MaxPlainKey:
			long = append(long, group)
		default:
			ranges = append(ranges, column.Range{From: slices.Concat(key, suffixes.From), To: slices.Concat(key, suffixes.To)})
			owners = append(owners, group)
		}
	}
	limit := seeks.Limit
	if limit == 0 {
		limit = smallGroupRows
	}
	// Stored rows that the cache has removed take the places of others, so a range may need another, longer read.
	for ; len(ranges) > 0; limit *= 4 {
		found, err := o.readRanges(ctx, ranges, limit, seeks.Backward)
		if err != nil {
			return err
		}
		long = appendLong(long, found, owners)
		all, live := o.ranges.countLive(found, len(ranges))
		short := 0
		for i := range ranges {
			if all[i] == limit && (seeks.Limit == 0 || live[i] < seeks.Limit) {
				ranges[short], owners[short] = ranges[i], owners[i]
				short++
			}
		}
		ranges, owners = ranges[:short], owners[:short]
	}
	return o.readLongGroups(ctx, long)
}

// readSmallGroups reads the first rows of the seeks' groups of which nothing is known. It returns those groups whose own
// keys are too long to tell them from others.
func (o *OrderedState) readSmallGroups(ctx context.Context) (long []int32, err error) {
	var ranges []column.Range
	var owners []int32
	for _, group := range o.ids {
		if o.infos[group].coverage != unknown {
			continue
		}
		o.infos[group].coverage = partial
		if key := o.groups.Key(group); len(key) >= column.MaxPlainKey {
			long = append(long, group)
		} else {
			ranges, owners = append(ranges, column.Range{From: bytes.Clone(key), To: slices.Concat(key, afterAllSuffixes)}), append(owners, group)
		}
	}
	if len(ranges) == 0 {
		return long, nil
	}
	found, err := o.readRanges(ctx, ranges, smallGroupRows, false)
	if err != nil {
		return nil, err
	}
	for i, last := range o.ranges.lastOfEach(found, len(ranges), smallGroupRows) {
		if last == nil {
			o.infos[owners[i]].coverage = whole
		}
	}
	return long, nil
}

// readRanges caches the first or last rows of some ranges, which may overlap.
func (o *OrderedState) readRanges(ctx context.Context, ranges []column.Range, limit int, backward bool) (column.Found, error) {
	found, err := o.ranges.seek(ctx, ranges, limit, backward)
	if err != nil {
		return found, err
	}
	var seen column.KeySet
	distinct := column.Rows{Cols: found.Cols, Len: found.Len}
	for row, id := range seen.AddAll(nil, found.Keys) {
		if int(id) == len(distinct.Sel) {
			distinct.Sel = append(distinct.Sel, int32(row))
		}
	}
	o.ranges.cache(distinct)
	return found, nil
}

// appendLong appends the owners of the ranges in which a long key was found.
func appendLong(groups []int32, found column.Found, owners []int32) []int32 {
	for row, index := range found.Ranges {
		if len(found.Keys.Text(row)) > column.MaxPlainKey {
			groups = append(groups, owners[index])
		}
	}
	return groups
}

// readLongGroups reads these groups whole. The rows of groups whose keys have the same plain part are stored among each
// other, so one pass over those serves all such groups.
func (o *OrderedState) readLongGroups(ctx context.Context, groups []int32) error {
	var wanted, plainParts column.KeySet
	for _, group := range groups {
		if o.infos[group].coverage != whole {
			o.infos[group].coverage = whole
			wanted.Add(o.groups.Key(group))
			plainParts.Add(o.ranges.plainPart(o.groups.Key(group)))
		}
	}
	encoder := NewKeyEncoder(Positions(o.groupFields))
	for id := range int32(plainParts.Len()) {
		part := plainParts.Key(id)
		afterAnyDigest := bytes.Repeat(afterAllSuffixes, column.MaxPlainKey)
		err := o.ranges.scan(ctx, column.Range{From: part, To: slices.Concat(part, afterAnyDigest)}, func(page column.Found, _ []byte) bool {
			keys, rows := encoder.Encode(page.Rows()), column.Rows{Cols: page.Cols, Len: page.Len}
			for row := range page.Len {
				if _, isWanted := wanted.Find(keys.Text(row)); isWanted {
					rows.Sel = append(rows.Sel, int32(row))
				}
			}
			o.ranges.cache(rows)
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *OrderedState) growInfos() {
	for len(o.infos) < o.groups.Len() {
		o.infos = append(o.infos, groupInfo{root: noSlot})
	}
}

func (o *OrderedState) added(slot int32) {
	o.key = o.key[:0]
	for _, col := range o.ranges.Rows.Cols[:o.groupFields] {
		o.key = column.AppendKey(o.key, col, int(slot))
	}
	group, _ := o.groups.Add(o.key)
	o.growInfos()
	o.trees.nodes = lengthen(o.trees.nodes, len(o.ranges.Slots))
	o.trees.insert(&o.infos[group].root, slot, group)
}

func (o *OrderedState) removed(slot int32) {
	o.trees.remove(&o.infos[o.trees.nodes[slot].group].root, slot)
}

func (o *OrderedState) moved([]int32) {}

func (o *OrderedState) renumbering(kept, numbers []int32) {
	if len(kept) == 0 {
		o.forget()
		return
	}
	for group := range o.infos {
		info := &o.infos[group]
		if o.ranges.Complete {
			info.coverage = whole
		}
		root, lost := o.trees.renumber(info.root, numbers)
		info.root = root
		if lost {
			info.coverage = unknown
		}
	}
	o.trees.nodes = column.Keep(lengthen(o.trees.nodes, len(numbers)), kept)
	o.dropEmptyGroups()
}

func (o *OrderedState) dropEmptyGroups() {
	kept, numbers := make([]int32, 0, len(o.infos)), make([]int32, len(o.infos))
	for group, info := range o.infos {
		if info.root != noSlot {
			numbers[group], kept = int32(len(kept)), append(kept, int32(group))
		}
	}
	// Renumbering the groups costs as much as hashing all of them, which is not worth a few bytes.
	if len(kept) > len(o.infos)/8*7 {
		return
	}
	o.groups.Keep(kept)
	o.infos = column.Keep(o.infos, kept)
	for slot := range o.trees.nodes {
		if node := &o.trees.nodes[slot]; int(node.group) < len(numbers) {
			node.group = numbers[node.group]
		}
	}
}

func (o *OrderedState) forget() { o.groups, o.infos, o.trees.nodes = column.KeySet{}, nil, nil }

func (o *OrderedState) size() int {
	const infoBytes, nodeBytes = 8, 16
	return o.groups.Size() + infoBytes*len(o.infos) + nodeBytes*len(o.trees.nodes)
}

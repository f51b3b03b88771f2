package exec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

// event is a row of the state that the tests order. Both of its fields are the key.
type event struct {
	group string
	at    int64
}

func (e event) String() string {
	return fmt.Sprintf("%d*x%s@%d", strings.Count(e.group, "x"), strings.TrimLeft(e.group, "x"), e.at)
}

func byGroup(a, b event) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.at, b.at)) }

func byTime(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.group, b.group)) }

var eventColumns = column.Schema{{Name: "group", Type: column.Text.Type()}, {Name: "at", Type: column.Timestamp.Type()}}

func tableOf(events ...event) *column.Table {
	table := column.NewTable(eventColumns)
	for _, e := range events {
		table.Cols[0].AppendText([]byte(e.group))
		table.Cols[1].AppendInt(e.at)
		table.Len++
	}
	return table
}

func encodeFields(events []event, fields ...int) *column.Vector {
	encoder := NewKeyEncoder(fields)
	return encoder.Encode(tableOf(events...).Rows())
}

func storedKeyOf(e event) string {
	return string(column.StoredKey(encodeFields([]event{e}, 0, 1).Text(0)))
}

// eventStore is the committed rows, by stored key, and the transaction of a batch that writes in pieces.
type eventStore struct {
	spill.Store
	rows map[string]event
	// inFlight has changes that are taken and not yet committed.
	inFlight        []StateChanges
	opened, indexed bool
	rowsRead        int
}

func (s *eventStore) commit(more ...StateChanges) {
	for _, changes := range append(s.inFlight, more...) {
		s.indexed = s.indexed || changes.IndexTimes != nil
		for row := range changes.Deletes.Len() {
			delete(s.rows, string(changes.Deletes.Text(row)))
		}
		for row := range changes.Inserts.Len {
			s.rows[string(changes.Inserts.Keys.Text(row))] = event{string(changes.Inserts.Cols[0].Text(row)), changes.Inserts.Cols[1].Ints[row]}
		}
	}
	s.inFlight = nil
}

func (s *eventStore) Write(_ context.Context, states []StateChanges, _ []FeedChunk) error {
	s.opened = true
	s.commit(states...)
	return nil
}

func (s *eventStore) read(keys []string) *column.StateRows {
	rows := column.NewStateRows(eventColumns)
	for _, key := range keys {
		if e, ok := s.rows[key]; ok {
			rows.Cols[0].AppendText([]byte(e.group))
			rows.Cols[1].AppendInt(e.at)
			rows.Keys.AppendText([]byte(key))
			rows.BatchIDs, rows.Len = append(rows.BatchIDs, 0), rows.Len+1
		}
	}
	return rows
}

func (s *eventStore) Lookup(_ context.Context, _ *plan.State, keys *column.Vector) (*column.StateRows, error) {
	var wanted []string
	for row := range keys.Len() {
		wanted = append(wanted, string(keys.Text(row)))
	}
	return s.read(wanted), nil
}

func (s *eventStore) Scan(_ context.Context, _ *plan.State, _ int, yield func(*column.StateRows) error) error {
	return yield(s.read(slices.Sorted(maps.Keys(s.rows))))
}

func (s *eventStore) Seek(_ context.Context, _ *plan.State, seek column.Seek) (column.Found, error) {
	found := seek.Among(s.read(slices.Sorted(maps.Keys(s.rows))), eventColumns)
	s.rowsRead += found.Len
	return found, nil
}

// indexed is the first partition of a state of events, with both kinds of index, and a model of what it should hold.
type indexed struct {
	t     *testing.T
	store *eventStore
	model map[event]bool
	// used has every event that has ever had a row.
	used map[event]bool

	budget     int64
	partitions int
	runtime    *Runtime
	state      *State
	keyed      *KeyedState
	ordered    *OrderedState
	timers     *Timers
	ran, taken column.BatchID
}

func newIndexed(t *testing.T, budget int64, partitions int, stored ...event) *indexed {
	x := &indexed{t: t, store: &eventStore{rows: map[string]event{}}, model: map[event]bool{}, used: map[event]bool{}, budget: budget, partitions: partitions}
	for _, e := range stored {
		x.store.rows[storedKeyOf(e)] = e
		if x.owns(e) {
			x.model[e], x.used[e] = true, true
		}
	}
	x.restart()
	return x
}

func (x *indexed) check(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x *indexed) owns(e event) bool {
	encoder := NewKeyEncoder([]int{0})
	return len(encoder.ByPartition(tableOf(e).Rows(), x.partitions)[0]) == 1
}

func (x *indexed) restart() {
	node := &plan.Node{Stage: &plan.Stage{Parallelism: x.partitions}}
	definition := &plan.State{Columns: eventColumns, KeyCount: 2, PartitionedBy: 1, Writer: node, Internal: true}
	m := NewMemory(Options{Account: memory.NewPool(x.budget).Open()})
	m.Confirmed = x.ran
	x.state = NewState(definition, x.store, m, false)
	x.runtime = &Runtime{Memory: m, StateOf: func(*plan.State) *State { return x.state }}
	c := NewContext(x.runtime, node, &Partition{})
	x.keyed, x.ordered, x.timers = c.KeyedState(definition), c.OrderedState(definition, 1), c.Timers(definition, 1)
	x.check(x.state.Warm(x.t.Context()))
}

// batch runs work as the engine runs a batch.
func (x *indexed) batch(work func()) {
	x.ran++
	batch := &Batch{ID: x.ran, Transaction: x.store}
	x.runtime.Memory.BeginBatch(x.t.Context(), batch)
	x.runtime.BeginBatch(x.t.Context(), batch)
	work()
	x.runtime.EndBatch()
	x.state.EndBatch(batch)
	x.state.DropRemoved(x.runtime.Memory.Confirmed)
	x.runtime.Memory.EndBatch()
	if x.store.opened {
		x.commit()
	}
}

func (x *indexed) take() {
	x.confirm()
	if changes, changed := x.state.Take(); changed {
		x.store.inFlight = []StateChanges{changes}
	}
	x.taken = x.ran
}

func (x *indexed) confirm() {
	x.store.commit()
	x.store.opened, x.runtime.Memory.Confirmed = false, x.taken
}

func (x *indexed) commit() {
	x.take()
	x.confirm()
}

func (x *indexed) set(e event, exists bool) {
	slots, err := x.keyed.Find(x.t.Context(), encodeFields([]event{e}, 0, 1))
	x.check(err)
	if x.keyed.Slots[slots[0]].Exists != x.model[e] {
		x.t.Fatalf("%v: exists is not %v", e, x.model[e])
	}
	x.keyed.SetRow(slots[0], tableOf(e).Cols, 0)
	x.mark(slots[0], exists)
}

func (x *indexed) mark(slot int32, exists bool) {
	x.keyed.MarkChanged(slot, x.runtime.Batch, exists)
	if e := x.eventsAt([]int32{slot})[0]; exists {
		x.model[e], x.used[e] = true, true
	} else {
		delete(x.model, e)
	}
}

// putOff moves an event to the next time, if MoveRows allows that.
func (x *indexed) putOff(e event) {
	later := event{e.group, e.at + 1}
	if !x.model[e] || x.used[later] {
		return
	}
	slots, err := x.keyed.Find(x.t.Context(), encodeFields([]event{e}, 0, 1))
	x.check(err)
	x.mark(slots[0], true)
	x.keyed.MoveRows(slots, tableOf(later).Cols[1:], x.runtime.Batch)
	delete(x.model, e)
	x.model[later], x.used[later] = true, true
}

func (x *indexed) eventsAt(slots []int32) (events []event) {
	for _, slot := range slots {
		events = append(events, event{string(x.keyed.Rows.Cols[0].Text(int(slot))), x.keyed.Rows.Cols[1].Ints[slot]})
	}
	return events
}

// modelWhere returns the events that there should be, of those that match.
func (x *indexed) modelWhere(order func(a, b event) int, matches func(event) bool) []event {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(x.model), order), func(e event) bool { return !matches(e) })
}

func (x *indexed) want(what string, got, want []event) {
	x.t.Helper()
	if !slices.Equal(got, want) {
		x.t.Fatalf("batch %d, %s:\n got %v\nwant %v", x.ran, what, got, want)
	}
}

// checkSeek seeks in the group of each event of from, between its time and that of the same event of to.
func (x *indexed) checkSeek(from, to []event, seeks Seeks) {
	x.t.Helper()
	seeks.Groups = encodeFields(from, 0)
	if to != nil {
		seeks.From, seeks.To = encodeFields(from, 1), encodeFields(to, 1)
	}
	matches, err := x.ordered.Seek(x.t.Context(), seeks)
	x.check(err)
	for i, first := range from {
		want := x.modelWhere(byGroup, func(e event) bool {
			return e.group == first.group && (to == nil || first.at <= e.at && e.at < to[i].at)
		})
		if seeks.Backward {
			slices.Reverse(want)
		}
		if seeks.Limit > 0 {
			want = want[:min(seeks.Limit, len(want))]
		}
		x.want(fmt.Sprint("a seek from ", first), x.eventsAt(matches.Of(i)), want)
	}
}

func (x *indexed) checkEnds(upTo int64) {
	earliest, latest := Never, NoWatermark
	for e := range x.model {
		if e.at <= upTo {
			earliest = min(earliest, e.at)
		}
		latest = max(latest, e.at)
	}
	gotLatest, err := x.timers.Latest(x.t.Context())
	x.check(err)
	gotEarliest, err := x.timers.Earliest(x.t.Context(), upTo)
	x.check(err)
	if gotEarliest != earliest || gotLatest != latest {
		x.t.Fatalf("batch %d: the timers are from %d to %d, want from %d to %d", x.ran, gotEarliest, gotLatest, earliest, latest)
	}
}

func (x *indexed) checkFire(upTo int64) {
	var fired []event
	want := x.modelWhere(byTime, func(e event) bool { return e.at <= upTo })
	x.check(x.timers.Fire(x.t.Context(), upTo, func(slots []int32) error {
		fired = append(fired, x.eventsAt(slots)...)
		for _, slot := range slots {
			x.mark(slot, false)
		}
		return nil
	}))
	x.want("fired", fired, want)
}

// checkDueByGroup removes the due events that are before a time.
func (x *indexed) checkDueByGroup(upTo, removeBefore int64) {
	var visited []event
	want := x.modelWhere(byGroup, func(e event) bool { return e.at <= upTo })
	x.check(x.timers.DueByGroup(x.t.Context(), upTo, func(due DueGroups) error {
		events, groups := x.eventsAt(due.Slots), make([][]event, len(due.Firsts))
		for i, e := range events {
			groups[due.Groups[i]] = append(groups[due.Groups[i]], e)
			if e.at < removeBefore {
				x.mark(due.Slots[i], false)
			}
		}
		for i, first := range x.eventsAt(due.Firsts) {
			if groups[i][0] != first || len(visited) > 0 && visited[len(visited)-1].group == first.group {
				x.t.Fatalf("the group of %v is %v, after %v", first, groups[i], visited)
			}
			visited = append(visited, groups[i]...)
		}
		return nil
	}))
	x.want("due by group", visited, want)
}

func TestIndexesAgreeWithAModelUnderAnyBudget(t *testing.T) {
	// Keys of these lengths are stored plainly, are cut within their time, at their group's end, or within their group.
	paddings := [][]int{{0}, {0}, {0, 243, 244, 248}, {251, 252, 253}, {0, 300}}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			padding, groups, times := paddings[r.IntN(len(paddings))], 1+r.IntN(12), 1+r.Int64N(40)
			anyEvent := func() event {
				group := r.IntN(groups)
				return event{fmt.Sprintf("%s%02d", strings.Repeat("x", padding[group%len(padding)]), group), r.Int64N(times) - times/2}
			}
			stored := []event{{"00", 0}}
			for range r.IntN(100) {
				stored = append(stored, anyEvent())
			}
			x := newIndexed(t, 1<<r.IntN(20), 1+r.IntN(2), stored...)
			ownEvents := func(n int) (events []event) {
				for range n {
					if e := anyEvent(); x.owns(e) {
						events = append(events, e)
					}
				}
				return events
			}
			for range 25 {
				x.batch(func() { changeAndAsk(x, r, ownEvents, func() int64 { return anyEvent().at }) })
				upset(x, r)
				x.checkEnds(anyEvent().at)
			}
			x.commit()
			x.restart()
			x.batch(func() { x.checkFire(Never - 1) })
		})
	}
}

func changeAndAsk(x *indexed, r *rand.Rand, events func(n int) []event, anyTime func() int64) {
	for range 4 {
		switch r.IntN(15) {
		case 0:
			x.checkFire(min(anyTime(), anyTime(), anyTime()))
		case 1:
			x.checkDueByGroup(anyTime(), min(anyTime(), anyTime(), anyTime()))
		case 2:
			x.checkEnds(Never)
		case 3:
			x.check(x.keyed.MakeRoom(x.t.Context()))
		case 4:
			x.checkSeek(events(4), nil, Seeks{Limit: r.IntN(3), Backward: r.IntN(2) == 0})
		case 5, 6:
			from := events(6)
			to := slices.Clone(from)
			for i := range to {
				to[i].at = max(anyTime(), anyTime())
			}
			x.checkSeek(from, to, Seeks{Limit: r.IntN(4), Backward: r.IntN(2) == 0})
		case 7, 8, 9:
			for _, e := range x.modelWhere(byGroup, func(event) bool { return true }) {
				if r.IntN(3) == 0 {
					x.putOff(e)
				}
			}
		default:
			exists := r.IntN(3) > 0
			for _, e := range events(r.IntN(30)) {
				x.set(e, exists)
			}
		}
	}
}

// upset does one of the things that can happen between two batches.
func upset(x *indexed, r *rand.Rand) {
	switch r.IntN(10) {
	case 0, 1, 2:
		x.take()
	case 3:
		x.store.commit()
	case 4:
		x.confirm()
	case 5:
		x.commit()
		x.restart()
	case 6:
		x.commit()
		x.state.Forget()
	}
	if r.IntN(2) == 0 {
		x.keyed.Evict(r.IntN(len(x.keyed.Slots)+1), x.runtime.Memory.Confirmed)
	}
}

func eventsOfOneGroup(n int) (events []event) {
	for at := range int64(n) {
		events = append(events, event{"a", at})
	}
	return events
}

func TestStateThatFitsIsNeitherReadNorIndexed(t *testing.T) {
	x := newIndexed(t, 1<<30, 1, eventsOfOneGroup(WarmRows+100)...)
	x.batch(func() {
		x.set(event{"b", 5}, true)
		x.checkSeek([]event{{"a", 0}, {"b", 0}}, nil, Seeks{Limit: 2, Backward: true})
		x.checkFire(1000)
	})
	x.commit()
	if x.store.rowsRead > 0 || x.store.indexed || !x.keyed.Complete {
		t.Fatalf("%d rows were sought, indexed is %v, and complete is %v", x.store.rowsRead, x.store.indexed, x.keyed.Complete)
	}
}

func TestEveryTimerIsOneRevisitForEachCommit(t *testing.T) {
	x := newIndexed(t, 1<<30, 1)
	for range 2 {
		x.keyed.Revisits = 0
		x.batch(func() {
			for range 3 {
				x.set(event{"a", 0}, true)
				x.set(event{"b", 0}, true)
			}
		})
		if x.keyed.Revisits != 2 {
			t.Errorf("two timers made %d revisits", x.keyed.Revisits)
		}
		x.commit()
	}
}

func TestRowThatMovesKeepsItsSlot(t *testing.T) {
	x := newIndexed(t, 1<<30, 1, event{"a", 0})
	for at := range int64(5) {
		x.batch(func() { x.putOff(event{"a", at}) })
	}
	if rows, _ := x.keyed.Pending(); len(x.keyed.Slots) != 1 || rows != 2 {
		t.Errorf("there are %d slots and %d rows to write, want one slot, a deletion and an insertion", len(x.keyed.Slots), rows)
	}
	x.commit()
	x.want("stored", slices.Collect(maps.Values(x.store.rows)), []event{{"a", 5}})
}

func TestRemovedRowsStayRemovedWhenTheirSlotsHaveGone(t *testing.T) {
	x := newIndexed(t, 1<<30, 1, eventsOfOneGroup(40)...)
	x.batch(func() { x.checkFire(29) })
	if slots := len(x.keyed.Slots); slots != 10 {
		t.Fatalf("the cache has %d slots for 10 rows", slots)
	}
	for _, step := range []func(){func() {}, x.take, x.confirm} {
		step()
		x.keyed.Evict(0, x.runtime.Memory.Confirmed)
		x.checkSeek([]event{{"a", 0}}, nil, Seeks{})
	}
	if x.store.rowsRead == 0 || len(x.store.rows) != 10 {
		t.Fatalf("after the commit, %d rows were read again and %d are stored", x.store.rowsRead, len(x.store.rows))
	}
}

func TestSeekInALargeGroupReadsFewRows(t *testing.T) {
	x := newIndexed(t, 64<<10, 1, eventsOfOneGroup(5000)...)
	x.batch(func() {
		least, greatest, before := Seeks{Limit: 1}, Seeks{Limit: 10, Backward: true}, Seeks{Limit: 1, Backward: true}
		x.set(event{"a", 0}, false)
		x.checkSeek([]event{{"a", 0}}, nil, least)
		x.checkSeek([]event{{"a", 0}}, nil, greatest)
		x.checkSeek([]event{{"a", 0}}, []event{{"a", 2500}}, before)
	})
	if x.store.rowsRead > 30 {
		t.Fatalf("%d rows were read to find 12", x.store.rowsRead)
	}
}

func TestTimersAreIndexedBeforeTheyAreReadInPieces(t *testing.T) {
	const stored = 1000
	x := newIndexed(t, 64<<10, 1, eventsOfOneGroup(stored)...)
	x.batch(func() {
		x.checkFire(3)
		if !x.store.indexed {
			t.Error("the timers were read, and no index was asked for")
		}
		x.checkFire(Never - 1)
	})
	x.commit()
	if x.store.rowsRead > stored*5/4 || len(x.store.rows) > 0 || !x.keyed.Complete {
		t.Fatalf("%d rows were read, %d are left, and complete is %v", x.store.rowsRead, len(x.store.rows), x.keyed.Complete)
	}
}

func TestTimeListStaysInOrderAndCompact(t *testing.T) {
	const n = 20 * blockLength
	r := rand.New(rand.NewPCG(1, 2))
	for name, timeOf := range map[string]func(i int64) int64{
		"rising": func(i int64) int64 { return i }, "falling": func(i int64) int64 { return -i },
		"random": func(int64) int64 { return r.Int64N(n) }, "a few": func(int64) int64 { return r.Int64N(5) },
	} {
		var list timeList
		times := make([]int64, n)
		for slot := range times {
			times[slot] = timeOf(int64(slot))
			list.add(times[slot], int32(slot))
		}
		want := slices.Clone(column.All(n))
		slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(times[a], times[b]) })
		if !slices.Equal(list.appendUpTo(nil, Never), want) || len(list.blocks) > 3*n/blockLength {
			t.Errorf("%s: the list is out of order, or its %d blocks are too many", name, len(list.blocks))
		}
		list.rewrite(Never, func(_ int64, slot int32) int32 { return max(slot-n/2, noSlot) })
		want = slices.DeleteFunc(want, func(slot int32) bool { return slot < n/2 })
		if got := list.appendUpTo(nil, Never); list.len != n/2 || !slices.EqualFunc(got, want, func(a, b int32) bool { return a+n/2 == b }) {
			t.Errorf("%s: the list is out of order after half has gone", name)
		}
	}
}

package steps

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// sessionOperator keeps a piece for each session. A tuple can move a session's bounds, or join two, so a batch's tuples
// wait until its finish, when the bounds are settled. A session that has grown is then a new piece, into which the
// old ones are merged.
type sessionOperator struct {
	windows
	clock *clock
	index pieceIndex
	// groups numbers the groups' keys. sessions has each one's pieces, including some that have been removed.
	groups   column.KeySet
	sessions column.Chains
	slots    []int32
	ends     endHeap

	// spans has the sessions of each group that the batch has a tuple for, in order, as they now stand.
	spans   map[int32][]span
	waiting exec.Buffer
	keys    exec.KeyEncoder
	ids     []int32
	kept    column.Selection
}

type span struct{ start, end int64 }

func newSessionOperator(s *exec.Context, op *plan.Window) *sessionOperator {
	w := &sessionOperator{
		windows: newWindows(s, op, s.Emit), clock: clockOf(s), spans: map[int32][]span{},
		waiting: exec.Buffer{Schema: s.InputSchema(), Live: s.LiveInput(0)}, keys: exec.NewKeyEncoder(op.GroupKey),
	}
	w.totals.created = w.addPiece
	w.clock.partitions = append(w.clock.partitions, w)
	return w
}

func (s *sessionOperator) refresh() {
	s.index.refresh(s.pieces, func() { s.groups, s.sessions, s.slots, s.ends = column.KeySet{}, column.Chains{}, nil, nil }, s.addPiece)
}

func (s *sessionOperator) groupOf(slot int32) int32 {
	group, added := s.groups.Add(s.groupKey(slot))
	if added {
		s.sessions.Grow(1)
	}
	return group
}

func (s *sessionOperator) groupsOf(rows column.Rows) []int32 {
	known := s.groups.Len()
	s.ids = s.groups.AddAll(s.ids[:0], s.keys.Encode(rows))
	s.sessions.Grow(s.groups.Len() - known)
	return s.ids
}

func (s *sessionOperator) addPiece(slot int32) {
	s.link(s.groupOf(slot), slot)
	heap.Push(&s.ends, pieceEnd{s.bound(slot, 1), slot})
}

func (s *sessionOperator) link(group, slot int32) {
	s.sessions.Add(group)
	s.slots = append(s.slots, slot)
}

// piecesOf returns a group's open sessions, in order, and forgets those that have been removed.
func (s *sessionOperator) piecesOf(group int32) []int32 {
	var open []int32
	for member := range s.sessions.Of(group) {
		if slot := s.slots[member]; s.pieces.Slots[slot].Exists {
			open = append(open, slot)
		}
	}
	if s.sessions.Count(group) > 2*len(open) {
		s.sessions.Clear(group)
		for _, slot := range open {
			s.link(group, slot)
		}
	}
	slices.SortFunc(open, func(a, b int32) int { return cmp.Compare(s.bound(a, 0), s.bound(b, 0)) })
	return open
}

func (s *sessionOperator) Start() error {
	s.refresh()
	clear(s.spans)
	return s.windows.Start()
}

func (s *sessionOperator) Receive(_ int, rows column.Rows) error {
	rows.Sel, s.kept = s.screen(rows), s.kept[:0]
	if exec.AnyVectorFull(s.failures) {
		return s.Reject(exec.CodeExpression, rows, s.failures)
	}
	for i, group := range s.groupsOf(rows) {
		row := rows.Sel[i]
		if t := s.timeOf(rows, row); s.place(group, t) {
			s.kept = append(s.kept, row)
		} else {
			s.noteLate(row, t, s.clock.before.watermark)
		}
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	rows.Sel = s.kept
	s.waiting.Add(rows)
	return s.Hold(s.waiting.Bytes)
}

// firstEndingAfter returns the position of the first span that ends after t.
func firstEndingAfter(spans []span, t int64) int {
	at, _ := slices.BinarySearchFunc(spans, t+1, func(s span, t int64) int { return cmp.Compare(s.end, t) })
	return at
}

// place extends, joins or starts the group's sessions for a tuple at this time, unless it is late.
func (s *sessionOperator) place(group int32, t int64) bool {
	spans, known := s.spans[group]
	if !known {
		for _, slot := range s.piecesOf(group) {
			spans = append(spans, span{s.bound(slot, 0), s.bound(slot, 1)})
		}
	}
	joined, from := span{t, t + s.op.Size}, firstEndingAfter(spans, t)
	to := from
	for ; to < len(spans) && spans[to].start < t+s.op.Size; to++ {
		joined = span{min(joined.start, spans[to].start), max(joined.end, spans[to].end)}
	}
	if joined.end <= s.clock.before.watermark {
		return false
	}
	s.spans[group] = slices.Replace(spans, from, to, joined)
	return true
}

func (s *sessionOperator) Finish() error {
	if err := s.waiting.Drain(s.VectorSize(), s.foldSettled); err != nil {
		return err
	}
	replaced := s.mergeOutgrown()
	if err := s.totals.Finish(); err != nil {
		return err
	}
	s.remove(replaced...)
	return s.closeUpTo(s.clock.closesUpTo())
}

func (s *sessionOperator) foldSettled(rows column.Rows) error {
	s.prepareBounds(rows.Len)
	for i, group := range s.groupsOf(rows) {
		row, spans := rows.Sel[i], s.spans[group]
		session := spans[firstEndingAfter(spans, s.timeOf(rows, row))]
		s.bounds[0].Ints[row], s.bounds[1].Ints[row] = session.start, session.end
	}
	return s.fold(rows)
}

// mergeOutgrown adds the stored sessions that lie within a new one to the batch's group for that. It returns those
// that are to be removed: where an aggregator has failed, they stay as they were.
func (s *sessionOperator) mergeOutgrown() (replaced []int32) {
	var outgrown, owners []int32
	bounds, stored := s.totals.grouper.GroupKeys.Cols[len(s.op.GroupKey):], map[int32][]int32{}
	for owner, slot := range s.totals.slots {
		group := s.groupOf(slot)
		if s.pieces.Slots[slot].Exists || s.sessions.Count(group) == 0 {
			continue
		}
		if stored[group] == nil {
			stored[group] = s.piecesOf(group)
		}
		open := stored[group]
		at, _ := slices.BinarySearchFunc(open, bounds[0].Ints[owner], func(old int32, start int64) int { return cmp.Compare(s.bound(old, 0), start) })
		for ; at < len(open) && s.bound(open[at], 0) < bounds[1].Ints[owner]; at++ {
			outgrown, owners = append(outgrown, open[at]), append(owners, int32(owner))
		}
	}
	s.totals.groups.MergePartials(owners, s.partialsOf(outgrown))
	for i, slot := range outgrown {
		if s.totals.groups.Failure(owners[i]) == nil {
			replaced = append(replaced, slot)
		}
	}
	return replaced
}

func (s *sessionOperator) latestEnd() int64 {
	s.refresh()
	latest := exec.NoWatermark
	for _, piece := range s.ends {
		if s.pieces.Slots[piece.slot].Exists {
			latest = max(latest, piece.end)
		}
	}
	return latest
}

func (s *sessionOperator) earliestEnd() int64 {
	s.refresh()
	for len(s.ends) > 0 && !s.pieces.Slots[s.ends[0].slot].Exists {
		heap.Pop(&s.ends)
	}
	if len(s.ends) == 0 {
		return exec.Never
	}
	return s.ends[0].end
}

func (s *sessionOperator) closeUpTo(watermark int64) error {
	var due []int32
	for s.earliestEnd() <= watermark {
		due = append(due, heap.Pop(&s.ends).(pieceEnd).slot)
	}
	slices.SortFunc(due, func(a, b int32) int {
		return cmp.Or(cmp.Compare(s.bound(a, 1), s.bound(b, 1)), cmp.Compare(s.bound(a, 0), s.bound(b, 0)), s.byGroup(a, b))
	})
	for i, slot := range due {
		if err := s.close(due[i:i+1], s.bound(slot, 0), s.bound(slot, 1)); err != nil {
			return err
		}
	}
	s.remove(due...)
	return s.emitClosed()
}

type pieceEnd struct {
	end  int64
	slot int32
}

// endHeap has the earliest end first.
type endHeap []pieceEnd

func (h endHeap) Len() int           { return len(h) }
func (h endHeap) Less(i, j int) bool { return h[i].end < h[j].end }
func (h endHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *endHeap) Push(x any)        { *h = append(*h, x.(pieceEnd)) }

func (h *endHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

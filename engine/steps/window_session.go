package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// sessionOperator keeps a pane for each session, which is a timer for its end. A tuple can move a session's bounds, or
// join two, so tuples wait until the end of their run, when the bounds are settled. A session that has grown is then
// a new pane, into which the old ones are merged.
type sessionOperator struct {
	windows
	clock    *clock
	sessions *exec.OrderedState
	timers   *exec.Timers

	// groups numbers the groups of the run. spans has, for each, the sessions that the run's tuples are in, in order.
	groups column.KeySet
	spans  [][]span
	// waiting has the run's tuples, and groupOf the group of each.
	waiting exec.Buffer
	groupOf []int32

	groupKeys, paneGroupKeys, starts, ends exec.KeyEncoder
	ids, outgrown                          []int32
	kept                                   column.Selection
}

type span struct{ start, end int64 }

func (s span) union(other span) span { return span{min(s.start, other.start), max(s.end, other.end)} }

func newSessionOperator(s *exec.Context, op *Window) *sessionOperator {
	start, end := len(op.GroupKey), len(op.GroupKey)+1
	w := &sessionOperator{
		windows: newWindows(s, op, s.Emit), clock: clockOf(s),
		sessions: s.OrderedState(op.Panes, len(op.GroupKey)), timers: s.Timers(op.Panes, end, start),
		waiting:   s.NewBuffer(s.InputSchema(), s.LiveInput(0)),
		groupKeys: exec.NewKeyEncoder(op.GroupKey), paneGroupKeys: exec.NewKeyEncoder(exec.Positions(len(op.GroupKey))),
		starts: exec.NewKeyEncoder([]int{0}), ends: exec.NewKeyEncoder([]int{1}),
	}
	w.totals.beforeAbsorb = w.mergeOutgrown
	w.clock.partitions = append(w.clock.partitions, w)
	return w
}

func (s *sessionOperator) earliestEnd(ctx context.Context) (int64, error) {
	return s.timers.Earliest(ctx, exec.Never)
}

func (s *sessionOperator) latestEnd(ctx context.Context) (int64, error) { return s.timers.Latest(ctx) }

func (s *sessionOperator) Receive(_ int, rows column.Rows) error {
	return s.inRuns(rows, s.take, s.endRun)
}

// take places tuples in sessions, and makes them wait for the end of the run.
func (s *sessionOperator) take(rows column.Rows) error {
	screened := s.screen(rows)
	if exec.AnyVectorFull(s.failures) {
		return s.Reject(exec.CodeExpression, rows, s.failures)
	}
	s.prepareBounds(rows.Len)
	s.kept = s.kept[:0]
	for rows.Sel = range slices.Chunk(screened, s.panes.ReadLimit()) {
		if err := s.place(rows); err != nil {
			return err
		}
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	rows.Sel = s.kept
	if err := s.waiting.Add(rows); err != nil {
		return err
	}
	const spanBytes = 40 // A group has a slice of spans, mostly with one.
	return s.Hold(s.groups.Size() + spanBytes*s.groups.Len() + 4*len(s.groupOf))
}

// place extends, joins or starts sessions for tuples, and adds those that are not late to kept.
func (s *sessionOperator) place(rows column.Rows) error {
	if err := s.panes.MakeRoom(s.Ctx()); err != nil {
		return err
	}
	for _, row := range rows.Sel {
		s.bounds[1].Ints[row] = s.timeOf(rows, row) + s.op.Size
	}
	// A group's sessions do not overlap, and none is shorter than the gap. So a tuple can join only the last two of
	// those that start before its own gap is over.
	groups, gapEnds := s.groupKeys.Encode(rows), s.ends.Encode(column.Rows{Cols: s.bounds, Sel: rows.Sel})
	nearest, err := s.sessions.Seek(s.Ctx(), exec.Seeks{Groups: groups, To: gapEnds, Limit: 2, Backward: true})
	if err != nil {
		return err
	}
	s.ids = s.groups.AddAll(s.ids[:0], groups)
	for len(s.spans) < s.groups.Len() {
		s.spans = append(s.spans, nil)
	}
	starts, ends := s.paneBounds(0), s.paneBounds(1)
	for i, row := range rows.Sel {
		t := s.timeOf(rows, row)
		session := span{t, t + s.op.Size}
		for _, slot := range nearest.Of(i) {
			if ends[slot] > t {
				session = session.union(span{starts[slot], ends[slot]})
			}
		}
		if s.join(s.ids[i], session) {
			s.kept, s.groupOf = append(s.kept, row), append(s.groupOf, s.ids[i])
		} else {
			s.noteLate(row, t, s.clock.before.watermark)
		}
	}
	return nil
}

// firstEndingAfter returns the position of the first span that ends after t.
func firstEndingAfter(spans []span, t int64) int {
	at, _ := slices.BinarySearchFunc(spans, t+1, func(s span, t int64) int { return cmp.Compare(s.end, t) })
	return at
}

// join adds a session to a group's spans, as one with those that it overlaps. If that would have closed already, it
// changes nothing and returns false.
func (s *sessionOperator) join(group int32, session span) bool {
	spans := s.spans[group]
	from := firstEndingAfter(spans, session.start)
	to := from
	for ; to < len(spans) && spans[to].start < session.end; to++ {
		session = session.union(spans[to])
	}
	if session.end <= s.clock.before.watermark {
		return false
	}
	s.spans[group] = slices.Replace(spans, from, to, session)
	return true
}

// endRun folds the run's tuples into the sessions that they have turned out to be in.
func (s *sessionOperator) endRun() error {
	groupOf := s.groupOf
	err := s.waiting.Drain(s.VectorSize(), func(rows column.Rows) error {
		s.prepareBounds(rows.Len)
		for i, row := range rows.Sel {
			spans := s.spans[groupOf[i]]
			session := spans[firstEndingAfter(spans, s.timeOf(rows, row))]
			s.bounds[0].Ints[row], s.bounds[1].Ints[row] = session.start, session.end
		}
		groupOf = groupOf[len(rows.Sel):]
		return s.fold(rows)
	})
	if err != nil {
		return err
	}
	for group := range s.groups.Len() {
		s.spans[group] = s.spans[group][:0]
	}
	s.groups.Reset()
	s.groupOf = s.groupOf[:0]
	s.Release()
	return s.totals.Finish()
}

// mergeOutgrown is given groups that the run has folded, each of which is a session, before they are written to the state.
// It merges into each the older sessions that lie within it, and removes those, unless an aggregator has failed.
func (s *sessionOperator) mergeOutgrown(folded []int32) error {
	keys := column.Rows{Cols: s.totals.grouper.GroupKeys.Cols, Sel: folded}
	bounds := column.Rows{Cols: keys.Cols[len(s.op.GroupKey):], Sel: folded}
	within, err := s.sessions.Seek(s.Ctx(), exec.Seeks{Groups: s.paneGroupKeys.Encode(keys), From: s.starts.Encode(bounds), To: s.ends.Encode(bounds)})
	if err != nil {
		return err
	}
	starts, ends := s.paneBounds(0), s.paneBounds(1)
	s.outgrown, s.owners = s.outgrown[:0], s.owners[:0]
	for i, owner := range folded {
		for _, slot := range within.Of(i) {
			if starts[slot] != bounds.Cols[0].Ints[owner] || ends[slot] != bounds.Cols[1].Ints[owner] {
				s.outgrown, s.owners = append(s.outgrown, slot), append(s.owners, owner)
			}
		}
	}
	s.totals.groups.MergePartials(s.owners, s.partialsOf(s.outgrown))
	replaced := s.outgrown[:0]
	for i, slot := range s.outgrown {
		if s.totals.groups.Failure(s.owners[i]) == nil {
			replaced = append(replaced, slot)
		}
	}
	return s.remove(replaced)
}

// Finish closes the sessions that end by the batch's watermark, in the order of their ends, starts and keys.
func (s *sessionOperator) Finish() error {
	if err := s.endRun(); err != nil {
		return err
	}
	err := s.timers.Fire(s.Ctx(), s.clock.closesUpTo(), func(slots []int32) error {
		for i, bound := range s.closedBounds() {
			bound.AppendRows(s.panes.Rows.Cols[len(s.op.GroupKey)+i], slots)
		}
		if err := s.close(exec.DueGroups{Firsts: slots, Slots: slots, Groups: column.All(len(slots))}); err != nil {
			return err
		}
		return s.remove(slots)
	})
	if err != nil {
		return err
	}
	return s.emitClosed()
}

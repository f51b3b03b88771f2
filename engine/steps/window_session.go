package steps

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// sessionOperator keeps a pane for each session, which is a timer for its end. A tuple can move a session's bounds, or
// join two, so tuples wait until the end of their run, when the bounds are settled. They are then folded into their
// session's pane, which moves to the new bounds. Sessions that have joined make a new pane, into which theirs are merged.
type sessionOperator struct {
	windows
	clock    *clock
	sessions *exec.OrderedState
	timers   *exec.Timers

	// groups numbers the groups of the run. spans has, for each, the sessions that the run's tuples are in, in order.
	groups column.KeySet
	spans  [][]session
	// anyJoined says that one of those has joined several panes.
	anyJoined bool
	// waiting has the run's tuples, and groupOf the group of each.
	waiting exec.Buffer
	groupOf []int32

	groupKeys, paneGroupKeys, starts, ends exec.KeyEncoder
	nearestBounds                          []span
	newBounds                              *column.Table
	ids, chosen, outgrown                  []int32
	kept                                   column.Selection
}

type span struct{ start, end int64 }

// session is where a session's bounds have come to in the run.
type session struct {
	span
	// pane has the bounds of a pane that it had before the run, or is zero. joined says that it had several.
	pane   span
	joined bool
}

func (s session) union(other session) session {
	return session{
		span:   span{min(s.start, other.start), max(s.end, other.end)},
		pane:   cmp.Or(s.pane, other.pane),
		joined: s.joined || other.joined || s.pane != other.pane && s.pane != span{} && other.pane != span{},
	}
}

// foldedInto returns the bounds of the pane that takes the session's new tuples.
func (s session) foldedInto() span {
	if s.joined {
		return s.span
	}
	return cmp.Or(s.pane, s.span)
}

func newSessionOperator(s *exec.Context, op *Window) *sessionOperator {
	start, end := len(op.GroupKey), len(op.GroupKey)+1
	w := &sessionOperator{
		windows: newWindows(s, op, s.Emit), clock: clockOf(s),
		sessions: s.OrderedState(op.Panes, len(op.GroupKey)), timers: s.Timers(op.Panes, end, start),
		waiting:   s.NewBuffer(s.InputSchema(), s.LiveInput(0)),
		groupKeys: exec.NewKeyEncoder(op.GroupKey), paneGroupKeys: exec.NewKeyEncoder(exec.Positions(len(op.GroupKey))),
		starts: exec.NewKeyEncoder([]int{0}), ends: exec.NewKeyEncoder([]int{1}),
	}
	w.newBounds = column.NewTable(op.Panes.Columns[start : end+1])
	w.totals.beforeAbsorb, w.totals.afterAbsorb = w.mergeOutgrown, w.moveGrown
	w.clock.partitions = append(w.clock.partitions, timersForEnds{w.timers})
	return w
}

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
	const spanBytes = 64 // A group has a slice of spans, mostly with one.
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
	// The bounds are far apart in memory, and in a loop of their own the processor fetches many at once.
	starts, ends := s.paneBounds(0), s.paneBounds(1)
	s.nearestBounds = s.nearestBounds[:0]
	for _, slot := range nearest.All() {
		s.nearestBounds = append(s.nearestBounds, span{starts[slot], ends[slot]})
	}
	panes := s.nearestBounds
	for i, row := range rows.Sel {
		t := s.timeOf(rows, row)
		found := session{span: span{t, t + s.op.Size}}
		count := len(nearest.Of(i))
		for _, pane := range panes[:count] {
			if pane.end > t {
				found = found.union(session{span: pane, pane: pane})
			}
		}
		panes = panes[count:]
		if s.join(s.ids[i], found) {
			s.kept, s.groupOf = append(s.kept, row), append(s.groupOf, s.ids[i])
		} else {
			s.noteLate(row, t, s.clock.before.watermark)
		}
	}
	return nil
}

// firstEndingAfter returns the position of the first span that ends after t.
func firstEndingAfter(spans []session, t int64) int {
	at, _ := slices.BinarySearchFunc(spans, t+1, func(s session, t int64) int { return cmp.Compare(s.end, t) })
	return at
}

// join adds a session to a group's spans, as one with those that it overlaps. If that would have closed already, it
// changes nothing and returns false.
func (s *sessionOperator) join(group int32, added session) bool {
	spans := s.spans[group]
	from := firstEndingAfter(spans, added.start)
	to := from
	for ; to < len(spans) && spans[to].start < added.end; to++ {
		added = added.union(spans[to])
	}
	if added.end <= s.clock.before.watermark {
		return false
	}
	s.spans[group] = slices.Replace(spans, from, to, added)
	s.anyJoined = s.anyJoined || added.joined
	return true
}

// endRun folds the run's tuples into the sessions that they have turned out to be in.
func (s *sessionOperator) endRun() error {
	groupOf := s.groupOf
	err := s.waiting.Drain(s.VectorSize(), func(rows column.Rows) error {
		s.prepareBounds(rows.Len)
		for i, row := range rows.Sel {
			pane := s.sessionAt(groupOf[i], s.timeOf(rows, row)).foldedInto()
			s.bounds[0].Ints[row], s.bounds[1].Ints[row] = pane.start, pane.end
		}
		groupOf = groupOf[len(rows.Sel):]
		return s.fold(rows)
	})
	if err != nil {
		return err
	}
	if err := s.totals.Finish(); err != nil {
		return err
	}
	for group := range s.groups.Len() {
		s.spans[group] = s.spans[group][:0]
	}
	s.groups.Reset()
	s.groupOf, s.anyJoined = s.groupOf[:0], false
	s.Release()
	return nil
}

// sessionAt returns the session of the run that a group has at this time.
func (s *sessionOperator) sessionAt(group int32, t int64) session {
	return s.spans[group][firstEndingAfter(s.spans[group], t)]
}

// sessionsOf yields the position and the session of each of some groups that the run has folded.
func (s *sessionOperator) sessionsOf(folded []int32) iter.Seq2[int, session] {
	return func(yield func(int, session) bool) {
		keys := column.Rows{Cols: s.totals.grouper.GroupKeys.Cols, Sel: folded}
		s.ids = s.groups.AddAll(s.ids[:0], s.paneGroupKeys.Encode(keys))
		for i, group := range s.ids {
			if !yield(i, s.sessionAt(group, keys.Cols[len(s.op.GroupKey)].Ints[folded[i]])) {
				return
			}
		}
	}
}

// moveGrown is given sessions that have been written to their panes. It moves those panes whose bounds have changed.
func (s *sessionOperator) moveGrown(folded, slots []int32) error {
	s.chosen = s.chosen[:0]
	s.newBounds.Reset()
	for i, session := range s.sessionsOf(folded) {
		if session.foldedInto() != session.span {
			s.chosen = append(s.chosen, slots[i])
			s.newBounds.Cols[0].AppendInt(session.start)
			s.newBounds.Cols[1].AppendInt(session.end)
		}
	}
	if err := s.stageRemoval(s.chosen); err != nil {
		return err
	}
	s.panes.MoveRows(s.chosen, s.newBounds.Cols, s.Batch())
	return nil
}

// mergeOutgrown is given groups that the run has folded, each of which is a session, before they are written to the state.
// It merges the panes that a session has joined into it, and removes those, unless an aggregator has failed.
func (s *sessionOperator) mergeOutgrown(folded []int32) error {
	if !s.anyJoined && !s.totals.groups.AnyFailed() {
		return nil
	}
	keys := column.Rows{Cols: s.totals.grouper.GroupKeys.Cols}
	bounds := column.Rows{Cols: keys.Cols[len(s.op.GroupKey):]}
	s.chosen = s.chosen[:0]
	for i, session := range s.sessionsOf(folded) {
		if group := folded[i]; session.joined {
			s.chosen = append(s.chosen, group)
		} else if s.totals.groups.Failure(group) != nil {
			// The dead letter shows the session that the tuples would have made.
			bounds.Cols[0].Ints[group], bounds.Cols[1].Ints[group] = session.start, session.end
		}
	}
	if len(s.chosen) == 0 {
		return nil
	}
	keys.Sel, bounds.Sel = s.chosen, s.chosen
	within, err := s.sessions.Seek(s.Ctx(), exec.Seeks{Groups: s.paneGroupKeys.Encode(keys), From: s.starts.Encode(bounds), To: s.ends.Encode(bounds)})
	if err != nil {
		return err
	}
	s.outgrown, s.owners = s.outgrown[:0], s.owners[:0]
	for i, owner := range s.chosen {
		for _, slot := range within.Of(i) {
			s.outgrown, s.owners = append(s.outgrown, slot), append(s.owners, owner)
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
	return s.closeWhole(s.timers, s.clock.closesUpTo())
}

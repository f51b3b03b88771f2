package steps

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// timeWindowOperator is a tumbling or sliding window. A piece is either a whole window, or a pane that several share.
type timeWindowOperator struct {
	windows
	clock *clock
	index pieceIndex
	// open lists the pieces by their start, in order. latest is where the last was added.
	open   []piecesAt
	latest int
	groups groupOrder

	kept     column.Selection
	repeated []*column.Vector
	members  []int32
}

type piecesAt struct {
	start int64
	// groups has the number of each slot's group.
	slots, groups []int32
}

func newTimeWindowOperator(s *exec.Context, op *plan.Window) *timeWindowOperator {
	w := &timeWindowOperator{windows: newWindows(s, op, s.Emit), clock: clockOf(s), repeated: column.NewTable(s.InputSchema()).Cols}
	w.totals.created = w.addPiece
	w.clock.partitions = append(w.clock.partitions, w)
	return w
}

func (s *timeWindowOperator) earliestEnd() int64 {
	s.refresh()
	return s.firstEnd(s.clock.stored().watermark)
}

func (s *timeWindowOperator) latestEnd() int64 {
	if s.refresh(); len(s.open) == 0 {
		return exec.NoWatermark
	}
	return s.clock.lastEndFor(s.open[len(s.open)-1].start)
}

func floorTo(t, unit int64) int64 { return t - (t%unit+unit)%unit }

func (s *timeWindowOperator) refresh() {
	// The groups of closed windows are forgotten only when the index is built again.
	if survivors := s.pieces.Survivors; s.index.builtFor+1 == s.pieces.Renumbered && s.groups.keys.Len() < len(survivors) {
		s.index.builtFor++
		s.renumber(survivors)
	}
	s.index.refresh(s.pieces, func() { s.open, s.groups = nil, groupOrder{} }, s.addPiece)
}

func (s *timeWindowOperator) renumber(survivors []int32) {
	numbers := make([]int32, survivors[len(survivors)-1]+1)
	for number, old := range survivors {
		numbers[old] = int32(number)
	}
	for _, pieces := range s.open {
		for i, old := range pieces.slots {
			pieces.slots[i] = numbers[old]
		}
	}
}

func (s *timeWindowOperator) addPiece(slot int32) {
	start := s.bound(slot, 0)
	if s.latest >= len(s.open) || s.open[s.latest].start != start {
		at, found := slices.BinarySearchFunc(s.open, start, func(p piecesAt, start int64) int { return cmp.Compare(p.start, start) })
		if s.latest = at; !found {
			s.open = slices.Insert(s.open, at, piecesAt{start: start})
		}
	}
	pieces := &s.open[s.latest]
	group, _ := s.groups.keys.Add(s.groupKey(slot))
	pieces.slots, pieces.groups = append(pieces.slots, slot), append(pieces.groups, group)
}

func (s *timeWindowOperator) Start() error {
	s.refresh()
	return s.windows.Start()
}

func (s *timeWindowOperator) Receive(_ int, rows column.Rows) error {
	op, watermark := s.op, s.clock.before.watermark
	s.prepareBounds(rows.Len)
	s.kept = s.kept[:0]
	// Times cluster, so most tuples are in the pane of the one before, and cost no division.
	pane, paneLength, late := exec.Never, min(op.Unit, op.Slide), false
	for _, row := range s.screen(rows) {
		t := s.timeOf(rows, row)
		if t < pane || t-pane >= paneLength {
			pane, late = floorTo(t, paneLength), floorTo(t, op.Slide)+op.Size <= watermark
		}
		if late {
			s.noteLate(row, t, watermark)
			continue
		}
		s.bounds[0].Ints[row], s.bounds[1].Ints[row], s.kept = pane, pane+op.Unit, append(s.kept, row)
	}
	if err := s.Reject(exec.CodeExpression, rows, s.failures.InRowOrder()); err != nil {
		return err
	}
	if rows.Sel = s.kept; op.Unit > op.Slide {
		return s.foldIntoEachWindow(rows, watermark)
	}
	return s.fold(rows)
}

// foldIntoEachWindow repeats each tuple for every open window that it is in.
func (s *timeWindowOperator) foldIntoEachWindow(rows column.Rows, watermark int64) error {
	s.prepareBounds(0)
	s.members = s.members[:0]
	for i, row := range rows.Sel {
		t := s.timeOf(rows, row)
		for start := floorTo(t, s.op.Slide); start+s.op.Size > max(t, watermark); start -= s.op.Slide {
			s.members = append(s.members, row)
			s.bounds[0].AppendInt(start)
			s.bounds[1].AppendInt(start + s.op.Size)
		}
		if n := len(s.members); n >= s.VectorSize() || i == len(rows.Sel)-1 {
			exec.ViewRows(s.repeated, rows.Cols, s.members)
			if err := s.fold(column.Rows{Cols: s.repeated, Len: n, Sel: column.All(n)}); err != nil {
				return err
			}
			s.prepareBounds(0)
			s.members = s.members[:0]
		}
	}
	return nil
}

// firstEnd returns the end of the earliest window that has a piece and ends after this time, or Never.
func (s *timeWindowOperator) firstEnd(after int64) int64 {
	if len(s.open) == 0 {
		return exec.Never
	}
	// The first window to hold a piece is the first to end after the piece's last moment.
	after = max(after, s.open[0].start+s.op.Unit-1)
	return floorTo(after-s.op.Size, s.op.Slide) + s.op.Slide + s.op.Size
}

func (s *timeWindowOperator) Finish() error {
	if err := s.totals.Finish(); err != nil {
		return err
	}
	watermark := s.clock.closesUpTo()
	for end := s.firstEnd(s.clock.before.watermark); end <= watermark; end = s.firstEnd(end) {
		start := end - s.op.Size
		if err := s.closeAt(start, end); err != nil {
			return err
		}
		for len(s.open) > 0 && s.open[0].start < start+s.op.Slide {
			s.remove(s.open[0].slots...)
			s.open = s.open[1:]
		}
	}
	return nil
}

// closeAt emits this window of every group that has a piece of it, in the order of their keys.
// It merges pane by pane, since the slots of one pane lie together in memory.
func (s *timeWindowOperator) closeAt(start, end int64) error {
	within := s.open
	if past := slices.IndexFunc(s.open, func(p piecesAt) bool { return p.start+s.op.Unit > end }); past >= 0 {
		within = s.open[:past]
	}
	present := s.groups.choose(within)
	s.queue(present.slots, start, end)
	s.closing.groups.Begin(len(present.slots))
	for _, pieces := range within {
		s.owners = s.owners[:0]
		for _, group := range pieces.groups {
			s.owners = append(s.owners, present.place[group])
		}
		s.combine(pieces.slots, s.owners)
	}
	return s.emitCombined()
}

package views

import (
	"bytes"
	"cmp"

	"github.com/tine-stream/tine/engine/exec"
)

// Top keeps the first rows of each partition, as sql.Top says. It gives the payload, and then each row's place if asked to.
//
// It stores every row, since any may move up when others are withdrawn, but reads only the first. If its input only
// grows, it stores no more than those.
type Top struct {
	Sorted
	Ranking    string
	Skip, Last int64
	HasPlace   bool
}

// NewOperator implements exec.Op.
func (op *Top) NewOperator(c *exec.Context) exec.Operator {
	s := &topOperator{partitions: newPartitions(c, &op.Sorted), op: op}
	s.apply, s.backlog.trees = s.update, s.trees
	if !op.IsWeighted {
		s.apply = s.grow
		if 0 < op.Last && op.Last <= mostSievedPlaces {
			s.sieve = &sieve{op: op}
		}
	}
	return s
}

type topOperator struct {
	partitions
	op            *Top
	before, after leaders
	backlog       backlog
	// stored and changed are for grow.
	stored, changed []entry
	place           []byte
}

// leaders are the first rows of a partition.
type leaders struct {
	kept []placed
	// last is the last entry that has a place, and isFull says that no entry after it and its peers could have one.
	last   entry
	isFull bool
	ranker ranker
}

func (l *leaders) reset() { *l = leaders{kept: l.kept[:0]} }

// placed is some copies of a row that have one place, which is 0 if the Top gives none.
type placed struct {
	entry
	place int64
}

func (s *topOperator) Finish() error {
	if err := s.partitions.Finish(); err != nil {
		return err
	}
	if err := s.erase(); err != nil {
		return err
	}
	return s.backlog.save()
}

// update takes the edits of a partition whose rows can be withdrawn.
func (s *topOperator) update(name []byte, edits []entry) error {
	if err := s.backlog.load(); err != nil {
		return err
	}
	if err := s.read(name, &s.before); err != nil {
		return err
	}
	reaching := len(edits)
	for reaching > 0 && s.before.isFull && s.isBehind(edits[reaching-1], s.before.last) {
		reaching--
	}
	// A few edits cost less to make than to put off.
	const partOfVector = 64
	if behind := edits[reaching:]; len(behind) > s.VectorSize()/partOfVector || s.backlog.has(name) {
		if err := s.backlog.add(name, behind); err != nil {
			return err
		}
		edits = edits[:reaching]
	}
	if err := s.trees.update(name, edits, addCounts); err != nil || reaching == 0 {
		return err
	}
	if err := s.readNewLeaders(name); err != nil {
		return err
	}
	return s.emitDifference(s.before.kept, s.after.kept)
}

// readNewLeaders sets after. If they reach further than the old ones, the tree must first have all its edits.
func (s *topOperator) readNewLeaders(name []byte) error {
	err := s.read(name, &s.after)
	if err != nil || !s.backlog.has(name) || s.after.isFull && !s.isBehind(s.after.last, s.before.last) {
		return err
	}
	if err := s.backlog.apply(); err != nil {
		return err
	}
	return s.read(name, &s.after)
}

// grow takes the new rows of a partition that only grows. It finds the new leaders first, so that the tree is written once,
// and never gets a row that has no place.
func (s *topOperator) grow(name []byte, added []entry) error {
	s.before.reset()
	s.after.reset()
	s.stored, s.changed = s.stored[:0], s.changed[:0]
	err := s.trees.forward(s.Ctx(), name, nil, func(e entry) (bool, error) {
		s.stored = append(s.stored, e)
		return s.admit(&s.before, e), nil
	})
	if err != nil || s.before.isFull && s.isBehind(added[0], s.before.last) {
		return err
	}
	stored := s.stored
	for _, edit := range added {
		for len(stored) > 0 && bytes.Compare(stored[0].key, edit.key) < 0 && s.admit(&s.after, stored[0]) {
			stored = stored[1:]
		}
		combined, isStored := edit, len(stored) > 0 && bytes.Equal(stored[0].key, edit.key)
		if isStored {
			combined = addCounts(stored[0], edit)
		}
		if !s.admit(&s.after, combined) {
			break
		}
		if s.changed = append(s.changed, edit); isStored {
			stored = stored[1:]
		}
	}
	for _, e := range stored {
		if !s.admit(&s.after, e) {
			s.changed = append(s.changed, entry{e.key, e.value, -e.count})
		}
	}
	if err := s.trees.update(name, s.changed, addCounts); err != nil {
		return err
	}
	return s.emitDifference(s.before.kept, s.after.kept)
}

// isBehind reports whether an entry can have no place if another has the last.
func (s *topOperator) isBehind(e, last entry) bool {
	if s.op.Ranking == "row_number" {
		return bytes.Compare(e.key, last.key) > 0
	}
	sortKey, _, _ := e.parts()
	lastKey, _, _ := last.parts()
	return bytes.Compare(sortKey, lastKey) > 0
}

func (s *topOperator) read(name []byte, l *leaders) error {
	l.reset()
	return s.trees.forward(s.Ctx(), name, nil, func(e entry) (bool, error) { return s.admit(l, e), nil })
}

// admit takes a partition's next entry in order, unless that comes too late to be among the leaders.
func (s *topOperator) admit(l *leaders, e entry) bool {
	if l.isFull && s.isBehind(e, l.last) {
		return false
	}
	startsPeers := l.last.count == 0
	if !startsPeers {
		sortKey, _, _ := e.parts()
		lastKey, _, _ := l.last.parts()
		startsPeers = !bytes.Equal(sortKey, lastKey)
	}
	first := l.ranker.rows
	l.ranker.next(startsPeers, e.count)
	l.last, l.isFull = e, l.ranker.rows >= s.op.Last
	if s.op.Ranking == "dense_rank" {
		l.isFull = l.ranker.denseRank >= s.op.Last
	}
	s.keep(l, e, first, l.ranker)
	return true
}

// keep adds the copies of an entry that are within the limits. So many rows come before it.
func (s *topOperator) keep(l *leaders, e entry, before int64, r ranker) {
	from, to := max(before, s.op.Skip), r.rows
	if s.op.Ranking == "row_number" {
		to = min(to, s.op.Last)
	}
	e.count = to - from
	switch {
	case e.count <= 0:
	case !s.op.HasPlace:
		l.kept = append(l.kept, placed{e, 0})
	case s.op.Ranking != "row_number":
		l.kept = append(l.kept, placed{e, r.place(s.op.Ranking)})
	default:
		for e.count = 1; from < to; from++ {
			l.kept = append(l.kept, placed{e, from + 1})
		}
	}
}

func (s *topOperator) emitDifference(before, after []placed) error {
	const placedBytes = 64
	if err := s.Hold(placedBytes * (len(before) + len(after))); err != nil {
		return err
	}
	for len(before)+len(after) > 0 {
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = cmp.Or(bytes.Compare(before[0].key, after[0].key), cmp.Compare(before[0].place, after[0].place))
		}
		var change placed
		if order >= 0 {
			change, after = after[0], after[1:]
		}
		if order <= 0 {
			change.key, change.value, change.place, change.count = before[0].key, before[0].value, before[0].place, change.count-before[0].count
			before = before[1:]
		}
		s.place = s.place[:0]
		if s.op.HasPlace {
			s.place = appendInt(s.place, change.place)
		}
		_, row, _ := change.parts()
		if err := s.out.emit(change.count, row, s.place); err != nil {
			return err
		}
	}
	return nil
}

// ranker has the places of the last row that it has been shown.
type ranker struct{ rows, rank, denseRank int64 }

// next moves on by some copies of a row, which may be a peer of the one before.
func (r *ranker) next(startsPeers bool, copies int64) {
	if startsPeers {
		r.rank, r.denseRank = r.rows+1, r.denseRank+1
	}
	r.rows += copies
}

func (r *ranker) place(ranking string) int64 {
	switch ranking {
	case "rank":
		return r.rank
	case "dense_rank":
		return r.denseRank
	default:
		return r.rows
	}
}

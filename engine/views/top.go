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
	s.apply = s.update
	return s
}

type topOperator struct {
	partitions
	op            *Top
	before, after leaders
	excess        []entry
	place         []byte
}

// leaders are the first rows of a partition.
type leaders struct {
	kept []placed
	// last is the last entry that has a place, and isFull says that no entry after it and its peers could have one.
	last   entry
	isFull bool
}

// placed is some copies of a row that have one place, which is 0 if the Top gives none.
type placed struct {
	entry
	place int64
}

func (s *topOperator) update(name []byte, edits []entry) error {
	if err := s.read(name, &s.before); err != nil {
		return err
	}
	reaching := len(edits)
	for reaching > 0 && s.before.isFull && s.isBehind(edits[reaching-1], s.before.last) {
		reaching--
	}
	if !s.op.IsWeighted {
		edits = edits[:reaching]
	}
	if err := s.trees.update(name, edits, addCounts); err != nil || reaching == 0 {
		return err
	}
	if err := s.read(name, &s.after); err != nil {
		return err
	}
	if err := s.emitDifference(s.before.kept, s.after.kept); err != nil || s.op.IsWeighted {
		return err
	}
	return s.dropAfter(name, s.after.last)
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
	*l = leaders{kept: l.kept[:0]}
	var r ranker
	err := s.trees.forward(s.Ctx(), name, nil, func(e entry) (bool, error) {
		if l.isFull && s.isBehind(e, l.last) {
			return false, nil
		}
		sortKey, _, _ := e.parts()
		lastKey := l.last.key[:0]
		if l.last.count > 0 {
			lastKey, _, _ = l.last.parts()
		}
		first := r.rows
		r.next(l.last.count == 0 || !bytes.Equal(sortKey, lastKey), e.count)
		l.last, l.isFull = e, r.rows >= s.op.Last
		if s.op.Ranking == "dense_rank" {
			l.isFull = r.denseRank >= s.op.Last
		}
		s.keep(l, e, first, r)
		return true, nil
	})
	if err != nil {
		return err
	}
	const placedBytes = 64
	return s.Hold(placedBytes * (len(s.before.kept) + len(s.after.kept)))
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

func (s *topOperator) dropAfter(name []byte, last entry) error {
	s.excess = s.excess[:0]
	err := s.trees.forward(s.Ctx(), name, exec.Successor(last.key), func(e entry) (bool, error) {
		e.count = -e.count
		s.excess = append(s.excess, e)
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.trees.update(name, s.excess, addCounts)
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

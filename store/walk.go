package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// walk reads a selection as a series of statements, so that its first rows cost the same however large the table is.
//
// One statement cannot do that. An index orders rows by one field, so Postgres would sort all that tie in it before it gave
// the first. And of an index that has the order and one that has the bounds, either can be the far better choice.
//
// So a walk goes along the index of the order's first term in strides. It looks up the value that is a stride ahead, and has
// Postgres sort the rows before that value, which are few. The rows that have the value may be many, and are a selection of
// their own, ordered by the remaining terms. Now and then it counts what the other indexes have within the bounds, up to
// about as many rows as it has passed. If one has fewer, it sorts those and is done. It so does a small multiple of the work
// of the better choice. No result depends on the strides or the counts.
type walk struct {
	db querier
	// read runs a statement for the next rows, and returns how many it had, or errEnough.
	read func(sql string, args parameters) (int, error)
	// left is how many rows are still wanted, or 0 for all.
	left int
	// stride is how far the next step goes, and passed is about how many entries of indexes all steps so far have taken.
	stride, passed int
}

var errEnough = errors.New("no more rows are wanted")

const (
	// A stride doubles with each step, as long as its rows are likely to be sorted in memory.
	firstStride, longestStride = 1024, 16384
	// stepCost is about how many entries of an index take as long as the statements of a step.
	stepCost = 256
	// mostCounted ends the search for the narrowest of several indexes.
	mostCounted = 1 << 18
)

// walkThrough calls read with statements whose rows, one after another, are the selection's. It needs followIndexesSQL.
func walkThrough(ctx context.Context, db querier, s Selection, read func(sql string, args parameters) (int, error)) error {
	w := &walk{db: db, read: read, left: s.Limit, stride: min(cmp.Or(s.Limit, firstStride), longestStride)}
	if err := w.visit(ctx, s); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

// onlyIndex returns the index to read the selection through, if a walk would do no better than one statement.
func (s Selection) onlyIndex() (_ index, ok bool) {
	ordered, rivals := s.orderedIndex(), s.narrowingIndexes()
	switch {
	case s.keyRanges().areKeys:
		return primaryKey, true
	case len(s.Order) == 0:
		return ordered, !slices.ContainsFunc(rivals, func(rival index) bool { return rival != ordered })
	case ordered != wholeTable || len(rivals) > 1 || s.AsOf == nil && s.Bounds[s.Order[0].Field].isPoint():
		return ordered, false
	case len(rivals) == 1:
		return rivals[0], true
	default:
		return wholeTable, true
	}
}

// IsOneStatement reports whether Store.Page reads the selection as quickly as Snapshot.Stream does.
func (s Selection) IsOneStatement() bool {
	_, ok := s.onlyIndex()
	return ok
}

func (w *walk) visit(ctx context.Context, s Selection) error {
	through, ok := s.onlyIndex()
	switch {
	case ok:
		return w.emit(s, through)
	case len(s.Order) == 0:
		return w.byKey(ctx, s, through)
	case through != wholeTable || s.Bounds[s.Order[0].Field].isPoint():
		return w.byTerm(ctx, s, through)
	}
	through, err := w.narrowest(ctx, s)
	if err != nil {
		return err
	}
	return w.emit(s, through)
}

// emit reads all of a selection with one statement.
func (w *walk) emit(s Selection, through index) error {
	s.Limit = w.left
	count, err := w.read(s.sql(through))
	if err != nil || w.left == 0 {
		return err
	}
	if w.left -= count; w.left == 0 {
		return errEnough
	}
	return nil
}

// byKey walks in the order of keys.
func (w *walk) byKey(ctx context.Context, s Selection, along index) error {
	others := rivals{indexes: slices.DeleteFunc(s.narrowingIndexes(), func(rival index) bool { return rival == along })}
	for {
		if done, err := w.finishIfFew(ctx, s, &others); done {
			return err
		}
		ahead, err := w.lookAhead(ctx, s, along)
		if err != nil {
			return err
		}
		if ahead.Len == 0 {
			return w.emit(s, along)
		}
		step := s
		s.After = BookmarkOfLast(ahead, nil)
		step.lastKey = s.After.Key
		if err := w.emit(step, along); err != nil {
			return err
		}
	}
}

// byTerm walks in the order of the first term.
func (w *walk) byTerm(ctx context.Context, s Selection, along index) error {
	term, others := s.Order[0], rivals{indexes: s.narrowingIndexes()}
	left := s.valuesOf(term.Field)
	if len(left) == 1 && !s.isInKeyOrder(along) {
		others.indexes = slices.DeleteFunc(others.indexes, func(rival index) bool { return rival == along })
	}
	if s.After != nil {
		tied := OneOf(s.After.Values[0])
		if err := w.visitTies(ctx, s, left.Intersect(tied)); err != nil {
			return err
		}
		s.After, left = nil, left.following(tied[0], term.Descending)
	}
	for len(left) > 1 || left.Spans() > 0 {
		if done, err := w.finishIfFew(ctx, s.with(term.Field, left), &others); done {
			return err
		}
		passed, err := w.step(ctx, s, along, left.first(term.Descending))
		if err != nil {
			return err
		}
		left = left.following(passed, term.Descending)
	}
	return w.visitTies(ctx, s, left)
}

// step reads the start of a range of the first term's values, and returns a range that ends where it has stopped.
func (w *walk) step(ctx context.Context, s Selection, along index, next valueRange) (passed valueRange, err error) {
	w.passed += stepCost
	term := s.Order[0]
	if s = s.with(term.Field, Ranges{next}); next.isPoint() {
		return next, w.visitTies(ctx, s, Ranges{next})
	}
	ahead, err := w.lookAhead(ctx, s, along)
	if err != nil {
		return next, err
	}
	if ahead.Len == 0 {
		return next, w.emit(s, along)
	}
	tied, earlier := OneOf(ahead.Cols[0]), Below(ahead.Cols[0], false)
	if term.Descending {
		earlier = Above(ahead.Cols[0], false)
	}
	if err := w.emit(s.Narrowed(term.Field, earlier), along); err != nil {
		return next, err
	}
	return tied[0], w.visitTies(ctx, s, tied)
}

// visitTies reads the rows that have one value in the first term. It reads none if the set is empty.
func (w *walk) visitTies(ctx context.Context, s Selection, value Ranges) error {
	if len(value) == 0 {
		return nil
	}
	s = s.with(s.Order[0].Field, value)
	s.Order = s.Order[1:]
	if s.After != nil {
		s.After = &Bookmark{Values: s.After.Values[1:], Key: s.After.Key}
	}
	return w.visit(ctx, s)
}

// lookAhead returns the row that is a stride ahead in an index, if there is one: its key, and its value in any first term.
func (w *walk) lookAhead(ctx context.Context, s Selection, along index) (*column.StateRows, error) {
	var p parameters
	var fields column.Schema
	selected, condition, backward := "_key, 0::bigint", "true", false
	if len(s.Order) > 0 {
		term := s.Order[0]
		fields, selected = s.Table.Columns[term.Field:term.Field+1], selected+", "+s.Table.valueSQL(term.Field)
		condition, backward = s.boundSQL(&p, term.Field), term.Descending
	}
	sql := fmt.Sprintf("SELECT %s FROM %s state WHERE %s OFFSET $%d LIMIT 1", selected, s.scanSQL(&p, along, backward), condition, p.add(w.stride))
	ahead, err := readerOf(w.db).read(ctx, fields, sql, p...)
	if err == nil && ahead.Len > 0 {
		w.passed, w.stride = w.passed+w.stride, min(2*w.stride, longestStride)
	}
	return ahead, err
}

// rivals are the indexes that might find the rest of a selection sooner than the walk does.
type rivals struct {
	indexes []index
	// counted is how many rows each is known to have had.
	counted int
}

// finishIfFew reads the rest of a selection through a rival, if that has few rows. done is also true after an error.
func (w *walk) finishIfFew(ctx context.Context, s Selection, r *rivals) (done bool, err error) {
	few := w.passed + max(w.stride, stepCost)
	if few < 2*r.counted {
		return false, nil
	}
	r.counted = few
	through, err := w.firstWithFewer(ctx, s, r.indexes, few)
	if err != nil || through == wholeTable {
		return err != nil, err
	}
	return true, w.emit(s, through)
}

// narrowest returns an index that has about the fewest rows within the bounds, or primaryKey if they narrow none.
func (w *walk) narrowest(ctx context.Context, s Selection) (index, error) {
	indexes := s.narrowingIndexes()
	for few := firstStride; len(indexes) > 1 && few <= mostCounted; few *= 4 {
		if found, err := w.firstWithFewer(ctx, s, indexes, few); err != nil || found != wholeTable {
			return found, err
		}
	}
	return append(indexes, primaryKey)[0], nil
}

// firstWithFewer returns the first of some indexes that has fewer than so many rows within the bounds, or else wholeTable.
func (w *walk) firstWithFewer(ctx context.Context, s Selection, indexes []index, few int) (index, error) {
	for _, each := range indexes {
		var p parameters
		var count int
		sql := fmt.Sprintf("SELECT count(*) FROM (SELECT FROM %s state LIMIT $%d) counted", s.scanSQL(&p, each, false), p.add(few))
		if err := w.db.QueryRow(ctx, sql, p...).Scan(&count); err != nil || count < few {
			return each, classify(err)
		}
	}
	return wholeTable, nil
}

package spill

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/column"
)

// Groups is a step's table of the groups of one batch, which it numbers from 0 in the order of their first tuples.
// Fold and Restore return the rows that began a group, in order.
type Groups interface {
	// Size returns about how many bytes the groups take.
	Size() int
	// Clear drops every group.
	Clear()
	// Fold adds tuples to their groups.
	Fold(tuples column.Rows) (opened []int32, err error)
	// Save yields the groups as rows from which Restore makes them again exactly. groups has that of each selected row.
	Save(yield func(rows column.Rows, groups []int32) error) error
	Restore(saved column.Rows) (opened []int32, err error)
}

// Unloader is a Groups with parts that it can spill by itself, so that even one group need not fit in memory.
type Unloader interface {
	// Unload is called before each Save, and whenever the groups are too large. firsts identifies each group.
	Unload(firsts []int64) error
}

// Prioritizer is a Groups of which some must be finished before all the others.
type Prioritizer interface {
	ComesFirst(group int32) bool
}

const (
	// bucketBits makes enough buckets that one has few groups, and few enough that a merge copies many rows at a time.
	bucketBits = 16
	// ordinary is added to the rank of a group that does not come first. No batch has this many tuples.
	ordinary = (MaxRank + 1) / 2
)

// Regrouper takes over from a step whose groups have outgrown memory, and gives them back a few at a time. Each group
// then has had all of its tuples in their order, and the groups come in the order of their first tuples, just as if
// they had all been in memory. Merging partial results would be simpler, but a sum of floats would then depend on
// where memory ran out, and a reducer cannot be merged at all.
//
// It sorts twice. The groups so far, and all later tuples, are sorted by the hash of their key, and folded a few buckets
// at a time. The finished groups are then sorted by their first tuples.
type Regrouper struct {
	grouping Grouping

	saved, tuples, finished *Sorter
	// firsts has, for each group that is in memory, the number of its first tuple. next is that of the next tuple.
	firsts []int64
	next   int64

	keys, numbers *column.Vector
	ranks         []int64
}

// Grouping describes the groups that a Regrouper takes over.
type Grouping struct {
	Groups Groups
	// Len is how many there are so far, and Holder is what they are charged to.
	Len    int
	Holder *Holder
	// TupleKey and SavedKey have the positions of the key's fields in a tuple, and in a saved row.
	TupleKey, SavedKey []int
	VectorSize         int
	// CheckSize fails the batch if groups that cannot be divided any further have grown to this many bytes.
	CheckSize func(bytes int) error
}

// Regroup moves the groups out of memory. The batch's later tuples must go to the Regrouper's Add.
func (s *Space) Regroup(g Grouping) (*Regrouper, error) {
	r := &Regrouper{
		grouping: g, saved: s.NewSorter(), tuples: s.NewSorter(), finished: s.NewSorter(),
		keys: column.NewVector(column.Bytes.Type()), numbers: column.NewVector(column.Int.Type()),
	}
	for ; r.next < int64(g.Len); r.next++ {
		r.firsts = append(r.firsts, r.next)
	}
	err := r.moveOut(func(rows column.Rows, groups []int32) error {
		r.numbers.Prepare(rows.Len)
		for i, row := range rows.Sel {
			r.numbers.Ints[row] = r.firsts[groups[i]]
		}
		return r.addByBucket(r.saved, rows, r.grouping.SavedKey)
	})
	if err != nil {
		return nil, err
	}
	return r, r.saved.endLastRun()
}

// Add takes tuples that Groups.Fold will be given later. The same columns must be nil in every call.
func (r *Regrouper) Add(tuples column.Rows) error {
	r.numbers.Prepare(tuples.Len)
	for _, row := range tuples.Sel {
		r.numbers.Ints[row] = r.next
		r.next++
	}
	return r.addByBucket(r.tuples, tuples, r.grouping.TupleKey)
}

// addByBucket adds rows to a sorter, with numbers as one more column.
func (r *Regrouper) addByBucket(to *Sorter, rows column.Rows, key []int) error {
	column.EncodeKeys(r.keys, column.Pick(rows.Cols, key), rows.Sel)
	r.ranks = r.ranks[:0]
	for i := range rows.Sel {
		r.ranks = append(r.ranks, int64(xxh3.Hash(r.keys.Text(i))>>(64-bucketBits)))
	}
	rows.Cols = append(slices.Clip(rows.Cols), r.numbers)
	return to.Add(rows, r.ranks)
}

// moveOut saves the groups that are in memory, and drops them.
func (r *Regrouper) moveOut(save func(rows column.Rows, groups []int32) error) error {
	if err := r.unload(); err != nil {
		return err
	}
	if err := r.grouping.Groups.Save(save); err != nil {
		return err
	}
	r.clear()
	return nil
}

func (r *Regrouper) unload() error {
	if unloader, ok := r.grouping.Groups.(Unloader); ok {
		return unloader.Unload(r.firsts)
	}
	return nil
}

func (r *Regrouper) clear() {
	r.grouping.Groups.Clear()
	r.firsts = r.firsts[:0]
	r.grouping.Holder.Set(0)
}

func (r *Regrouper) tooLarge() bool {
	return r.grouping.Holder.TooLarge(r.grouping.Groups.Size() + 8*len(r.firsts))
}

// Finish puts the batch's groups back into the step's table, a vector at a time, and calls visit each time.
// firsts has the numbers by which Unload knew those groups.
func (r *Regrouper) Finish(visit func(firsts []int64) error) error {
	defer r.saved.Close()
	defer r.tuples.Close()
	defer r.finished.Close()
	if err := r.foldAll(); err != nil {
		return err
	}
	for {
		if err := r.restoreFinished(); err != nil || len(r.firsts) == 0 {
			return err
		}
		if err := visit(r.firsts); err != nil {
			return err
		}
		r.clear()
	}
}

// foldAll folds bucket after bucket, and sets the groups aside as finished whenever they have grown too large.
func (r *Regrouper) foldAll() error {
	for {
		bucket, more, err := r.foldVector(MaxRank)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		if r.tooLarge() {
			if err := r.finishThrough(bucket); err != nil {
				return err
			}
		}
	}
	if err := r.restoreThrough(MaxRank); err != nil {
		return err
	}
	return r.moveOut(r.addFinished)
}

// foldVector folds the next tuples up to a bucket, if there are any, and returns the bucket of the last.
func (r *Regrouper) foldVector(through int64) (bucket int64, more bool, err error) {
	rows, buckets, err := r.tuples.Next(through, r.grouping.VectorSize)
	if err != nil || len(buckets) == 0 {
		return 0, false, err
	}
	bucket = buckets[len(buckets)-1]
	if err := r.restoreThrough(bucket); err != nil {
		return 0, false, err
	}
	return bucket, true, r.open(rows, r.grouping.Groups.Fold)
}

// restoreThrough brings back the groups, up to a bucket, that were in memory when it ran out.
func (r *Regrouper) restoreThrough(bucket int64) error {
	for {
		rows, _, err := r.saved.Next(bucket, r.grouping.VectorSize)
		if err != nil || rows.Len == 0 {
			return err
		}
		if err := r.open(rows, r.grouping.Groups.Restore); err != nil {
			return err
		}
	}
}

// open passes on rows without their last column, and notes from that the first tuples of the groups that they begin.
func (r *Regrouper) open(rows column.Rows, add func(column.Rows) ([]int32, error)) error {
	last := len(rows.Cols) - 1
	numbers := rows.Cols[last].Ints
	rows.Cols = rows.Cols[:last:last]
	opened, err := add(rows)
	for _, row := range opened {
		r.firsts = append(r.firsts, numbers[row])
	}
	return err
}

// finishThrough folds the rest of a bucket, after which no tuple is left for any group that is in memory.
func (r *Regrouper) finishThrough(bucket int64) error {
	for {
		if r.tooLarge() {
			if err := r.unload(); err != nil {
				return err
			}
		}
		if err := r.grouping.CheckSize(r.grouping.Groups.Size()); err != nil {
			return err
		}
		_, more, err := r.foldVector(bucket)
		if err != nil {
			return err
		}
		if !more {
			return r.moveOut(r.addFinished)
		}
	}
}

func (r *Regrouper) addFinished(rows column.Rows, groups []int32) error {
	prioritizer, prioritizes := r.grouping.Groups.(Prioritizer)
	r.ranks = r.ranks[:0]
	for _, group := range groups {
		if prioritizes && prioritizer.ComesFirst(group) {
			r.ranks = append(r.ranks, r.firsts[group])
		} else {
			r.ranks = append(r.ranks, ordinary+r.firsts[group])
		}
	}
	return r.finished.Add(rows, r.ranks)
}

// restoreFinished brings back the next vector of finished groups, and the rest of the rows of the last of them.
func (r *Regrouper) restoreFinished() error {
	for through := MaxRank; ; {
		rows, ranks, err := r.finished.Next(through, r.grouping.VectorSize)
		if err != nil || len(ranks) == 0 {
			return err
		}
		through = ranks[len(ranks)-1]
		opened, err := r.grouping.Groups.Restore(rows)
		if err != nil {
			return err
		}
		for _, row := range opened {
			r.firsts = append(r.firsts, ranks[row]%ordinary)
		}
	}
}

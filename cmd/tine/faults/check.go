package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The ways in which a history can be wrong.
var (
	ErrLost     = errors.New("lost")
	ErrDoubled  = errors.New("doubled")
	ErrTorn     = errors.New("torn")
	ErrInvented = errors.New("invented")
	ErrIDs      = errors.New("ids do not count up from 1")
	ErrReceipt  = errors.New("wrong receipt")
	ErrWentBack = errors.New("went back")
	ErrRead     = errors.New("wrong read")
	ErrOutput   = errors.New("wrong output")
)

// Check returns the first thing in a history that breaks a guarantee, or nil.
//
// It first settles which push each batch was, by holding the journal against what the pushers were told. Then it
// folds the entries as the pushers sent them, and holds every read and output against that fold.
func Check(h *History) error {
	c := checker{History: h, pushes: map[int64]*Push{}, batchesOf: map[int64][]Batch{}}
	for _, push := range h.Pushes {
		c.pushes[push.ID] = push
	}
	for _, batch := range h.Journal {
		c.batchesOf[batch.Push] = append(c.batchesOf[batch.Push], batch)
	}
	for _, check := range []func() error{c.checkPushes, c.checkIDs, c.checkOrder, c.checkFold, c.checkSummaries, c.checkDeadLetters} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// checker's maps are by the id of a push.
type checker struct {
	*History
	pushes    map[int64]*Push
	batchesOf map[int64][]Batch
}

func (c checker) checkPushes() error {
	for _, batch := range c.Journal {
		if push := c.pushes[batch.Push]; push == nil || push.outcome() == Refused {
			return fmt.Errorf("%w: batch %d is push %d, which was refused or never sent", ErrInvented, batch.ID, batch.Push)
		}
	}
	for _, push := range c.Pushes {
		if err := c.checkStored(push, c.batchesOf[push.ID]); err != nil {
			return fmt.Errorf("%w; its tries were %+v", err, push.Tries)
		}
	}
	return nil
}

func (c checker) checkStored(push *Push, batches []Batch) error {
	if len(batches) == 0 {
		if push.outcome() >= Acknowledged {
			return fmt.Errorf("%w: push %d is in no batch", ErrLost, push.ID)
		}
		return nil
	}
	stored := 0
	for _, batch := range batches {
		stored += batch.Count
	}
	switch {
	case stored > len(push.Entries):
		return fmt.Errorf("%w: push %d has %d entries, and became %+v", ErrDoubled, push.ID, len(push.Entries), batches)
	case !slices.Equal(batches, push.cut(batches[0], c.BatchSize)):
		return fmt.Errorf("%w: push %d has %d entries, and became %+v", ErrTorn, push.ID, len(push.Entries), batches)
	}
	if push.Loaded {
		return nil
	}
	return checkReceipts(push, batches[len(batches)-1].ID)
}

func checkReceipts(push *Push, lastID int64) error {
	originals, replays := 0, 0
	for _, try := range push.Tries {
		switch {
		case try.Outcome < Acknowledged:
		case try.BatchID != lastID:
			return fmt.Errorf("%w: push %d ends with batch %d, not %d", ErrReceipt, push.ID, lastID, try.BatchID)
		case try.Replayed:
			replays++
		default:
			originals++
		}
	}
	if originals > 1 || replays == len(push.Tries) {
		return fmt.Errorf("%w: push %d was answered %d times as new and %d as a repeat", ErrReceipt, push.ID, originals, replays)
	}
	return nil
}

func (c checker) checkIDs() error {
	var last int64
	follows := func(id int64) bool { return id == last+1 || id > last && (c.Summaries != nil || c.Rebuilt) }
	for _, batch := range c.Journal {
		if !follows(batch.ID) {
			return fmt.Errorf("%w: batch %d follows batch %d", ErrIDs, batch.ID, last)
		}
		last = batch.ID
	}
	if !follows(c.Accepted + 1) {
		return fmt.Errorf("%w: the last batch is %d, and the last id given out is %d", ErrIDs, last, c.Accepted)
	}
	return nil
}

// checkOrder holds each request to what any client had been told, by any node, before it was sent.
func (c checker) checkOrder() error {
	var accepted, committed timeline
	for _, push := range c.Pushes {
		for _, try := range push.Tries {
			if try.Outcome >= Acknowledged {
				accepted = append(accepted, sighting{try.End, try.BatchID})
			}
			if try.Outcome == Committed {
				committed = append(committed, sighting{try.End, try.BatchID})
			}
		}
	}
	for _, read := range c.Reads {
		committed = append(committed, sighting{read.End, read.BatchID})
	}
	accepted.accumulate()
	committed.accumulate()

	for _, batch := range c.Journal {
		sent := slices.MinFunc(c.pushes[batch.Push].Tries, func(a, b Try) int { return cmp.Compare(a.Start, b.Start) }).Start
		if known := accepted.before(sent); batch.ID <= known {
			return fmt.Errorf("%w: push %d is batch %d, and was sent after batch %d was acknowledged", ErrWentBack, batch.Push, batch.ID, known)
		}
	}
	for _, read := range c.Reads {
		if known := max(read.After, committed.before(read.Start)); read.BatchID < known {
			return fmt.Errorf("%w: a read was as of batch %d, when it had to have batch %d", ErrWentBack, read.BatchID, known)
		}
	}
	return nil
}

// sighting is a batch id that a client learnt at some moment.
type sighting struct{ moment, batchID int64 }

type timeline []sighting

// accumulate orders the sightings, and raises each id to the greatest so far.
func (t timeline) accumulate() {
	slices.SortFunc(t, func(a, b sighting) int { return cmp.Compare(a.moment, b.moment) })
	for i := 1; i < len(t); i++ {
		t[i].batchID = max(t[i].batchID, t[i-1].batchID)
	}
}

// before returns the greatest id known before a moment.
func (t timeline) before(moment int64) int64 {
	i, _ := slices.BinarySearchFunc(t, moment, func(n sighting, moment int64) int { return cmp.Compare(n.moment, moment) })
	if i == 0 {
		return 0
	}
	return t[i-1].batchID
}

func (c checker) checkDeadLetters() error {
	var want []int64
	for _, batch := range c.Journal {
		if batch.First == 0 && c.pushes[batch.Push].Doomed {
			want = append(want, batch.ID)
		}
	}
	if c.Summaries != nil {
		want = append(want, c.summarize().late...)
		slices.Sort(want)
	}
	if difference := firstDifference(c.DeadLetters, want); difference != "" {
		return fmt.Errorf("%w: the list of the dead letters' batches %s", ErrOutput, difference)
	}
	return nil
}

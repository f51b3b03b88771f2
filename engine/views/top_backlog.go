package views

import (
	"encoding/binary"

	"github.com/tine-stream/tine/engine/column"
)

// backlog has edits that a Top has yet to make in its trees. They are behind the leaders of their partitions, so no result
// depends on them until a leader is withdrawn.
//
// A ranking of running totals withdraws and adds most of its recent rows in every batch, all over its tree. Gathered over many
// batches, most of those edits cancel, and the rest write each page once. Meanwhile each batch stores its own in one blob:
//
//	note = {sized partition, number of edits, {sized key, sized value, signed count}}
//
// A note's key is its number and 0xff. No page's key ends in that byte.
type backlog struct {
	trees *trees
	// names numbers the partitions, as edits does.
	names column.KeySet
	edits edits
	// notes counts those that are stored, and unsaved is the running batch's.
	notes    int
	unsaved  []byte
	isLoaded bool
}

// These bound the work of the batch that makes the edits, and of the first after a restart.
const (
	mostNotes        = 32
	mostBacklogBytes = 2 << 20
)

// mostEditsPutOff is for one partition and batch. More than that share their pages well enough as they are.
const mostEditsPutOff = 1000

func noteKey(number int) []byte { return []byte{byte(number), 0xff} }

// load comes before any other use.
func (b *backlog) load() error {
	if b.isLoaded {
		return nil
	}
	b.isLoaded = true
	return b.trees.inPieces(mostNotes, func(number int) { b.trees.want(noteKey(number)) }, func(number int) error {
		note, err := b.trees.get(b.trees.c.Ctx(), noteKey(number))
		if note != nil {
			b.notes++
		}
		for r := reader(note); len(r) > 0; {
			partition, _ := b.names.Add(r.sized())
			for range r.number() {
				b.gather(partition, entry{r.sized(), r.sized(), r.signed()})
			}
		}
		return err
	})
}

func (b *backlog) gather(partition int32, edit entry) {
	b.edits.add(append(b.edits.begin(int(partition)), edit.key...), edit.value, edit.count)
}

// has reports whether a partition's tree lacks some edits. Later ones must then wait too, since they may undo those.
func (b *backlog) has(name []byte) bool {
	if b.names.Len() == 0 {
		return false
	}
	_, found := b.names.Find(name)
	return found
}

func (b *backlog) add(name []byte, edits []entry) error {
	if len(edits) == 0 {
		return nil
	}
	partition, _ := b.names.Add(name)
	b.unsaved = appendNumber(appendSized(b.unsaved, name), len(edits))
	for _, edit := range edits {
		b.unsaved = binary.AppendVarint(appendSized(appendSized(b.unsaved, edit.key), edit.value), edit.count)
		b.gather(partition, edit)
	}
	if len(edits) > mostEditsPutOff || max(b.edits.size()+b.names.Size(), len(b.unsaved)) > mostBacklogBytes {
		return b.apply()
	}
	return nil
}

// save ends a batch.
func (b *backlog) save() error {
	switch {
	case len(b.unsaved) == 0:
		return nil
	case b.notes == mostNotes:
		return b.apply()
	}
	err := b.trees.put(noteKey(b.notes), b.unsaved)
	b.notes, b.unsaved = b.notes+1, b.unsaved[:0]
	return err
}

// apply makes all the edits, and empties the backlog.
func (b *backlog) apply() error {
	b.edits.sort()
	err := b.trees.inPieces(b.names.Len(), func(i int) { b.trees.wantRoot(b.names.Key(int32(i))) }, func(i int) error {
		return b.trees.update(b.names.Key(int32(i)), b.edits.take(i), addCounts)
	})
	if err != nil {
		return err
	}
	b.names.Reset()
	b.edits.reset()
	notes := b.notes
	b.notes, b.unsaved = 0, b.unsaved[:0]
	return b.trees.inPieces(notes, func(number int) { b.trees.want(noteKey(number)) }, func(number int) error {
		return b.trees.put(noteKey(number), nil)
	})
}

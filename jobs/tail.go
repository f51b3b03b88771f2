package jobs

import "sync"

// tail hands the entries that this node has appended to an owner on the same node, which saves it reading and
// decoding them. It is only a short cut: what it has no room for, the owner finds in the log.
type tail struct {
	memory *memory

	mutex   sync.Mutex
	open    bool
	entries []*entry
}

// setOpen says whether an owner takes from the tail. Closing it empties it.
func (t *tail) setOpen(open bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.open = open
	for !open && len(t.entries) > 0 {
		t.pop().release()
	}
}

// offer takes over the entries of one record, which is committed. It keeps all of them or none.
func (t *tail) offer(entries []*entry) {
	var size int64
	for _, e := range entries {
		size += e.memorySize()
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	// An empty tail takes a record of any size, since the owner is about to need it anyway.
	if t.open && (len(t.entries) == 0 || t.memory.tailBytes.Load()+size <= t.memory.tailBudget) {
		t.memory.tailBytes.Add(size)
		t.entries = append(t.entries, entries...)
		return
	}
	for _, e := range entries {
		e.release()
	}
}

// take gives up the entry that holds this batch. If it has none, it returns the first batch that it has, or 0.
func (t *tail) take(batchID int64) (e *entry, upcoming int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(t.entries) > 0 {
		if first := t.entries[0].firstID; first > batchID {
			return nil, first
		}
		if e = t.pop(); e.lastID() >= batchID {
			return e, 0
		}
		e.release()
	}
	return nil, 0
}

func (t *tail) length() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.entries)
}

func (t *tail) pop() *entry {
	e := t.entries[0]
	t.entries[0], t.entries = nil, t.entries[1:]
	t.memory.tailBytes.Add(-e.memorySize())
	return e
}

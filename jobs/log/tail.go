package log

import (
	"sync"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/store"
)

// tail hands the entries that this server has appended to an owner on the same server, which saves it reading and
// decoding them. It is only a short cut: what it has no room for, the owner finds in the log.
type tail struct {
	mutex sync.Mutex
	// account is nil unless a reader takes from the tail.
	account *memory.Account
	entries []*Entry
}

// open makes the tail keep entries, and charge them to an account.
func (t *tail) open(account *memory.Account) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.account = account
}

// close empties the tail, and makes it keep nothing more.
func (t *tail) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(t.entries) > 0 {
		t.pop().release()
	}
	t.account = nil
}

// offer takes over the entries of one record, which is committed. It keeps all of them or none.
func (t *tail) offer(entries []*Entry) {
	var size int64
	for _, e := range entries {
		size += e.memorySize()
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.account != nil && t.reserve(size) {
		t.entries = append(t.entries, entries...)
		return
	}
	for _, e := range entries {
		e.release()
	}
}

func (t *tail) reserve(bytes int64) bool {
	if len(t.entries) > 0 {
		return t.account.TryReserve(bytes)
	}
	// An empty tail takes a record of any size, since the owner is about to need it anyway.
	t.account.Charge(bytes)
	return true
}

// take gives up the entry that holds this batch. If it has none, it returns the first batch that it has, or 0.
func (t *tail) take(batchID store.BatchID) (e *Entry, upcoming store.BatchID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(t.entries) > 0 {
		if first := t.entries[0].FirstID; first > batchID {
			return nil, first
		}
		e = t.pop()
		if e.LastID() >= batchID {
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

func (t *tail) pop() *Entry {
	e := t.entries[0]
	t.entries[0], t.entries = nil, t.entries[1:]
	t.account.Charge(-e.memorySize())
	return e
}

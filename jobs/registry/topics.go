package registry

import (
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/plan"
)

// Topics is how the connectors on this server stand with those of a job's sources that event-time windows wait for.
type Topics struct {
	// Appending is held by a connector from asking for the Absent sources until the entry that names them is in the log.
	// Otherwise that entry could follow the one in which such a source has come back, and hold the windows for good.
	Appending sync.Mutex

	mutex sync.Mutex
	// caughtUp has the sources that are being read, and when each last had no backlog, or the zero time while it has one.
	caughtUp map[string]time.Time
}

// Note says that the log has a source's backlog, and when there last was none. That is the zero time while there is one.
func (t *Topics) Note(source string, caughtUp time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.caughtUp == nil {
		t.caughtUp = map[string]time.Time{}
	}
	t.caughtUp[source] = caughtUp
}

// Forget says that a source is not being read any more.
func (t *Topics) Forget(source string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.caughtUp, source)
}

// Absent returns the awaited sources that are not being read, so that any of their partitions may have a backlog.
func (t *Topics) Absent(p *plan.Plan) (names []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, source := range p.Sources {
		if _, isRead := t.caughtUp[source.Name]; source.IsAwaited && !isRead {
			names = append(names, source.Name)
		}
	}
	return names
}

// CaughtUpSince reports whether each awaited source has been seen with no backlog since a time, and not with one after that.
// Only then is it silence if no tuples come.
func (t *Topics) CaughtUpSince(p *plan.Plan, since time.Time) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return !slices.ContainsFunc(p.Sources, func(s *plan.Source) bool { return s.IsAwaited && t.caughtUp[s.Name].Before(since) })
}

package log

import (
	"context"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// sinkRoomLife is how long it is taken on trust that the sinks have room, while this server learns of no commit.
const sinkRoomLife = 50 * time.Millisecond

// sinkRoom remembers when a job's sinks were last found to have room.
type sinkRoom struct {
	mutex     sync.Mutex
	seenAt    time.Time
	committed store.BatchID
}

func (r *sinkRoom) isKnown(committed store.BatchID) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.committed == committed && time.Since(r.seenAt) < sinkRoomLife
}

func (r *sinkRoom) note(committed store.BatchID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.seenAt, r.committed = time.Now(), committed
}

// CheckSinks returns a joberr.ErrBacklog if the job's sinks have so much to deliver that it takes no input.
// It costs a job without sinks nothing.
func (l *Log) CheckSinks(ctx context.Context) error {
	if len(l.config.Plan.Sinks) == 0 {
		return nil
	}
	committed := l.Progress.Committed().BatchID
	if l.sinkRoom.isKnown(committed) {
		return nil
	}
	sinks, err := l.config.Store.Undelivered(ctx, l.config.Job)
	if err != nil {
		return err
	}
	if total, largest := undeliveredBytes(sinks); total > l.config.MaxUndelivered {
		return joberr.Errorf(joberr.ErrBacklog, "the sink %q has %d items to deliver, and what is undelivered has passed the limit of %d bytes "+
			"(--max-retained-outputs); send the push again once the sink has caught up", largest.Name, largest.Items, l.config.MaxUndelivered)
	}
	l.sinkRoom.note(committed)
	return nil
}

// undeliveredBytes counts each feed once, however many sinks it has. It also returns the sink that has the most.
func undeliveredBytes(sinks []store.Undelivered) (total int64, largest store.Undelivered) {
	byFeed := map[string]int64{}
	for _, sink := range sinks {
		total += max(sink.Bytes-byFeed[sink.Feed], 0)
		byFeed[sink.Feed] = max(byFeed[sink.Feed], sink.Bytes)
		if sink.Bytes > largest.Bytes {
			largest = sink
		}
	}
	return total, largest
}

package postgres

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

// A reader looks at the job's position after pauses that double from minFreshPause to maxFreshPause.
const (
	minFreshPause = time.Millisecond
	maxFreshPause = 50 * time.Millisecond
)

// markers lets the readers of one job that come during a marker's commit share the next, so that a flood of them is no flood of
// commits in the user's database.
type markers struct {
	mutex sync.Mutex
	byJob map[store.JobID]*marker
}

type marker struct {
	// readers is guarded by the mutex of markers, and the rest by having the element of turn.
	readers int
	turn    chan struct{}
	began   time.Time
	at      upstream.WAL
}

func markerContent(job store.JobID) string { return strconv.FormatInt(int64(job), 10) }

// mark returns the place of a marker that was begun after the call.
func (db *database) mark(ctx context.Context, job store.JobID) (upstream.WAL, error) {
	arrived, m := time.Now(), db.markers.join(job)
	defer db.markers.leave(job)
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return upstream.WAL{}, ctx.Err()
	}
	if m.began.After(arrived) {
		return m.at, nil
	}
	began := time.Now()
	at, err := db.Mark(ctx, markerContent(job))
	if err == nil {
		m.began, m.at = began, at
	}
	return at, err
}

func (all *markers) join(job store.JobID) *marker {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byJob[job] == nil {
		all.byJob[job] = &marker{turn: make(chan struct{}, 1)}
	}
	all.byJob[job].readers++
	return all.byJob[job]
}

func (all *markers) leave(job store.JobID) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byJob[job].readers--; all.byJob[job].readers == 0 {
		delete(all.byJob, job)
	}
}

// AwaitLogged implements connector.TableKind. It writes a marker into the database's WAL, and waits for the job's position to pass
// that. So it works on any server, and for writes that had yet to be flushed.
func (k *Connector) AwaitLogged(ctx context.Context, j *registry.Job, c connector.Connection) error {
	db, err := k.database(c)
	if err != nil {
		return joberr.Wrap(joberr.ErrUnavailable, err)
	}
	var wanted upstream.WAL
	var markedFor int64
	for pause := minFreshPause; ; pause = min(2*pause, maxFreshPause) {
		if wanted.End == 0 {
			if wanted, err = db.mark(ctx, j.ID); err != nil {
				return cmp.Or(ctx.Err(), joberr.Errorf(joberr.ErrUnavailable, "a fresh read needs the tables' database, and %w", db.explain(err)))
			}
		}
		background.Sleep(ctx, pause)
		stored, _, err := readPosition(ctx, j, c)
		switch {
		case err != nil:
			return err
		case stored.Version > j.Version || j.Life().Err() != nil:
			return store.ErrNoJob
		case stored.Version == j.Version && stored.Started == wanted.Started && stored.Next >= wanted.End:
			return nil
		case k.host.Group.Draining().Err() != nil:
			return joberr.ErrTimeout
		case stored.Started != wanted.Started && stored.Started != markedFor:
			// The database may have restarted since the marker, or failed over to a server that started earlier. Its WAL can then end before that.
			wanted, markedFor = upstream.WAL{}, stored.Started
		}
	}
}

package store

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

func TestSharesStayWithinTheCap(t *testing.T) {
	for connections := int32(separatePoolsCap); connections < 500; connections++ {
		for _, cores := range []int32{2, 4, 64} {
			s := divideConnections(connections, cores)
			if 1+s.control+s.appends+s.lookups+s.owners+s.reads+s.exports != connections || min(s.owners, s.reads) < 2 {
				t.Fatalf("%d connections and %d cores are shared as %+v", connections, cores, s)
			}
		}
	}
}

func TestDefaultCapIsAShareOfWhatThereIs(t *testing.T) {
	t.Parallel()
	admin := ownServer(t) // It has 200 connections, of which 3 are for superusers.
	role, url := pgtest.Role(t, admin)
	for _, test := range []struct{ role, database, want int }{{-1, -1, 49}, {40, -1, 20}, {40, 30, 15}, {6, -1, MinConnections}} {
		pgtest.Execute(t, admin, fmt.Sprintf(`ALTER ROLE %s CONNECTION LIMIT %d; ALTER DATABASE postgres CONNECTION LIMIT %d`, role, test.role, test.database))
		s := open(t, url)
		if got := s.MaxConnections(); got != test.want {
			t.Errorf("with limits of %d and %d, the cap is %d, want %d", test.role, test.database, got, test.want)
		}
		s.Close()
	}
}

// flood has many calls use every pool at once, and returns once all have ended.
func (f *fixture) flood() {
	var calls sync.WaitGroup
	for _, p := range f.limit.pools {
		for range 20 {
			calls.Go(func() {
				if _, err := p.Exec(f.t.Context(), `SELECT pg_sleep($1)`, 0.01); err != nil {
					f.t.Error(err)
				}
			})
		}
	}
	calls.Wait()
}

func TestCallsQueueUnderTheCap(t *testing.T) {
	for _, connections := range []int{MinConnections, 12} {
		t.Run(fmt.Sprint(connections), func(t *testing.T) {
			t.Parallel()
			url := pgtest.Database(t)
			s, err := OpenCapped(t.Context(), url, "test", connections)
			check(t, err)
			t.Cleanup(s.Close)
			f, watcher := &fixture{Store: s, t: t, url: url}, connect(t, url)
			flooding, end := context.WithCancel(t.Context())
			go func() { f.flood(); end() }()
			for flooding.Err() == nil {
				// A backend outlives its connection by a moment, so those are counted that the flood has at work.
				var busy int
				check(t, watcher.QueryRow(t.Context(),
					`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`).Scan(&busy))
				if busy >= connections {
					t.Errorf("%d connections are in use beside the heartbeat's", busy)
				}
				check(t, f.Heartbeat(t.Context(), func(*Presence) {}))
			}
		})
	}
}

func TestCallsWaitWhileTheServerIsFull(t *testing.T) {
	t.Parallel()
	admin := pgtest.Database(t)
	role, url := pgtest.Role(t, admin)
	f := &fixture{Store: open(t, url), t: t, url: url}
	pgtest.Execute(t, admin, `ALTER ROLE `+role+` CONNECTION LIMIT 3`)
	f.flood()
	check(t, f.Heartbeat(t.Context(), func(*Presence) {}))
}

func TestLongReadsHoldUpNoCommit(t *testing.T) {
	for _, connections := range []int{MinConnections, separatePoolsCap, 24} {
		t.Run(fmt.Sprint(connections), func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			s, err := OpenCapped(ctx, pgtest.Database(t), "test", connections)
			check(t, err)
			t.Cleanup(s.Close)
			f := &fixture{Store: s, t: t}
			f.create("job", counts)

			var reads sync.WaitGroup
			held, release := make(chan struct{}, 2*connections), make(chan struct{})
			hold := func(*Snapshot) error { held <- struct{}{}; <-release; return nil }
			for range connections {
				for _, read := range []func(context.Context, JobID, Generation, func(*Snapshot) error) error{f.Snapshot, f.LongSnapshot} {
					reads.Go(func() {
						if err := read(ctx, f.job.ID, 1, hold); err != nil {
							t.Error(err)
						}
					})
				}
			}
			defer reads.Wait()
			defer close(release)
			for range cap(f.scanLimiter.shared) + 1 + int(f.exports.Config().MaxConns) {
				<-held
			}

			// A large commit is open too, while everything else that a job needs goes on.
			check(t, f.transactBulk(ctx, func(pgx.Tx) error {
				_, _, err := f.Append(ctx, f.run(1))
				check(t, err)
				_, err = f.Latest(f.job.ID).Lookup(ctx, f.table, countRows(3, 1).Keys)
				check(t, err)
				_, err = f.Job(ctx, "job")
				check(t, err)
				check(t, f.Ping(ctx))
				return f.commit(Changes{Inserts: countRows(3, 1)})
			}))
		})
	}
}

package store

import (
	"context"
	"sync"
	"time"
)

const (
	// clockTolerance is the largest step of Postgres's clock that is taken for an ordinary correction. After a step back
	// of this size a job's time stands still until the clock has caught up.
	clockTolerance = 10 * time.Second
	// A larger step is a jump, which is often a mistake that is soon undone. Sweeps ignore a jump ahead for jumpAheadGrace,
	// because what they remove cannot be brought back. Jobs ignore a jump back for jumpBackGrace, unless this server's own
	// clock agrees with the new time.
	jumpAheadGrace = 24 * time.Hour
	jumpBackGrace  = time.Minute
	// slowestReading is the longest round trip whose reading of the clock is precise enough to use.
	slowestReading = time.Second
)

// databaseClock keeps track of Postgres's clock, and notices its jumps by comparing it with the time that has passed
// on this server. Its first reading is compared with this server's clock, so a clock that was already wrong counts as a jump too.
type databaseClock struct {
	mutex sync.Mutex
	// reading is what Postgres's clock showed at readAt, which is this server's time.
	reading, readAt time.Time
	// jump is the sum of the recent jumps, of which the last was noticed at jumpedAt.
	jump     time.Duration
	jumpedAt time.Time
}

func (c *databaseClock) observe(reading, at time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if step := reading.Sub(c.extrapolate(at)); step.Abs() > clockTolerance {
		c.jump, c.jumpedAt = c.jump+step, at
	}
	age := at.Sub(c.jumpedAt)
	if c.jump.Abs() <= clockTolerance || age > jumpAheadGrace || c.jump < 0 && age > jumpBackGrace {
		c.jump = 0
	}
	c.reading, c.readAt = reading, at
}

func (c *databaseClock) extrapolate(at time.Time) time.Time {
	if c.readAt.IsZero() {
		return at.Round(0)
	}
	return c.reading.Add(at.Sub(c.readAt))
}

// times returns what Postgres's clock shows at this time of the server's, and what it would show without its recent jumps.
func (c *databaseClock) times(at time.Time) (shown, steady time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	shown = c.extrapolate(at)
	return shown, shown.Add(-c.jump)
}

// Now returns about what Postgres's clock shows, without asking it.
func (s *Store) Now() time.Time {
	shown, _ := s.clock.times(time.Now())
	return shown
}

// steadyNow is Now without the recent jumps.
func (s *Store) steadyNow() time.Time {
	_, steady := s.clock.times(time.Now())
	return steady
}

// independentNow returns a time that does not depend on the recent jumps of Postgres's clock: the earlier of steadyNow
// and this server's own.
func (s *Store) independentNow() time.Time {
	steady, own := s.steadyNow(), time.Now()
	if steady.Before(own) {
		return steady
	}
	return own
}

// aheadSQL is true of a counter whose job's time is in the future, by Postgres's clock and by an independentNow.
// A clock that shows a time before 2020 has been reset, as by a flat battery, and is never followed.
func aheadSQL(independentNow string) string {
	return `(accepted_at > greatest(clock_timestamp(), ` + independentNow + `::timestamptz) + interval '` + clockTolerance.String() + `'
		AND clock_timestamp() > timestamptz '2020-01-01 00:00:00+00')`
}

// ReadClock looks at Postgres's clock, and returns the jobs whose time is to be set back. It must be called about once
// a second. It also resets heartbeats whose time lies in the future, since a dead server would otherwise keep its lease
// until the clock had caught up with them.
func (s *Store) ReadClock(ctx context.Context) (ahead []JobID, err error) {
	var reading time.Time
	asked := time.Now()
	err = s.control.QueryRow(ctx, `
		WITH leases AS (
			UPDATE tine.nodes SET started_at = least(started_at, now()), seen_at = least(seen_at, now()) WHERE id IN (
				SELECT id FROM tine.nodes WHERE greatest(started_at, seen_at) > clock_timestamp() + interval '1 second' FOR UPDATE SKIP LOCKED))
		SELECT clock_timestamp(), ARRAY(SELECT job_id FROM tine.counters WHERE `+aheadSQL("$1")+`)`, s.independentNow()).Scan(&reading, &ahead)
	if answered := time.Now(); err == nil && answered.Sub(asked) <= slowestReading {
		s.clock.observe(reading, answered)
	}
	return ahead, classify(err)
}

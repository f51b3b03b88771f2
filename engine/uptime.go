package engine

// Uptime lists, in order, the periods in which some server would have taken a push to the job. Only these count
// towards a window's idle: in an outage, producers are silent because they cannot send.
type Uptime []Period

// Period is the time from Since to Until, in microseconds since 1970.
type Period struct{ Since, Until int64 }

// orAlways stands in for a nil Uptime with one that has had no outage up to this time.
func (u Uptime) orAlways(until int64) Uptime {
	if u == nil {
		return Uptime{{noWatermark, until}}
	}
	return u
}

// End returns the time up to which the uptime is known.
func (u Uptime) End() int64 {
	if len(u) == 0 {
		return noWatermark
	}
	return u[len(u)-1].Until
}

// silence is the time since a window's last input, as of the end of an Uptime.
type silence struct {
	// length leaves out the outages.
	length int64
	// untilIdle is how much longer the silence must last before the window is idle.
	untilIdle int64
}

// silenceSince measures the silence since an input. Producers need time to notice that an outage is over, so each outage
// also adds its length to the wait that is left, up to the whole of idle.
func (u Uptime) silenceSince(lastInput, idle int64) silence {
	s, at := silence{untilIdle: idle}, lastInput
	for _, period := range u {
		if period.Until < at {
			continue
		}
		since := max(period.Since, at)
		s.untilIdle = max(min(s.untilIdle+since-at, idle)-(period.Until-since), 0)
		s.length, at = s.length+period.Until-since, period.Until
	}
	return s
}

// NextDueAfter is NextDue for a job that has had outages, if no other follows. NextDue must have been called first.
func (e *Engine) NextDueAfter(uptime Uptime) int64 {
	due := Never
	for _, c := range e.flow.clocks {
		due = min(due, c.dueAfter(uptime))
	}
	return due
}

// SilentSince returns the earliest last input of the windows that idle can close, or Never. No uptime before it matters.
func (e *Engine) SilentSince() int64 {
	since := Never
	for _, c := range e.flow.clocks {
		if c.op.Idle > 0 && c.earliestEnd() != Never {
			since = min(since, c.stored().lastPush)
		}
	}
	return since
}

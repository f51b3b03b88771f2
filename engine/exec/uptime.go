package exec

// Uptime lists, in order, the periods in which some server would have taken a push to the job. Only these count
// towards a window's idle: in an outage, producers are silent because they cannot send.
type Uptime []Period

// Period is the time from Since to Until, in microseconds since 1970.
type Period struct{ Since, Until int64 }

// OrAlways stands in for a nil Uptime with one that has had no outage up to this time.
func (u Uptime) OrAlways(until int64) Uptime {
	if u == nil {
		return Uptime{{NoWatermark, until}}
	}
	return u
}

// End returns the time up to which the uptime is known.
func (u Uptime) End() int64 {
	if len(u) == 0 {
		return NoWatermark
	}
	return u[len(u)-1].Until
}

// Silence is the time since a window's last input, as of the end of an Uptime.
type Silence struct {
	// Length leaves out the outages.
	Length int64
	// UntilIdle is how much longer the silence must last before the window is idle.
	UntilIdle int64
}

// SilenceSince measures the silence since an input. Producers need time to notice that an outage is over, so each outage
// also adds its length to the wait that is left, up to the whole of idle.
func (u Uptime) SilenceSince(lastInput, idle int64) Silence {
	s, at := Silence{UntilIdle: idle}, lastInput
	for _, period := range u {
		if period.Until < at {
			continue
		}
		since := max(period.Since, at)
		s.UntilIdle = max(min(s.UntilIdle+since-at, idle)-(period.Until-since), 0)
		s.Length, at = s.Length+period.Until-since, period.Until
	}
	return s
}

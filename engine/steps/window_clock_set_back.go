package steps

// When the clock has been ahead and is set back, a watermark that has followed it would stop the windows of the clock, and
// make every tuple late for those of event time, until that time came again. So it is the one case in which a
// watermark goes back. Windows that were closed too early can then open again, and are emitted a second time with the
// tuples that came since. No tuple is in both.

// furthestAt returns the furthest that tuples can have moved the watermark, by a clock that shows this time.
func (c *clock) furthestAt(now int64) int64 {
	if c.op.AheadSet {
		return now + c.op.Ahead.Microseconds()
	}
	return c.op.TimeAt(now)
}

// startsOver reports whether setting the clock back takes the watermark back into an earlier window. All open windows are
// then emitted at once: they would wait for a time that may be years away, and those that overlap share their tuples with
// windows that have been emitted, which must not get them again.
func (c *clock) startsOver(p progress, to int64) bool {
	furthest := c.furthestAt(to)
	if c.op.Kind == BySession {
		return p.watermark > furthest+c.op.Size
	}
	return c.op.paneOf(p.watermark) > c.op.paneOf(furthest)
}

// setBack returns the progress once the clock has gone back to this time.
func (c *clock) setBack(p progress, to int64) progress {
	if c.startsOver(p, to) {
		p.watermark = c.op.TimeAt(to) - c.op.Lateness.Microseconds()
	}
	p.watermark = min(p.watermark, c.furthestAt(to))
	p.atLastPush, p.lastPush = min(p.atLastPush, p.watermark), min(p.lastPush, to)
	return p
}

package steps

import (
	"cmp"
	"sort"
	"time"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

const (
	microsPerSecond = int64(time.Second / time.Microsecond)
	microsPerDay    = 24 * 60 * 60 * microsPerSecond
	// firstMonday starts the week of 1 January 1970, which was a Thursday.
	firstMonday = -3 * microsPerDay
)

// calendar is a scale on which windows of unequal lengths, such as months or local days, are all equally long. A position
// on it is a number of months, or of microseconds on the local clock, so windows are placed by the same arithmetic with
// and without a calendar. The nil calendar is plain time: a position is the instant itself.
//
// A local clock repeats and skips readings, so it cannot be the scale as it is: windows would overlap, or start after their
// own tuples. So the position is the furthest that the clock has come, and stands still while readings repeat. Then
//
//	instantOf(p) <= t exactly when p <= positionOf(t)
//
// and so each instant is in one tumbling window, which is closed exactly when the watermark's position has reached its end.
type calendar struct {
	zone     *time.Location
	inMonths bool
	// origin is the clock's reading at position 0, unless positions are months. Those count from January 1970.
	origin int64
	// cycle, unless 0, is the slide of windows that measure elapsed time. A change of the clocks by a multiple of it leaves
	// them aligned, and is ignored, so that the hour which repeats in autumn has windows of its own.
	cycle int64
}

// newCalendar returns nil for windows that need none. The zone may be nil, for UTC.
func newCalendar(size, slide topology.Period, zone *time.Location) *calendar {
	c := calendar{zone: cmp.Or(zone, time.UTC), inMonths: size.Months > 0}
	if size.InWeeks || slide.InWeeks {
		c.origin = firstMonday
	}
	if c == (calendar{zone: time.UTC}) {
		return nil
	}
	if slide.Length <= time.Hour && size.Length%(24*time.Hour) != 0 {
		c.cycle = slide.Units()
	}
	return &c
}

// String has what the meaning of stored windows depends on, beside their size and slide.
func (c *calendar) String() string {
	if c.inMonths {
		return "months in " + c.zone.String()
	}
	return "from " + formatDate(c.origin) + " in " + c.zone.String()
}

func formatDate(t int64) string { return time.UnixMicro(t).UTC().Format(time.DateOnly) }

// positionOf returns how far the calendar has come at an instant.
func (c *calendar) positionOf(instant int64) int64 {
	if c == nil {
		return instant
	}
	return c.furthestPosition(instant)
}

// furthestPosition is apart from positionOf, as firstInstant is from instantOf, so that the test for nil is inlined.
func (c *calendar) furthestPosition(instant int64) int64 {
	// A watermark that closes everything is close to Never, and needs room for an offset.
	reading := c.furthestReading(min(instant, exec.Never/2))
	if !c.inMonths {
		return reading - c.origin
	}
	year, month, _ := time.UnixMicro(reading).UTC().Date()
	return int64(year-1970)*12 + int64(month-time.January)
}

// instantOf returns when the calendar comes to a position, or jumps over it.
func (c *calendar) instantOf(position int64) int64 {
	if c == nil {
		return position
	}
	return c.firstInstant(position)
}

// furthestReading returns the latest time that the clock has shown by an instant. No clock has gone back by over a day.
func (c *calendar) furthestReading(instant int64) int64 {
	before, offset := c.offsetAt(instant-microsPerDay), c.offsetAt(instant)
	if before <= offset {
		return instant + offset
	}
	return max(instant+offset, c.changeBetween(instant-microsPerDay, instant)-1+before)
}

func (c *calendar) firstInstant(position int64) int64 {
	reading := position + c.origin
	if c.inMonths {
		reading = time.Date(1970, time.January+time.Month(position), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	}
	// No zone is a whole day from UTC, so the instant is between these two.
	from, to := reading-microsPerDay, reading+microsPerDay
	before, after := c.offsetAt(from), c.offsetAt(to)
	if before == after || c.offsetAt(reading-before) == before {
		return reading - before
	}
	return max(reading-after, c.changeBetween(from, to))
}

// changeBetween returns when the clocks change, between two instants that have different offsets. That is at a whole second.
func (c *calendar) changeBetween(from, to int64) int64 {
	from = floorTo(from, microsPerSecond)
	before := c.offsetAt(from)
	seconds := sort.Search(int((to-from)/microsPerSecond), func(i int) bool { return c.offsetAt(from+int64(i)*microsPerSecond) != before })
	return from + int64(seconds)*microsPerSecond
}

// offsetAt returns how far the clock is ahead of UTC.
func (c *calendar) offsetAt(instant int64) int64 {
	offset := expr.ReadingAt(instant, c.zone) - instant
	if c.cycle == 0 {
		return offset
	}
	// What is left is above 0 and up to the cycle, so that summer time of half an hour, as on Lord Howe Island, is still ahead.
	return offset - floorTo(offset-1, c.cycle)
}

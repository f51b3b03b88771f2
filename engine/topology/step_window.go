package topology

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	defaultAhead = 24 * time.Hour
	// mostOverlap bounds the windows that one tuple is in, and so the work that it makes.
	mostOverlap = 10_000
)

// Dedupe keeps the first tuple of each key for a time.
type Dedupe struct {
	Key    []Name
	Within time.Duration
}

func (d *Dedupe) form() form {
	return object(
		required("key", "The fields that make two tuples the same. A tuple in which all of them are null is a dead letter.", references(&d.Key).atLeast(1, "one field")),
		required("within", "How long after a key's first tuple its repeats are dropped.", duration(&d.Within)),
	)
}

// Window aggregates over several batches. One of Count, Size and Gap is set, and Step or Slide with the first two.
type Window struct {
	Count, Step      int
	Size, Slide, Gap time.Duration
	// Time is the field of the event's time. Without one, the time is the batch's.
	Time                  Name
	Lateness, Ahead, Idle time.Duration
	// AheadSet says that the document gives Ahead, and so lets times up to there move the watermark past now().
	AheadSet bool
	State    Name
	Values   []Named[Expression]
}

func (w *Window) form() form {
	slide := form{read: w.readSlide, schema: func() schema {
		return schema{"oneOf": []schema{count(&w.Step, math.MaxInt32).schema(), duration(&w.Slide).schema()}}
	}}
	return object(
		optional("count", "Windows of this many tuples.", count(&w.Count, math.MaxInt32)),
		optional("size", "Windows of this length, aligned to the Unix epoch.", duration(&w.Size)),
		optional("gap", "Sessions, which end after this long with no tuple.", duration(&w.Gap)),
		optional("slide", "How many tuples, or how long, from one window to the next.", slide),
		optional("time", "The field that has the event's time. Without it, windows follow the clock.", reference(&w.Time)),
		optional("lateness", "How far the watermark stays behind the greatest time seen.", durationOrZero(&w.Lateness)),
		optional("ahead", "How far past now() a tuple's time, and the watermark, may be. Without it, a tuple may be 24h past now(), but moves the watermark no further than now().", durationOrZero(&w.Ahead)),
		optional("idle", "After this long with no push, the watermark moves on with the clock. Time in which no server took pushes does not count.", duration(&w.Idle)),
		optional("state", "A name under which the open windows can be read.", identifier(&w.State)),
		required("values", "Expressions over aggregate calls.", expressions(&w.Values)),
	).exactlyOne("count", "size", "gap").then(w.check)
}

// Writes returns the name of the open windows, which may be empty.
func (w *Window) Writes() Name { return w.State }

func (w *Window) readSlide(r *reader, v *value) {
	if _, err := strconv.Atoi(strings.TrimSpace(v.text)); err == nil {
		count(&w.Step, math.MaxInt32).read(r, v)
	} else {
		duration(&w.Slide).read(r, v)
	}
}

func (w *Window) check(r *reader, v *value) {
	refuse := func(applies bool, key, why string) {
		if given := v.get(key); applies && given != nil {
			r.fault(given, "%s %s", key, why)
		}
	}
	refuse(w.Count > 0 && w.Slide > 0, "slide", "of a count window is a number of tuples")
	refuse(w.Size > 0 && w.Step > 0, "slide", "of a time window is a duration, such as 10s")
	refuse(w.Gap > 0, "slide", "does not go with gap: sessions do not overlap")
	refuse(w.Size > 0 && w.Slide > w.Size, "slide", "can be at most size")
	refuse(w.Slide > 0 && w.Size/w.Slide > mostOverlap, "slide", "must be at least size / "+strconv.Itoa(mostOverlap))
	for _, key := range []string{"time", "state", "lateness", "ahead", "idle"} {
		refuse(w.Count > 0, key, "is for time windows, and does not go with count")
	}
	for _, key := range []string{"lateness", "ahead", "idle"} {
		refuse(w.Count == 0 && w.Time.Text == "", key, "needs time: without it, windows close by the clock")
	}
	if w.AheadSet = v.get("ahead") != nil; !w.AheadSet {
		w.Ahead = defaultAhead
	}
	if w.Step == 0 {
		w.Step = w.Count
	}
	if w.Slide == 0 {
		w.Slide = w.Size
	}
}

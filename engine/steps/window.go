package steps

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

const (
	defaultAhead = 24 * time.Hour
	// mostOverlap bounds the windows that one tuple is in, and so the work that it makes.
	mostOverlap = 10_000
)

// windowStep aggregates over several batches. One of Count, Size and Gap is set, and Step or Slide with the first two.
type windowStep struct {
	Count, Step int
	Size, Slide topology.Period
	Gap         time.Duration
	// Zone, unless nil, is the zone to whose clocks the windows are aligned.
	Zone *time.Location
	// Time is the field of the event's time. Without one, the time is the batch's.
	Time                  topology.Name
	Lateness, Ahead, Idle time.Duration
	// AheadSet says that the document gives Ahead, and so lets times up to there move the watermark past now().
	AheadSet bool
	State    topology.Name
	Values   []topology.Named[topology.Expression]
}

func (s *windowStep) Form() topology.Form {
	return topology.Object(
		topology.Optional("count", "Windows of this many tuples.", topology.Count(&s.Count, math.MaxInt32)),
		topology.Optional("size", "Windows of this length, such as 5m, 1d, 1 week, 3 months or 1 year. Weeks start on Monday, and other units count from the start of 1970.", topology.CalendarPeriod(&s.Size)),
		topology.Optional("gap", "Sessions, which end after this long with no tuple.", topology.Duration(&s.Gap)),
		topology.Optional("slide", "How many tuples, or how long, from one window to the next.", topology.CountOrPeriod(&s.Step, &s.Slide)),
		topology.Optional("zone", "The IANA zone to whose local time windows with a size are aligned. The default is UTC.", topology.Zone(&s.Zone)),
		topology.Optional("time", "The field that has the event's time. Without it, windows follow the clock.", topology.Reference(&s.Time)),
		topology.Optional("lateness", "How far the watermark stays behind the greatest time seen.", topology.DurationOrZero(&s.Lateness)),
		topology.Optional("ahead", "How far past now() a tuple's time, and the watermark, may be. Without it, a tuple may be 24h past now(), but moves the watermark no further than now().", topology.DurationOrZero(&s.Ahead)),
		topology.Optional("idle", "After this long with no push, the watermark moves on with the clock. Time in which no server took pushes does not count.", topology.Duration(&s.Idle)),
		topology.Optional("state", "A name under which the open windows can be read.", topology.Identifier(&s.State)),
		topology.Required("values", "Expressions over aggregate calls.", topology.NamedExprs(&s.Values)),
	).ExactlyOne("count", "size", "gap").Then(s.checkKeys)
}

func (s *windowStep) checkKeys(r *topology.Reader, v *topology.Value) {
	refuse := func(applies bool, key, why string) {
		if given := v.Get(key); applies && given != nil {
			r.Report(given, "%s %s", key, why)
		}
	}
	refuse(s.Count > 0 && s.Slide.IsSet(), "slide", "of a count window is a number of tuples")
	refuse(s.Size.IsSet() && s.Step > 0, "slide", "of a time window is a duration, such as 10s")
	refuse(s.Gap > 0, "slide", "does not go with gap: sessions do not overlap")
	refuse(s.Gap > 0, "zone", "does not go with gap: a session starts at its first tuple, and not by the calendar")
	if why := s.whySlideDoesNotFit(); why != "" {
		refuse(true, "slide", why)
	}
	for _, key := range []string{"time", "zone", "state", "lateness", "ahead", "idle"} {
		refuse(s.Count > 0, key, "is for time windows, and does not go with count")
	}
	for _, key := range []string{"lateness", "ahead", "idle"} {
		refuse(s.Count == 0 && s.Time.Text == "", key, "needs time: without it, windows close by the clock")
	}
	s.AheadSet = v.Get("ahead") != nil
	if !s.AheadSet {
		s.Ahead = defaultAhead
	}
	if s.Step == 0 {
		s.Step = s.Count
	}
	if !s.Slide.IsSet() {
		s.Slide = s.Size
	}
}

func (s *windowStep) whySlideDoesNotFit() string {
	switch {
	case !s.Size.IsSet() || !s.Slide.IsSet():
		return ""
	case s.Size.Months > 0 && s.Slide.Months == 0:
		return "must be in months or years if size is, since months differ in length; or give size in days, such as 30d"
	case s.Size.Months == 0 && s.Slide.Months > 0:
		return "can be in months or years only if size is too, since months differ in length"
	case s.Slide.Units() > s.Size.Units():
		return "can be at most size"
	case s.Size.Units()/s.Slide.Units() > mostOverlap:
		return "must be at least size / " + strconv.Itoa(mostOverlap)
	default:
		return ""
	}
}

func (s *windowStep) Declare() plan.Declaration {
	return plan.Declaration{WritesState: s.State, TakesGroups: true}
}

func (s *windowStep) Check(c *plan.Checker) plan.Tuples {
	op := &Window{Time: eventTime(c, s.Time), Lateness: s.Lateness, Ahead: s.Ahead, AheadSet: s.AheadSet, Idle: s.Idle}
	if op.Time >= 0 {
		op.Awaits = c.AwaitPartitions(isEventTimeWindow)
	}
	bound := column.Timestamp.Type()
	bound.Local = op.Time >= 0 && c.Input()[op.Time].Type.Local
	if bound.Local && s.Zone != nil {
		c.Report(s.Time.At, "the window's time %q is a local time already, and zone is for instants; leave out zone, or the \"at time zone\" that makes it local", s.Time.Text)
	}
	bounds := column.Schema{{Name: "window_start", Type: bound}, {Name: "window_end", Type: bound}}
	use := agg.Use{Stored: true, Shown: s.State.Text != ""}
	switch {
	case s.Count > 0:
		op.Kind, op.Size, op.Slide = ByCount, int64(s.Count), int64(s.Step)
		bounds = column.Schema{{Name: "window part", Type: column.Int.Type()}}
	case s.Gap > 0:
		op.Kind, op.Size, op.Slide = BySession, s.Gap.Microseconds(), s.Gap.Microseconds()
	default:
		op.Kind, op.Size, op.Slide = ByTime, s.Size.Units(), s.Slide.Units()
		op.calendar = newCalendar(s.Size, s.Slide, s.Zone)
	}
	// Overlapping windows share their panes, unless they must be readable as rows while they are open.
	op.Unit = gcd(op.Size, op.Slide)
	if use.Shown {
		op.Unit = op.Size
	}
	use.Merged = op.Kind == BySession || op.Unit < op.Size

	var schema column.Schema
	op.Aggregation, schema = c.CompileAggregation(s.Values, use, bounds...)
	op.GroupKey = op.Aggregation.Key[:len(op.Aggregation.Key)-len(bounds)]
	key := schema[:len(op.Aggregation.Key)]
	if op.Kind == ByCount {
		schema = slices.Concat(key[:len(op.GroupKey)], schema[len(key):])
	}
	out := c.Replace(op, schema, plan.Gather(op.GroupKey, plan.Global))
	if bound.Local {
		op.Zone = c.ZoneOf(op.Time)
	}
	if use.Shown {
		op.Panes = c.WriteState(s.State, out, len(key), op.Aggregation)
	} else {
		op.Panes = c.AddInternalState(out.Node, "windows", &plan.State{
			Columns: slices.Concat(key, op.Aggregation.Hidden), KeyCount: len(key), Aggregation: op.Aggregation,
		})
	}
	if op.Panes != nil {
		op.Panes.PartitionedBy = len(op.GroupKey)
		op.Progress = addProgress(c, out.Node, op, key[:len(op.GroupKey)])
		op.Panes.Role, op.Panes.Progress = layout.Windows, op.Progress
		op.Panes.Settings = fmt.Sprint([]any{c.StreamPath(), op.Kind, op.Size, op.Slide, op.Lateness, op.Ahead, op.Idle, s.Time.Text, s.State.Text})
		if op.calendar != nil {
			op.Panes.Settings += " " + op.calendar.String()
		}
	}
	return out
}

func addProgress(c *plan.Checker, writer *plan.Node, op *Window, group column.Schema) *plan.State {
	number := func(name string) column.Field { return column.Field{Name: name, Type: column.Int.Type()} }
	if op.Kind == ByCount {
		columns := append(slices.Clip(group), number("tuples"))
		return c.AddInternalState(writer, "counts", &plan.State{Role: layout.Companion, Columns: columns, KeyCount: len(group), ValueCount: 1, PartitionedBy: len(group)})
	}
	columns := column.Schema{number("watermark"), number("watermark at last push"), number("time of last push")}
	if len(op.Awaits) > 0 {
		columns = append(columns, column.Field{Name: "partitions that are behind", Type: column.Bytes.Type()})
	}
	return c.AddInternalState(writer, "watermark", &plan.State{
		Role: layout.Companion, Columns: columns, ValueCount: len(columns), Appended: len(columns) - backlogField, Resident: true,
	})
}

func isEventTimeWindow(node *plan.Node) bool {
	window, ok := node.Op.(*Window)
	return ok && window.Time >= 0
}

func eventTime(c *plan.Checker, name topology.Name) int {
	if name.Text == "" {
		return -1
	}
	positions, fields := c.Pick([]topology.Name{name})
	if t := fields[0].Type; !t.Is(column.Timestamp) && !plan.IsUnknown(t) {
		c.Report(name.At, "the window's time %q is %s, and must be a timestamp", name.Text, t)
	}
	return positions[0]
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Window aggregates over several batches. It keeps open windows as Panes: rows that one or more windows are made of.
type Window struct {
	Kind WindowKind
	// Aggregation reads the input's fields, then those that place a pane: its start and end, or its number in a
	// count window. Its key is the group's fields, then those.
	Aggregation *agg.Aggregation
	GroupKey    []int
	// Size, Slide and Unit are in tuples for a count window, in the calendar's positions if there is one, and otherwise in
	// microseconds. A session's Size is its gap. Unit is the length of a pane.
	Size, Slide, Unit int64
	calendar          *calendar
	// Time is the position of the event's time, or -1 for the clock.
	Time                  int
	Lateness, Ahead, Idle time.Duration
	// AheadSet lets tuples move the watermark past now(). It changes nothing that is stored, so an update that only
	// sets or clears it keeps the open windows.
	AheadSet bool
	// Awaits names the sources whose slowest partition the watermark waits for.
	Awaits []string
	// Zone, unless nil, is the zone in which the event's time is local. The watermark is then held to now() in that zone.
	Zone  *time.Location
	Panes *plan.State
	// Progress has the tuples that each group of a count window has seen, or a time window's one row of watermarks.
	Progress *plan.State
}

// WindowKind says what ends a window.
type WindowKind int

// The kinds of window.
const (
	ByCount WindowKind = iota
	ByTime
	BySession
)

// TimeAt returns what the clock of the window's times shows at an instant.
func (op *Window) TimeAt(instant int64) int64 {
	if op.Zone == nil {
		return instant
	}
	return expr.ReadingAt(instant, op.Zone)
}

// InstantOf returns when the clock of the window's times shows this time.
func (op *Window) InstantOf(t int64) int64 {
	if op.Zone == nil {
		return t
	}
	return expr.InstantOf(t, op.Zone)
}

// Traits implements plan.Op.
func (op *Window) Traits(*plan.Node) plan.Traits {
	from := aggregatedFields(op.GroupKey, op.Aggregation)
	return plan.Traits{
		// Time can close a window that earlier batches filled.
		Kind: plan.SpansBatches, EmitsWithoutInput: op.Kind != ByCount, Idle: op.Idle,
		Lineage: func(field int) plan.Lineage {
			if field < len(op.GroupKey) {
				return plan.Lineage{Kind: plan.Regrouped, Field: op.GroupKey[field], From: from, Zone: op.Zone}
			}
			return plan.Lineage{From: from, Zone: op.Zone}
		},
	}
}

// Reads implements plan.Op.
func (op *Window) Reads(r *plan.Reads) {
	r.All() // A late tuple is a dead letter, which shows every field.
	r.Expressions(op.Aggregation.Expressions()...)
}

// Sender implements exec.SplitOp.
func (op *Window) Sender(*plan.Node) *exec.Sender {
	if op.Time < 0 {
		return nil
	}
	return &exec.Sender{NewOperator: newTimeCheck}
}

// NewOperator implements exec.Op.
func (op *Window) NewOperator(s *exec.Context) exec.Operator {
	switch {
	case op.Kind == ByCount:
		return newCountWindowOperator(s, op)
	case op.Kind == BySession:
		return newSessionOperator(s, op)
	case op.calendar != nil && op.Unit == op.Size:
		return newCalendarWindowOperator(s, op)
	default:
		return newTimeWindowOperator(s, op)
	}
}

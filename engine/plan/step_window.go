package plan

import (
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// Dedupe keeps the first tuple of each key, for the TTL of Seen.
type Dedupe struct {
	Key  []int
	Seen *State
}

// Window aggregates over several batches. It keeps open windows as Pieces: rows that one or more windows are made of.
type Window struct {
	Kind WindowKind
	// Aggregation reads the input's fields, then those that place a piece: its start and end, or its number in a
	// count window. Its key is the group's fields, then those.
	Aggregation *agg.Aggregation
	GroupKey    []int
	// Size, Slide and Unit are in tuples for a count window, and otherwise in microseconds. A session's Size is its gap.
	// Unit is the length of a piece.
	Size, Slide, Unit int64
	// Time is the position of the event's time, or -1 for the clock.
	Time                  int
	Lateness, Ahead, Idle time.Duration
	// AheadSet lets tuples move the watermark past now(). It changes nothing that is stored, so an update that only
	// sets or clears it keeps the open windows.
	AheadSet bool
	// Zone, unless nil, is the zone in which the event's time is local. The watermark is then held to now() in that zone.
	Zone   *time.Location
	Pieces *State
	// Progress has the tuples that each group of a count window has seen, or a time window's one row of watermarks.
	Progress *State
}

// WindowKind says what ends a window.
type WindowKind int

// The kinds of window.
const (
	ByCount WindowKind = iota
	ByTime
	BySession
)

func (s *step) dedupe(body *topology.Dedupe) tuples {
	key, fields := s.pick(body.Key)
	op := &Dedupe{Key: key}
	out := s.passOn(op, gather(key, Global))
	if !s.refuseInQuery() {
		op.Seen = s.addInternal(out.node, "keys", &State{Columns: fields, KeyCount: len(key), PartitionedBy: len(key)})
		op.Seen.expireAfter(body.Within)
	}
	return out
}

func (s *step) window(body *topology.Window) tuples {
	op := &Window{Time: s.eventTime(body.Time), Lateness: body.Lateness, Ahead: body.Ahead, AheadSet: body.AheadSet, Idle: body.Idle}
	bound := column.Timestamp.Type()
	bound.Local = op.Time >= 0 && s.input()[op.Time].Type.Local
	bounds := column.Schema{{Name: "window_start", Type: bound}, {Name: "window_end", Type: bound}}
	use := agg.Use{Stored: true, Shown: body.State.Text != ""}
	switch {
	case body.Count > 0:
		op.Kind, op.Size, op.Slide = ByCount, int64(body.Count), int64(body.Step)
		bounds = column.Schema{{Name: "window part", Type: column.Int.Type()}}
	case body.Gap > 0:
		op.Kind, op.Size, op.Slide = BySession, body.Gap.Microseconds(), body.Gap.Microseconds()
	default:
		op.Kind, op.Size, op.Slide = ByTime, body.Size.Microseconds(), body.Slide.Microseconds()
	}
	// Overlapping windows share their pieces, unless they must be readable as rows while they are open.
	if op.Unit = gcd(op.Size, op.Slide); use.Shown {
		op.Unit = op.Size
	}
	use.Merged = op.Kind == BySession || op.Unit < op.Size

	var schema column.Schema
	op.Aggregation, schema = s.aggregation(body.Values, use, bounds...)
	op.GroupKey = op.Aggregation.Key[:len(op.Aggregation.Key)-len(bounds)]
	key := schema[:len(op.Aggregation.Key)]
	if op.Kind == ByCount {
		schema = slices.Concat(key[:len(op.GroupKey)], schema[len(key):])
	}
	out := s.emit(op, schema, gather(op.GroupKey, Global))
	if bound.Local {
		op.Zone = zoneOf(out.node.Inputs[0].From, op.Time)
	}
	if use.Shown {
		op.Pieces = s.write(body.State, out, len(key), op.Aggregation.Hidden)
	} else if !s.refuseInQuery() {
		op.Pieces = s.addInternal(out.node, "windows", &State{Columns: slices.Concat(key, op.Aggregation.Hidden), KeyCount: len(key)})
	}
	if op.Pieces != nil {
		op.Pieces.Aggregation, op.Pieces.PartitionedBy = op.Aggregation, len(op.GroupKey)
		op.Progress = s.addProgress(out.node, op, key[:len(op.GroupKey)])
	}
	return out
}

func (s *step) addProgress(writer *Node, op *Window, group column.Schema) *State {
	number := func(name string) column.Field { return column.Field{Name: name, Type: column.Int.Type()} }
	if op.Kind == ByCount {
		columns := append(slices.Clip(group), number("tuples"))
		return s.addInternal(writer, "counts", &State{Columns: columns, KeyCount: len(group), ValueCount: 1, PartitionedBy: len(group)})
	}
	columns := column.Schema{number("watermark"), number("watermark at last push"), number("time of last push")}
	return s.addInternal(writer, "watermark", &State{Columns: columns, ValueCount: len(columns), Resident: true})
}

func (s *step) eventTime(name topology.Name) int {
	if name.Text == "" {
		return -1
	}
	positions, fields := s.pick([]topology.Name{name})
	if t := fields[0].Type; !t.Is(column.Timestamp) && !isUnknown(t) {
		s.faults.Add(name.At, "the window's time %q is %s, and must be a timestamp", name.Text, t)
	}
	return positions[0]
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

package expr

import (
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// timeKind says which of PostgreSQL's two timestamp types a timestamp, or an array of them, has.
//
// In the time zone UTC both hold the same number, and every function but "at time zone" treats them alike. So they
// are one type for overloads and kernels, and the difference is tracked beside the type.
//
// Where timestamps meet, as in coalesce or date_bin, the result has the greatest of their kinds.
type timeKind int8

const (
	// writtenLocal is a constant such as timestamp '2026-10-01', whose text has no offset. It is local by itself, but
	// makes no other timestamp local, since it also serves as an origin or a default for instants.
	writtenLocal timeKind = iota - 1
	// adaptable is any other literal, text cast to "timestamp", or a date that has widened.
	// It is an instant unless it meets a local time.
	adaptable
	// local is a clock reading: PostgreSQL's timestamp without time zone.
	local
	// instant is PostgreSQL's timestamp with time zone.
	instant
)

func timeKindOf(t column.Type) timeKind {
	if t.Local {
		return local
	}
	return instant
}

func (e *Expr) isLocal() bool {
	return e.typ.Kind == column.Timestamp && (e.timeKind == local || e.timeKind == writtenLocal)
}

// Zone returns the zone whose clocks a local timestamp is a reading of, or nil if that is not known to be one zone.
// It asks zoneOfField if the answer depends on a field.
func (e *Expr) Zone(zoneOfField func(position int) *time.Location) *time.Location {
	switch {
	case !e.isLocal():
		return nil
	case e.form == formColumn:
		return zoneOfField(e.position)
	case e.form == formCall && e.overload.name == "at time zone":
		if name := e.args[1]; name.isConstant() && !name.value.IsNull(0) {
			zone, _ := parseZone(name.value.Text(0))
			return zone
		}
		return nil
	}
	for _, arg := range e.args {
		if arg.isLocal() && !arg.isConstant() {
			return arg.Zone(zoneOfField)
		}
	}
	return nil
}

// as returns a timestamp with the same value and another kind.
func (e *Expr) as(kind timeKind) *Expr {
	relabelled := *e
	relabelled.timeKind = kind
	return &relabelled
}

// commonTimeKind returns the kind of a value that is taken from the timestamps among these expressions.
func commonTimeKind(args []*Expr) timeKind {
	kind, found := writtenLocal, false
	for _, arg := range args {
		isBareNull := arg.isConstant() && arg.value.IsNull(0) && arg.timeKind == adaptable
		if arg.typ.Kind == column.Timestamp && !isBareNull {
			kind, found = max(kind, arg.timeKind), true
		}
	}
	if !found {
		return adaptable
	}
	return kind
}

// resultTimeKind returns the kind of a call's result, should that be a timestamp.
func (o *overload) resultTimeKind(args []*Expr) timeKind {
	if o.timeKind != adaptable {
		return o.timeKind
	}
	kind := commonTimeKind(args)
	switch {
	case o.name == "nullif":
		return args[0].timeKind
	case kind == writtenLocal && !every(args, (*Expr).isConstant):
		// This keeps timestamp '1970-01-01' + n * interval '1 second' an instant.
		return adaptable
	default:
		return kind
	}
}

// spelledAs gives the result of a cast from operand the kind that the cast's target spells.
func spelledAs(result, operand *Expr, target typeName) *Expr {
	switch {
	case target.Kind != column.Timestamp:
		return result
	case target.timeKind != adaptable:
		return result.as(target.timeKind)
	case operand.typ.Kind == column.Date:
		return result.as(local)
	case operand.untyped && !operand.value.IsNull(0) && lacksOffset(operand.value.Text(0)):
		return result.as(writtenLocal)
	default:
		return result
	}
}

// lacksOffset reports whether text is a timestamp whose meaning depends on the zone that it is read in.
func lacksOffset(text []byte) bool {
	inUTC, err := parseTimestamp(text)
	elsewhere, _ := codec.ParseTimestamp(trimBlanks(text), time.FixedZone("", 3600))
	return err == nil && inUTC != elsewhere
}

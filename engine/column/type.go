// Package column holds tuples as typed vectors, and the operations on values that every layer shares.
package column

import (
	"slices"
	"strings"
)

// Kind is the type of a scalar, or of an array's elements.
type Kind uint8

// Kinds are written into stored chunks: never renumber them.
const (
	// Unknown stands for a type that an error in the topology has hidden, or that is not inferred yet. No vector has it.
	Unknown Kind = iota
	Text
	Int
	Float
	Decimal
	Bool
	Timestamp
	JSON
	// Bytes holds encoded keys and accumulators. Users cannot name it.
	Bytes
	// Interval exists only inside an expression.
	Interval
	// Date is held as the timestamp of its midnight in UTC, so that it widens to a timestamp without changing.
	Date
)

var kindNames = [...]string{"unknown", "text", "int", "float", "decimal", "bool", "timestamp", "json", "bytes", "interval", "date"}

var kindsBySpelling = map[string]Kind{
	"text": Text, "string": Text,
	"int": Int, "bigint": Int, "integer": Int,
	"float": Float, "double": Float, "double precision": Float, "float8": Float,
	"decimal": Decimal, "numeric": Decimal,
	"bool": Bool, "boolean": Bool,
	"timestamp": Timestamp, "timestamptz": Timestamp,
	"date": Date,
	"json": JSON, "jsonb": JSON,
}

// Timestamps are microseconds since 1970, in the years 1 to 9999: the range that RFC 3339 and Postgres both take.
const (
	MinTimestamp int64 = -62135596800_000000
	MaxTimestamp int64 = 253402300799_999999
)

// MicrosPerDay is the distance from one date to the next.
const MicrosPerDay = 86_400_000_000

// DateOf returns the date on which a timestamp falls in UTC.
func DateOf(timestamp int64) int64 { return timestamp - (timestamp-MinTimestamp)%MicrosPerDay }

func (k Kind) String() string { return kindNames[k] }

// Type returns the scalar type of this kind.
func (k Kind) Type() Type { return Type{Kind: k} }

// Array returns the type of an array of this kind.
func (k Kind) Array() Type { return Type{Kind: k, IsArray: true} }

// Type is a scalar, or an array of one dimension. A value of any type can be null.
type Type struct {
	Kind    Kind
	IsArray bool
	// Local marks a timestamp that is a clock reading and not an instant, as "at time zone" gives. It matters only
	// when expressions are compiled: it is not printed, not stored, and not part of a vector's type.
	Local bool
}

// Stored returns the type that values of t have in a vector, a chunk or a table.
func (t Type) Stored() Type { return Type{Kind: t.Kind, IsArray: t.IsArray} }

// Element returns the type of an array's elements.
func (t Type) Element() Type { return Type{Kind: t.Kind, Local: t.Local} }

// Array returns the type of an array of t.
func (t Type) Array() Type { return Type{Kind: t.Kind, IsArray: true, Local: t.Local} }

// ParseType reads a type as users spell it: "int", "double precision", "text array", "text[]".
func ParseType(spelling string) (Type, bool) {
	name := strings.Join(strings.Fields(strings.ToLower(spelling)), " ")
	name, isArray := strings.CutSuffix(name, " array")
	if !isArray {
		name, isArray = strings.CutSuffix(name, "[]")
	}
	kind, ok := kindsBySpelling[strings.TrimSpace(name)]
	return Type{Kind: kind, IsArray: isArray}, ok
}

func (t Type) String() string {
	if t.IsArray {
		return t.Kind.String() + " array"
	}
	return t.Kind.String()
}

// Is reports whether t is the scalar type of that kind.
func (t Type) Is(kind Kind) bool { return t.Kind == kind && !t.IsArray }

// IsNumber reports whether t is int, decimal or float.
func (t Type) IsNumber() bool { return t.Is(Int) || t.Is(Decimal) || t.Is(Float) }

// HoldsTimes reports whether t is a timestamp or a date, or an array of them.
func (t Type) HoldsTimes() bool { return t.Kind == Timestamp || t.Kind == Date }

// HasOrder reports whether values of t can be sorted.
func (t Type) HasOrder() bool { return t.Kind != JSON }

// Common returns the type that holds values of both a and b: numbers widen from int to decimal to float,
// a date widens to a timestamp, and a local timestamp that meets an instant is read in UTC.
func Common(a, b Type) (Type, bool) {
	if a.Stored() == b.Stored() {
		a.Local = a.Local && b.Local
		return a, true
	}
	if a.HoldsTimes() && b.HoldsTimes() && a.IsArray == b.IsArray {
		return Type{Kind: Timestamp, IsArray: a.IsArray, Local: a.Local || b.Local}, true
	}
	widening := []Kind{Int, Decimal, Float}
	i, j := slices.Index(widening, a.Kind), slices.Index(widening, b.Kind)
	if i < 0 || j < 0 || a.IsArray != b.IsArray {
		return Type{}, false
	}
	return Type{Kind: widening[max(i, j)], IsArray: a.IsArray}, true
}

// Field is one named position in a tuple.
type Field struct {
	Name string
	Type Type
}

// Schema is a tuple's fields, in order.
type Schema []Field

// Find returns the position of the field with exactly this name or, failing that, of the only one
// that matches ignoring case. It returns -1 if there is none. A field with an empty name is hidden, and is never found.
func (s Schema) Find(name string) int {
	if name == "" {
		return -1
	}
	if exact := slices.IndexFunc(s, func(f Field) bool { return f.Name == name }); exact >= 0 {
		return exact
	}
	found := -1
	for i, field := range s {
		if strings.EqualFold(field.Name, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// Names returns the fields' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, field := range s {
		names[i] = field.Name
	}
	return names
}

// Pick returns the elements at these positions, in that order.
func Pick[S ~[]E, E any](all S, positions []int) S {
	picked := make(S, len(positions))
	for i, position := range positions {
		picked[i] = all[position]
	}
	return picked
}

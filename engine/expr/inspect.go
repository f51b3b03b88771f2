package expr

import (
	"regexp/syntax"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// Form is the kind of an expression's outermost part.
type Form = form

// The forms that an expression without errors can have.
const (
	FormColumn   = formColumn
	FormConstant = formConstant
	FormCall     = formCall
	FormCase     = formCase
	FormCoalesce = formCoalesce
	FormAnd      = formAnd
	FormOr       = formOr
	FormBind     = formBind
	FormBound    = formBound
)

// Part is an expression's outermost part, for translating it to another language. It is for reading only.
type Part struct {
	Form Form
	Args []*Expr
	// Position is that of a column, or the number of FormBind around the one that a FormBound reads.
	Position int
	// Value has a constant as its one row.
	Value *column.Vector

	// Name is that of a call's function or operator. Every cast is named "cast".
	Name string
	// IsStrict is set if a null argument makes the call null, and keeps it from failing.
	IsStrict bool
	// CanFail is set if the call itself might fail, whether or not its arguments can.
	CanFail bool
	// Precision and Scale are set for a cast to decimal(precision, scale).
	Precision, Scale int
}

// Outermost returns the part that gives the result.
func (e *Expr) Outermost() Part {
	part := Part{Form: e.form, Args: e.args, Position: e.position, Value: e.value}
	if o := e.overload; o != nil {
		part.Name, part.IsStrict, part.CanFail = o.name, !o.takesNulls, o.canFail(e.args)
		part.Precision, part.Scale = o.target.precision, o.target.scale
	}
	return part
}

// Interval returns a constant interval as months and microseconds. It fails if those are too many for 64 bits.
func (p Part) Interval() (months, micros int64, err error) {
	i := intervalAt(p.Value, 0)
	micros, err = i.fixedMicros()
	return int64(i.months), micros, err
}

// UnitName returns the usual name of a unit of time or a part of a timestamp, such as "minute" for "mins".
func UnitName(spelling string) (string, error) {
	u, err := parseUnit([]byte(spelling))
	return u.String(), err
}

// Zone returns the time zone that an expression means by this name.
func Zone(name string) (*time.Location, error) { return parseZone([]byte(name)) }

// ParseRegexp reads a regular expression with the letters of its flags.
func ParseRegexp(text, letters string) (*syntax.Regexp, error) {
	p, err := compilePattern([]byte(text), []byte(letters))
	if err != nil {
		return nil, err
	}
	return syntax.Parse(p.String(), syntax.Perl)
}

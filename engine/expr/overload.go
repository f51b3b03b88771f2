package expr

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// library has the overloads of every function and operator, by name. Among overloads that fit the arguments
// equally well the first is taken, so floats stand before decimals, as PostgreSQL prefers them.
var library = index(
	arithmeticOperators, comparisonOperators, logicOperators, numberFunctions, powerFunctions,
	textFunctions, sliceFunctions, concatFunctions, splitFunctions, likeOperators, regexpFunctions,
	arrayFunctions, seriesFunctions, timeFunctions, extractFunctions, jsonReadFunctions, jsonBuildFunctions, contextFunctions,
	jsonSetFunctions, containmentOperators, dateFunctions, calendarFunctions, formatFunctions,
)

func index(groups ...[]*overload) map[string][]*overload {
	byName := map[string][]*overload{}
	for _, o := range slices.Concat(groups...) {
		byName[o.name] = append(byName[o.name], o)
	}
	return byName
}

// These kinds appear only in signatures.
const (
	kindShared column.Kind = 100 + iota
	kindAny
	kindAsText
)

var (
	// Parameters of tShared and elements of tSharedArray are all brought to one type, which may be an array
	// only if there is no tSharedArray.
	tShared      = kindShared.Type()
	tSharedArray = kindShared.Array()
	// tAny takes any value as it is.
	tAny = kindAny.Type()
	// tAsText takes any scalar, cast to text.
	tAsText = kindAsText.Type()
)

// overload is one signature of a function or an operator, and the kernel that computes it.
type overload struct {
	name   string
	params []column.Type
	result column.Type
	kernel kernel

	isVariadic   bool // the last parameter stands for any number of arguments, or none
	takesNulls   bool // otherwise a null argument makes the result null, and the kernel never sees that row
	isTotal      bool // it cannot fail, but for its guards
	grows        bool
	readsContext bool
	guards       []guard
	target       typeName // of a cast to decimal(precision, scale)
	// timeKind is that of a timestamp result, unless that follows from the arguments.
	timeKind timeKind
	// ofLocalTime, if set, takes this overload's place when the first argument is a local timestamp.
	ofLocalTime *overload
}

// guard is a check of one argument, which is the only way that an otherwise total call can fail. If the argument is
// a constant that passes, as 2 does in x / 2, the call is known never to fail.
type guard struct {
	position int
	check    func(constant *column.Vector) error
	// isCertain is set if a constant that does not pass fails every tuple, and not only some.
	isCertain bool
}

func define(name string, params ...column.Type) *overload {
	return &overload{name: name, params: params}
}

func (o *overload) gives(result column.Type, k kernel) *overload {
	o.result, o.kernel = result, k
	return o
}

func (o *overload) variadic() *overload   { o.isVariadic = true; return o }
func (o *overload) onNulls() *overload    { o.takesNulls = true; return o }
func (o *overload) total() *overload      { o.isTotal = true; return o }
func (o *overload) growing() *overload    { o.grows = true; return o }
func (o *overload) contextual() *overload { o.readsContext = true; return o }

func (o *overload) ofKind(kind timeKind) *overload      { o.timeKind = kind; return o }
func (o *overload) orIfLocal(other *overload) *overload { o.ofLocalTime = other; return o }

// unless adds a guard to a total overload.
func (o *overload) unless(g guard) *overload {
	o.guards = append(o.guards, g)
	return o
}

// malformed guards a text argument that must parse.
func malformed[T any](position int, parse func([]byte) (T, error)) guard {
	return guard{position, func(v *column.Vector) error {
		_, err := parse(v.Text(0))
		return err
	}, true}
}

// refused guards an int argument that must pass a check.
func refused(position int, check func(int64) error) guard {
	return guard{position, func(v *column.Vector) error { return check(v.Ints[0]) }, true}
}

// sometimes marks a guard for which a constant that does not pass fails only some tuples, as -1 does in x / -1.
func (g guard) sometimes() guard {
	g.isCertain = false
	return g
}

func (g guard) fault(args []*Expr) error {
	if arg := args[g.position]; arg.isConstant() && !arg.value.IsNull(0) {
		return g.check(arg.value)
	}
	return nil
}

func (o *overload) canFail(args []*Expr) bool {
	return !o.isTotal || slices.ContainsFunc(o.guards, func(g guard) bool {
		return !args[g.position].isConstant() || g.fault(args) != nil
	})
}

func (o *overload) checkConstants(args []*Expr) error {
	for _, g := range o.guards {
		if err := g.fault(args); err != nil && g.isCertain {
			return err
		}
	}
	return nil
}

func (o *overload) takes(count int) bool {
	return count == len(o.params) || o.isVariadic && count >= len(o.params)-1
}

func (o *overload) param(i int) column.Type { return o.params[min(i, len(o.params)-1)] }

// signature spells the parameters, for a message.
func (o *overload) signature() string {
	text := spellEach(o.params, func(t column.Type) string {
		switch {
		case t == tSharedArray:
			return "array"
		case t.Kind >= kindShared:
			return "any"
		default:
			return t.String()
		}
	}, ", ")
	if o.isVariadic {
		text += "..."
	}
	return "(" + text + ")"
}

package expr

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
)

// parameters are the names by which a function's arguments can be given, as in make_interval(days => 3).
type parameters struct {
	names []string
	// defaultToZero is set if any argument may be left out.
	defaultToZero bool
}

var namedParameters = map[string]parameters{
	"make_date":        {names: []string{"year", "month", "day"}},
	"make_timestamp":   {names: []string{"year", "month", "mday", "hour", "min", "sec"}},
	"make_timestamptz": {names: []string{"year", "month", "mday", "hour", "min", "sec", "timezone"}},
	"make_interval":    {names: []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}, defaultToZero: true},
}

// positionalArguments returns a call's arguments in the order of its function's parameters, without their names.
func positionalArguments(call *Syntax) ([]*Syntax, error) {
	params, ok := namedParameters[call.text]
	if !ok {
		return call.args, nil
	}
	args := make([]*Syntax, max(len(call.args), len(params.names)))
	for i, arg := range call.args {
		position := slices.Index(params.names, arg.text)
		switch {
		case arg.kind != syntaxNamed && i > 0 && call.args[i-1].kind == syntaxNamed:
			return nil, errorAt(arg.offset, "an argument that follows a named one needs a name too")
		case arg.kind != syntaxNamed:
			args[i] = arg
		case position < 0:
			return nil, errorAt(arg.offset, "%s has no parameter %s%s", call.text, quote(arg.text), nearest.Hint(arg.text, params.names))
		case args[position] != nil:
			return nil, errorAt(arg.offset, "%s is given %s twice", call.text, arg.text)
		default:
			args[position] = arg.args[0]
		}
	}
	if !params.defaultToZero {
		args = args[:len(call.args)]
	}
	for i, arg := range args {
		switch {
		case arg != nil:
		case params.defaultToZero:
			args[i] = &Syntax{kind: syntaxNumber, text: "0", offset: call.offset}
		default:
			return nil, errorAt(call.offset, "%s needs %s; its parameters are %s", call.text, params.names[i], strings.Join(params.names, ", "))
		}
	}
	return args, nil
}

package agg

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/operator"
)

// Diagnostic is something wrong with a definition's key, or with a step's value. Key is empty for the whole.
type Diagnostic struct {
	Key string
	Err error
}

// Library holds the aggregators that one topology can name.
type Library struct {
	declared map[string]declared
	// broken has the errors of aggregators that cannot be used. A topology that does not call one is still valid.
	broken map[string]error
}

// declared is a user's aggregator. Its function is nil if its definition has errors.
type declared struct {
	args     []column.Type
	function *function
}

// NewLibrary returns the built-in aggregators, and those in the registry, which may be nil.
func NewLibrary(operators *operator.Registry) *Library {
	l := &Library{declared: map[string]declared{}, broken: map[string]error{}}
	for name, definition := range operators.Definitions() {
		if definition.NewFilter != nil || definition.NewFunction != nil {
			continue
		}
		if aggregator, err := registered(definition); err != nil {
			l.broken[name] = err
		} else {
			l.declared[name] = aggregator
		}
	}
	return l
}

// IsOwn reports whether the user has defined an aggregator of this name, in the topology or in Go.
func (l *Library) IsOwn(name string) bool {
	_, isDeclared := l.declared[name]
	return isDeclared
}

// Has reports whether there is an aggregator of this name.
func (l *Library) Has(name string) bool {
	_, isBuiltin := builtins[name]
	_, isDeclared := l.declared[name]
	return isBuiltin || tuned[name] != nil || isDeclared || l.broken[name] != nil
}

// isTaken reports whether a topology cannot give this name to an aggregator of its own.
func (l *Library) isTaken(name string) bool {
	_, isDeclared := l.declared[name]
	return isDeclared || l.broken[name] != nil || l.Has(name) && !slices.Contains(replaceable, name)
}

func (l *Library) names() []string {
	return slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(builtins)), maps.Keys(tuned)), maps.Keys(l.declared))
}

// call is one aggregate call in a step. Its function is nil if an error elsewhere has hidden a type.
type call struct {
	*function
	name   string
	args   []*expr.Expr
	filter *expr.Expr
	// isDeclared marks a user's aggregator, which may have the name of a built-in one.
	isDeclared bool
	// distinct says that equal arguments count once, and that this makes a difference.
	distinct bool
}

func (l *Library) resolve(syntax expr.AggregateCall, input column.Schema, use Use) (*call, error) {
	c := &call{name: syntax.Name, distinct: syntax.Distinct && !slices.Contains(extremes, syntax.Name)}
	if err := l.checkForm(syntax); err != nil {
		return nil, fmt.Errorf("%s %w", c.name, err)
	}
	var err error
	if syntax.Filter != nil {
		c.filter, err = expr.CompileAs(syntax.Filter, input, column.Bool.Type())
		if err != nil {
			return nil, fmt.Errorf("in the filter of %s: %w", c.name, err)
		}
	}
	own, isDeclared := l.declared[c.name]
	args := syntax.Args
	if syntax.WithinGroup {
		args = nil // They are constants, and not evaluated for each tuple.
	}
	for i, arg := range args {
		compiled, err := compileArgument(arg, input, own.args, i)
		if err != nil {
			return nil, fmt.Errorf("in argument %d of %s: %w", i+1, c.name, err)
		}
		c.args = append(c.args, compiled)
	}
	order, err := c.addOrder(syntax, args, input)
	if err != nil {
		return nil, err
	}
	if isDeclared {
		c.function, c.isDeclared = own.function, true
	} else {
		c.function, err = c.resolveBuiltin(syntax, input, order, use)
	}
	if err == nil && c.function != nil {
		c.function, err = c.fitFor(use, c.argTypes())
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.name, err)
	}
	return c, nil
}

func (c *call) argTypes() []column.Type {
	all := make([]column.Type, len(c.args))
	for i, arg := range c.args {
		all[i] = arg.Type()
	}
	return all
}

// resolveBuiltin returns nil and no error if an error elsewhere has hidden a type that it needs.
func (c *call) resolveBuiltin(syntax expr.AggregateCall, input column.Schema, order []sortTerm, use Use) (*function, error) {
	args, plain := c.argTypes(), builtins[c.name].resolve
	switch {
	case c.name == "count" && c.distinct && use.SetsBeside:
		return keptBeside(countDistinct()), nil
	case c.name == "count" && c.distinct:
		return countDistinct(), nil
	case c.name != "count" && slices.ContainsFunc(args, isUnknown):
		return nil, nil
	case tuned[c.name] != nil:
		return c.tune()
	case syntax.WithinGroup:
		return c.resolvePercentile(syntax, input, order)
	case listings[c.name] != nil && (plain == nil || c.distinct || order != nil):
		return listings[c.name](sorting{kept: args, order: order, distinct: c.distinct})
	}
	f, err := plain(args)
	if err == nil && c.distinct {
		f = ofDistinctNumbers(f, args[0])
	}
	return f, err
}

func (c *call) tune() (*function, error) {
	value, err := setting(c.args[1])
	if err != nil {
		return nil, err
	}
	c.args = c.args[:1]
	return tuned[c.name](c.args[0].Type(), value)
}

// fitFor returns f in a form whose accumulators can be stored and merged as the step needs.
func (f *function) fitFor(use Use, args []column.Type) (*function, error) {
	switch {
	case use.Merged && f.byPlace != nil:
		return f.byPlace, nil
	case use.Merged && f.followsOrder, use.Stored && f.stored == nil:
		return recording(f, args)
	default:
		return f, nil
	}
}

func isUnknown(t column.Type) bool { return t.Kind == column.Unknown }

func compileArgument(arg *expr.Syntax, input column.Schema, declared []column.Type, i int) (*expr.Expr, error) {
	if i < len(declared) {
		return expr.CompileAs(arg, input, declared[i])
	}
	return expr.Compile(arg, input)
}

func (l *Library) checkForm(syntax expr.AggregateCall) error {
	own, isDeclared := l.declared[syntax.Name]
	arity := builtins[syntax.Name].arity
	if isDeclared {
		arity = len(own.args)
	} else if tuned[syntax.Name] != nil {
		arity = 2
	}
	if err := cmp.Or(l.broken[syntax.Name], checkClauses(syntax, isDeclared)); err != nil {
		return err
	}
	switch {
	case isDeclared && own.function == nil, syntax.Star && syntax.Name == "count":
		return nil
	case len(syntax.Args) != arity:
		return fmt.Errorf("takes %d argument(s), not %d", arity, len(syntax.Args))
	default:
		return nil
	}
}

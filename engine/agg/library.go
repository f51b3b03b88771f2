package agg

import (
	"errors"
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

func (l *Library) has(name string) bool {
	_, isBuiltin := builtins[name]
	_, isDeclared := l.declared[name]
	return isBuiltin || tuned[name] != nil || isDeclared || l.broken[name] != nil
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
}

func (l *Library) resolve(syntax expr.AggregateCall, input column.Schema, use Use) (*call, error) {
	c := &call{name: syntax.Name}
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
	argTypes := make([]column.Type, len(syntax.Args))
	for i, arg := range syntax.Args {
		compiled, err := compileArgument(arg, input, own.args, i)
		if err != nil {
			return nil, fmt.Errorf("in argument %d of %s: %w", i+1, c.name, err)
		}
		c.args, argTypes[i] = append(c.args, compiled), compiled.Type()
	}
	switch {
	case isDeclared:
		c.function, c.isDeclared = own.function, true
	case syntax.Distinct:
		c.function = countDistinct()
		if use.SetsBeside {
			c.function = keptBeside(c.function)
		}
	case c.name != "count" && slices.ContainsFunc(argTypes, isUnknown):
	case tuned[c.name] != nil:
		err = c.tune()
	default:
		c.function, err = builtins[c.name].resolve(argTypes)
	}
	if err == nil && c.function != nil {
		c.function, err = c.fitFor(use, argTypes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.name, err)
	}
	return c, nil
}

func (c *call) tune() error {
	value, err := setting(c.args[1])
	if err == nil {
		c.args = c.args[:1]
		c.function, err = tuned[c.name](c.args[0].Type(), value)
	}
	return err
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
	switch {
	case l.broken[syntax.Name] != nil:
		return l.broken[syntax.Name]
	case syntax.Distinct && (syntax.Name != "count" || syntax.Star):
		return errors.New("does not take distinct; count(distinct x) does")
	case syntax.Order != nil:
		return errors.New("does not take order by")
	case isDeclared && own.function == nil, syntax.Star && syntax.Name == "count":
		return nil
	case len(syntax.Args) != arity:
		return fmt.Errorf("takes %d argument(s), not %d", arity, len(syntax.Args))
	default:
		return nil
	}
}

package agg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// Definition is an aggregator written in a topology. An absent expression is nil.
type Definition struct {
	Args                                  column.Schema
	Type                                  column.Type
	Zero, Init, Combine, Reduce, Complete *expr.Syntax
}

// Define adds an aggregator. One with errors is still known by name, so that its uses cause no more.
func (l *Library) Define(name string, d Definition) []Diagnostic {
	if l.isTaken(name) {
		return []Diagnostic{{Err: fmt.Errorf("the name %q belongs to a built-in or registered aggregator", name)}}
	}
	l.declared[name] = declared{}
	if diagnostics := d.shapeDiagnostics(); len(diagnostics) > 0 {
		return diagnostics
	}
	c := definitionCompiler{accumulator: d.Type}
	f := c.function(d)
	if len(c.diagnostics) == 0 && d.Type.Kind != column.Unknown {
		l.declared[name] = declared{types(d.Args), f}
	}
	return c.diagnostics
}

func (d Definition) shapeDiagnostics() []Diagnostic {
	var diagnostics []Diagnostic
	require := func(holds bool, key, message string) {
		if !holds {
			diagnostics = append(diagnostics, Diagnostic{key, errors.New(message)})
		}
	}
	require(d.Init != nil, "", "an aggregator needs init")
	require((d.Combine == nil) != (d.Reduce == nil), "", "an aggregator has either combine (a combiner) or reduce (a reducer)")
	if d.Combine != nil && d.Reduce == nil {
		require(d.Zero != nil, "", "a combiner needs zero, its result for no tuples")
		require(d.Complete == nil, "complete", "complete goes with reduce, not with combine")
	}
	if d.Reduce != nil && d.Combine == nil {
		require(d.Zero == nil, "zero", "zero goes with combine; a reducer starts at init")
		require(!slices.Contains(d.Args.Names(), "acc"), "args", `"acc" names a reducer's accumulator, so no argument can have that name`)
	}
	return diagnostics
}

type definitionCompiler struct {
	accumulator column.Type
	diagnostics []Diagnostic
}

func (c *definitionCompiler) function(d Definition) *function {
	if d.Combine != nil {
		pair := column.Schema{{Name: "a", Type: d.Type}, {Name: "b", Type: d.Type}}
		zero, lift, step := c.start("zero", d.Zero), c.compile("init", d.Init, d.Args), c.compile("combine", d.Combine, pair)
		return customFunction(d.Type, true, func(ctx *expr.Context) formulas {
			return formulas{zero: evaluate(zero, ctx), lift: evaluate(lift, ctx), step: evaluate(step, ctx)}
		})
	}
	acc := column.Schema{{Name: "acc", Type: d.Type}}
	zero, step := c.start("init", d.Init), c.compile("reduce", d.Reduce, slices.Concat(acc, d.Args))
	complete := c.completion(d.Complete, acc)
	f := customFunction(d.Type, false, func(ctx *expr.Context) formulas {
		return formulas{zero: evaluate(zero, ctx), step: evaluate(step, ctx), complete: evaluate(complete, ctx)}
	})
	if complete != nil {
		f.emits = column.Schema{{Type: complete.Type().Element()}}
	}
	return f
}

func (c *definitionCompiler) compile(key string, syntax *expr.Syntax, scope column.Schema) *expr.Expr {
	compiled, err := expr.CompileAs(syntax, scope, c.accumulator)
	if err != nil {
		c.diagnostics = append(c.diagnostics, Diagnostic{key, err})
		return nil
	}
	return compiled
}

// start compiles the value for no tuples, and tries it: if it fails, every group would.
func (c *definitionCompiler) start(key string, syntax *expr.Syntax) *expr.Expr {
	compiled := c.compile(key, syntax, nil)
	if compiled == nil || compiled.Type().Kind == column.Unknown {
		return nil
	}
	trial := evaluate(compiled, &expr.Context{BatchID: 1, PartitionCount: 1})
	if _, _, failures := trial(column.Rows{Len: 1, Sel: column.All(1)}); len(failures) > 0 {
		c.diagnostics = append(c.diagnostics, Diagnostic{key, failures[0].Err})
	}
	return compiled
}

func (c *definitionCompiler) completion(syntax *expr.Syntax, scope column.Schema) *expr.Expr {
	if syntax == nil {
		return nil
	}
	compiled, err := expr.Compile(syntax, scope)
	if err == nil && !compiled.Type().IsArray && compiled.Type().Kind != column.Unknown {
		err = fmt.Errorf("complete must give an array, not %s", compiled.Type())
	}
	if err != nil {
		c.diagnostics = append(c.diagnostics, Diagnostic{"complete", err})
		return nil
	}
	return compiled
}

func evaluate(e *expr.Expr, ctx *expr.Context) formula {
	if e == nil {
		return nil
	}
	evaluator := e.NewEvaluator()
	return func(rows column.Rows) (*column.Vector, column.Selection, []expr.Failure) {
		return evaluator.Eval(ctx, rows)
	}
}

func types(schema column.Schema) []column.Type {
	all := make([]column.Type, len(schema))
	for i, field := range schema {
		all[i] = field.Type
	}
	return all
}

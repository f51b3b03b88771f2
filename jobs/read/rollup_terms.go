package read

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// computeRows is how many rows a roll-up's expressions are evaluated on between two looks at its time and its memory.
const computeRows = 256

// rollupTerms are what tells the groups of a roll-up apart: fields of a state's key, and expressions over them.
type rollupTerms struct {
	state *plan.State
	// fields has each term as the answer shows it, and kept its position among the state's columns followed by computed.
	fields column.Schema
	kept   []int
	// computed has the field that each of the evaluators gives.
	computed   column.Schema
	evaluators []*expr.Evaluator
	rowsAtOnce int
}

// parseRollup reads a list of terms, each FIELD or EXPR as NAME. An expression may nest up to maxDepth.
func parseRollup(text string, state *plan.State, maxDepth int) (*rollupTerms, error) {
	t := &rollupTerms{state: state, rowsAtOnce: computeRows}
	for more := text != ""; more; {
		// A field's name needs no quotes, whatever characters it has.
		term, rest, found := strings.Cut(text, ",")
		position := t.key().Find(term)
		if position < 0 {
			position = t.key().Find(strings.TrimSpace(term))
		}
		var err error
		if position >= 0 {
			err = t.add(t.key()[position], position)
		} else {
			term, rest, found = expr.CutList(text)
			err = t.addExpression(strings.TrimSpace(term), maxDepth)
		}
		if err != nil {
			return nil, joberr.Errorf(joberr.ErrBadParameter, "rollup: %s", err.Error())
		}
		text, more = rest, found
	}
	return t, nil
}

func (t *rollupTerms) key() column.Schema { return t.state.Columns[:t.state.KeyCount] }

func (t *rollupTerms) notInKey(name string) error {
	return fmt.Errorf("the state's key has no field %q%s", name, nearest.Hint(name, t.key().Names()))
}

func (t *rollupTerms) addExpression(term string, maxDepth int) error {
	if term == "" {
		return errors.New("a term is empty; write a field of the key, or EXPR as NAME")
	}
	syntax, name, err := expr.ParseNamed(term, maxDepth)
	if err != nil {
		return fmt.Errorf("%s: %w", term, err)
	}
	if other := syntax.Find(func(s *expr.Syntax) bool { return s.Kind() == expr.SyntaxField && t.key().Find(s.Text()) < 0 }); other != nil {
		return t.notInKey(other.Text())
	}
	e, err := expr.Compile(syntax, t.key())
	if err != nil {
		return fmt.Errorf("%s: %w", term, err)
	}
	if warnings := e.Warnings(); len(warnings) > 0 {
		return fmt.Errorf("%s: %s", term, warnings[0])
	}
	if name == "" && syntax.Kind() != expr.SyntaxField {
		return fmt.Errorf("an expression needs a name: write %s as NAME", term)
	}
	if name == "" {
		name = syntax.Text()
	}
	var diagnostics topology.Diagnostics
	if topology.CheckFieldName(topology.Name{Text: name}, &diagnostics); len(diagnostics) > 0 {
		return errors.New(diagnostics[0].Message)
	}
	field := column.Field{Name: name, Type: e.Type()}
	if position, isField := e.AsColumn(); isField {
		return t.add(field, position)
	}
	if e.CanGrow() {
		t.rowsAtOnce = expr.GrowingRows
	}
	t.computed, t.evaluators = append(t.computed, field), append(t.evaluators, e.NewEvaluator())
	return t.add(field, len(t.state.Columns)+len(t.computed)-1)
}

func (t *rollupTerms) add(field column.Field, position int) error {
	const mostComputed = 16
	switch {
	case t.fields.Find(field.Name) >= 0:
		return fmt.Errorf("field %q is named twice", field.Name)
	case t.state.Fields()[t.state.KeyCount:].Find(field.Name) >= 0:
		return fmt.Errorf("%q is one of the state's values; choose another name", field.Name)
	case len(t.computed) > mostComputed:
		return fmt.Errorf("there are more than %d expressions", mostComputed)
	case len(t.fields) == column.MaxStateColumns:
		return fmt.Errorf("there are more than %d terms", column.MaxStateColumns)
	}
	t.fields, t.kept = append(t.fields, field), append(t.kept, position)
	return nil
}

// compute yields the selected rows, some at a time, with the computed fields after their own. They are valid during the
// call. It reports whether yield wants more.
func (t *rollupTerms) compute(ctx context.Context, rows column.Rows, at store.Position, yield func(column.Rows) bool) (more bool, err error) {
	if len(t.evaluators) == 0 {
		return yield(rows), nil
	}
	table, asOf := column.Table{Cols: rows.Cols, Len: rows.Len}, &expr.Context{BatchID: at.BatchID, Now: at.AcceptedAt.UnixMicro(), PartitionCount: 1}
	for chosen := range slices.Chunk(rows.Sel, t.rowsAtOnce) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		first := chosen[0]
		part := table.Slice(int(first), int(chosen[len(chosen)-1])+1).Rows()
		part.Sel = make(column.Selection, len(chosen))
		for i, row := range chosen {
			part.Sel[i] = row - first
		}
		for i, evaluator := range t.evaluators {
			values, _, failures := evaluator.Eval(asOf, part)
			if len(failures) > 0 {
				return false, joberr.Errorf(joberr.ErrInvalid, "rollup: %s fails on a row: %s", t.computed[i].Name, failures[0].Err.Error())
			}
			part.Cols = append(part.Cols, values)
		}
		if !yield(part) {
			return false, nil
		}
	}
	return true, nil
}

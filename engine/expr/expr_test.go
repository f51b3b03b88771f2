package expr

import (
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// testDepth is the limit on nesting that the tests parse with.
const testDepth = 200

var testContext = &Context{BatchID: 7, Now: 86_400_000_000, PartitionIndex: 2, PartitionCount: 4}

func compileText(text string, scope column.Schema) (*Expr, error) {
	s, err := Parse(text, testDepth)
	if err != nil {
		return nil, err
	}
	return Compile(s, scope)
}

func mustCompile(t testing.TB, text string, scope column.Schema) *Expr {
	t.Helper()
	e, err := compileText(text, scope)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func evaluate(t testing.TB, e *Expr, rows column.Rows) []outcome {
	return outcomes(t, e.NewEvaluator(), rows)
}

// outcomes returns the outcome of each selected row, at its position.
func outcomes(t testing.TB, evaluator *Evaluator, rows column.Rows) []outcome {
	all := make([]outcome, rows.Len)
	result, ok, failures := evaluator.Eval(testContext, rows)
	isInOrder := slices.IsSortedFunc(failures, func(a, b Failure) int { return int(a.Row - b.Row) })
	if result.Len() != rows.Len || len(ok)+len(failures) != len(rows.Sel) || !isInOrder {
		t.Fatalf("rows %v of %d give rows %v of %d, and %v", rows.Sel, rows.Len, ok, result.Len(), failures)
	}
	for _, row := range ok {
		if !result.IsNull(int(row)) {
			all[row].Value = new(string(appendValue(nil, result, int(row))))
		}
	}
	for _, failure := range failures {
		all[failure.Row].Failure = new(failure.Err.Error())
	}
	return all
}

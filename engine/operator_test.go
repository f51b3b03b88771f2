package engine

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
)

type longest struct{}

func (longest) Zero() any                             { return "" }
func (longest) Init(args operator.Tuple) (any, error) { return args[0], nil }
func (longest) Combine(a, b any) (any, error) {
	if len(b.(string)) > len(a.(string)) {
		return b, nil
	}
	return a, nil
}

type initials struct{}

func (initials) Init() any { return ">" }
func (initials) Reduce(acc any, args operator.Tuple) (any, error) {
	return acc.(string) + args[0].(string)[:1], nil
}

// changes emits each word that differs from the one before, and the batch id at the end.
type changes struct{}

type lastWord struct {
	word    string
	batchID int64
}

func (changes) Init(batchID int64, _ operator.Emit) (any, error) {
	return &lastWord{batchID: batchID}, nil
}

func (changes) Aggregate(state any, args operator.Tuple, emit operator.Emit) error {
	if last := state.(*lastWord); last.word != args[0] {
		last.word = args[0].(string)
		emit(last.word, len(last.word))
	}
	return nil
}

func (changes) Complete(state any, emit operator.Emit) error {
	emit("batch", state.(*lastWord).batchID)
	return nil
}

func testOperators() *operator.Registry {
	var r operator.Registry
	r.AddCombiner("longest", []string{"text"}, "text", func(operator.Partition) operator.Combiner { return longest{} })
	r.AddReducer("initials", []string{"text"}, "text", func(operator.Partition) operator.Reducer { return initials{} })
	r.AddAggregator("changes", []string{"text"}, []operator.Field{{Name: "word", Type: "text"}, {Name: "n", Type: "int"}},
		func(operator.Partition) operator.Aggregator { return changes{} })
	r.AddFilter("prefixed", func(_ operator.Partition, config operator.Config) (operator.Filter, error) {
		return func(in operator.Tuple) (bool, error) {
			return strings.HasPrefix(in[0].(string), config["with"].(string)), nil
		}, nil
	})
	r.AddFunction("echo", func(operator.Partition, operator.Config) (operator.Function, error) {
		return func(in operator.Tuple, emit operator.Emit) error {
			emit(in...)
			return nil
		}, nil
	})
	r.AddFunction("unruly", func(operator.Partition, operator.Config) (operator.Function, error) {
		return func(in operator.Tuple, emit operator.Emit) error {
			emit("fine", 1.5)
			switch in[0] {
			case "error":
				return errors.New("bad\x00\xff")
			case "nul":
				emit("a\x00", 1.5)
			case "nan":
				emit("a", math.NaN())
			case "type":
				emit(json.Number("1"), 1.5)
			case "width":
				emit("a")
			}
			return nil
		}, nil
	})
	return &r
}

func words(all ...string) string {
	return `{"s": [{"w": "` + strings.Join(all, `"}, {"w": "`) + `"}]}`
}

func TestGoCombinerAndReducerAreStored(t *testing.T) {
	_, rows := mustRun(t, oneStream("{w: text}", `[{parallelism_hint: 2}, {persistent_aggregate: {state: t, values: {l: longest(w), i: initials(w)}}}]`),
		testOperators(), words("ab", "cde", "fgh"), words("x"))
	wantLines(t, "state", rows, `2 {"l":"cde","i":">acfx"}`)
}

func TestGoAggregatorEmitsSeveralFieldsAtAnyTime(t *testing.T) {
	db, _ := mustRun(t, oneStream("{w: text}", `[{aggregate: {c: changes(w), of: count(*)}}, {output: out}]`), testOperators(), words("a", "a", "bc"), `{"s": []}`)
	wantLines(t, "output", db.feeds["out"],
		`1 {"c_word":"a","c_n":1,"of":3}`, `1 {"c_word":"bc","c_n":2,"of":3}`, `1 {"c_word":"batch","c_n":1,"of":3}`, `2 {"c_word":"batch","c_n":2,"of":0}`)
}

func TestGoFilterReadsItsConfig(t *testing.T) {
	db, _ := mustRun(t, oneStream("{w: text}", `[{call: {function: prefixed, input: [w], config: {with: b}}}, {output: out}]`), testOperators(), words("ab", "bc", "bd"))
	wantLines(t, "output", db.feeds["out"], `1 {"w":"bc"}`, `1 {"w":"bd"}`)
}

func TestEveryTypeSurvivesAGoFunction(t *testing.T) {
	const values = `1,"b":1.5,"c":1.50,"d":true,"e":"2026-01-02T03:04:05.000006Z","f":{"x": [1]},"g":["x",null],"h":null}`
	db, _ := mustRun(t, oneStream("{a: int, b: float, c: decimal, d: bool, e: timestamp, f: json, g: text array, h: int or null}", `[
		{call: {function: echo, input: [a, b, c, d, e, f, g, h],
		  output: {A1: int, B1: float, C1: decimal, D1: bool, E1: timestamp, F1: json, G1: text array, H1: int}}},
		{map: {a: A1, b: B1, c: C1, d: D1, e: E1, f: F1, g: G1, h: H1}}, {output: out}]`), testOperators(), `{"s": [{"a":`+values+`]}`)
	wantLines(t, "output", db.feeds["out"], `1 {"a":`+values)
}

func TestGoFunctionsBadValuesAreDeadLetters(t *testing.T) {
	db, _ := mustRun(t, oneStream("{w: text}", `[{call: {function: unruly, input: [w], output: {t: text, f: float}}}, {output: out}]`),
		testOperators(), words("error", "nul", "nan", "good", "type", "width"))
	wantLines(t, "output", db.feeds["out"], `1 {"w":"good","t":"fine","f":1.5}`)
	letters := db.feeds[DeadLetterFeed]
	for i, cause := range []string{"bad\uFFFD\uFFFD", "U+0000", "not finite", "json.Number", "1 values"} {
		if len(letters) != 5 || !strings.Contains(letters[i], cause) {
			t.Fatalf("dead letter %d does not say %q: %q", i, cause, letters)
		}
	}
}

func TestPanicNamesBatchAndStep(t *testing.T) {
	for _, hint := range []string{"1", "3"} {
		p := mustPlan(t, oneStream("{w: text}", `[{repartition: shuffle}, {parallelism_hint: `+hint+`}, {aggregate: {i: initials(w)}}]`), testOperators())
		_, err := runAll(t, p, Options{}, words("a"), words("b", "", "c"))
		failure, ok := errors.AsType[*StepError](err)
		if !ok || failure.BatchID != 2 || failure.Step != "streams.x.steps[2]" || !strings.HasPrefix(failure.Cause, "panic: ") {
			t.Fatalf("got %v", err)
		}
	}
}

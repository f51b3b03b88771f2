package codec

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

const everyKind = "i int?, f float?, d decimal?, s text?, b bool?, t timestamp?, u timestamp? format=unix_ms, " +
	"j json?, a text[]?, x int default=3 path=m.x, y text? path=m.l[1]"

var sampleTuples = []string{
	`{"i":-12,"f":1.25,"d":123456789.50,"s":"plain text","b":true,"t":"2025-06-01T09:15:00Z","u":1735689600000}`,
	`{"s": "é\n", "i": "7", "other": [1, {"i": 2}], "j": {"k": 1e2}, "a": ["p", null, 5], "f": -0.0}`,
	`{"m":{"x":1,"l":[0,"y",2]},"I":null,"a rather long key that is ignored":"v"}`,
	`{"i":1,"i":2,"m":null}`,
	`{"i":1}`,
	`{"s":"x"}`,
	`{}`,
}

// outcome prints all that a body gives.
func outcome(t testing.TB, d *Decoder, body string, options Options) string {
	decoded, err := d.Decode([]byte(body), options)
	if err != nil {
		return err.Error()
	}
	defer decoded.Release()
	for _, col := range decoded.Tables[0].Cols {
		checkStorable(t, col)
	}
	for _, invalid := range decoded.Rejected {
		if _, err := checkText(append([]byte(invalid.Message()), invalid.Raw...)); err != nil {
			t.Fatalf("rejected %+v: %v", invalid, err)
		}
	}
	return fmt.Sprintf("%s | %+v | %q", rowsOf(t, decoded.Tables[0]), decoded.Rejected, decoded.Ignored)
}

// checkStorable wants values that Postgres takes, and that print as JSON.
func checkStorable(t testing.TB, v *column.Vector) {
	for row := range v.Len() {
		printed := AppendValue(nil, v, row)
		if _, err := AppendJSONB(nil, printed); err != nil || !json.Valid(printed) {
			t.Fatalf("value %s: %v", printed, err)
		}
	}
}

// FuzzFastPath compares a new decoder, which has no shapes and so reads a tuple by the general path, with one that
// knows the samples' shapes and then the tuple's own.
func FuzzFastPath(f *testing.F) {
	for _, tuple := range sampleTuples {
		f.Add(tuple)
		f.Add(tuple + "\n{\"i\":\n" + tuple + strings.Repeat(" ", len(lookahead{})))
		f.Add("[" + tuple + "," + tuple + "]")
	}
	fields, options := fieldsOf(f, everyKind), Options{SkipInvalid: true, MaxDepth: 4, MaxTupleBytes: 200}
	f.Fuzz(func(t *testing.T, body string) {
		want := outcome(t, NewDecoder("in", fields), body, options)
		taught := NewDecoder("in", fields)
		mustDecode(t, taught, strings.Join(sampleTuples, "\n"), options)
		for range 2 {
			if got := outcome(t, taught, body, options); got != want {
				t.Fatalf("the fast path gives\n%s\nthe general path\n%s", got, want)
			}
		}
	})
}

func randomTuple(r *rand.Rand) string {
	members := make([]string, r.IntN(4))
	for i := range members {
		value := pick(r, randomNumber(r), randomString(r), randomJSON(r, 2), `"2025-06-01"`, `{"x":5}`, `{"l":[1,2]}`)
		members[i] = `"` + pick(r, "i", "I", "f", "d", "s", "s", "b", "t", "u", "j", "a", "m", "z") + pick(r, `":`, `": `) + value
	}
	return "{" + strings.Join(members, ",") + "}"
}

// TestFastPathAgrees shares one decoder between goroutines, with more shapes than it can remember.
func TestFastPathAgrees(t *testing.T) {
	fields, options := fieldsOf(t, everyKind), Options{SkipInvalid: true}
	shared := NewDecoder("in", fields)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			r := rand.New(rand.NewPCG(seed, 3))
			for range 25 {
				var body strings.Builder
				want := column.NewTable(Schema(fields))
				for range 100 {
					tuple := randomTuple(r)
					body.WriteString(tuple + "\n")
					want.Append(mustDecode(t, NewDecoder("in", fields), tuple, options).Tables[0].Rows())
				}
				got := mustDecode(t, shared, body.String(), options)
				if rowsOf(t, got.Tables[0]) != rowsOf(t, want) || len(got.Rejected) != 100-want.Len {
					t.Errorf("the paths differ on\n%s", &body)
				}
				got.Release()
			}
		})
	}
	group.Wait()
}

// TestFastPathAgreesOnDamage puts troublesome bytes at each position of tuples whose shapes are known.
func TestFastPathAgreesOnDamage(t *testing.T) {
	fields, options := fieldsOf(t, everyKind), Options{SkipInvalid: true}
	for _, tuple := range sampleTuples {
		taught := NewDecoder("in", fields)
		mustDecode(t, taught, tuple, options).Release()
		for at := range len(tuple) {
			for _, c := range []byte("\x00\x1f !\"#-.09:E\\e}\x80\xff") {
				for _, rest := range []string{tuple[at:], tuple[at+1:]} {
					body := tuple[:at] + string([]byte{c}) + rest + strings.Repeat(" ", len(lookahead{}))
					if got, want := outcome(t, taught, body, options), outcome(t, NewDecoder("in", fields), body, options); got != want {
						t.Fatalf("of %q the fast path gives\n%s\nthe general path\n%s", body, got, want)
					}
				}
			}
		}
	}
}

func TestKnownShapesTakeFastPath(t *testing.T) {
	r := NewDecoder("in", fieldsOf(t, everyKind)).newReader(Options{})
	for _, tuple := range sampleTuples[:3] {
		r.open(&Decoded{Tables: make([]*column.Table, 1)}, []byte(tuple), Options{})
		r.start(0)
		r.readJSON()
		other := []byte(strings.ReplaceAll(tuple, "2", "1"))
		if end, ok := r.readKnownShape(other, 0); !ok || end != len(other) {
			t.Errorf("the fast path declines %s", other)
		}
	}
}

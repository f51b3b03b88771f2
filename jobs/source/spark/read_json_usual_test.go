package spark

import (
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

func TestOnlyAFlatObjectWithExactKeysGivesAForm(t *testing.T) {
	fields := []codec.Field{{Field: column.Field{Name: "k"}}, {Field: column.Field{Name: "n"}, Nullable: true}}
	for sample, want := range map[string]bool{
		`{"k":"a","n":1}`:           true,
		`{ "z" : null, "k": "}" } `: true,
		` {"k":"a"}`:                false,
		`{"n":1}`:                   false,
		`{"k":"a","N":1}`:           false,
		`{"k":"a","k":"b"}`:         false,
		`{"k":"a","z":{"n":1}}`:     false,
		`{"k":"a"{"n":1}`:           false,
		`,"k":"a"}`:                 false,
		`{"k":"a",}`:                false,
		`{"k":"a"`:                  false,
		`{"k":"a",",":1}`:           false,
	} {
		if got := formOf(sample, fields) != nil; got != want {
			t.Errorf("%s gives a form: %v, want %v", sample, got, want)
		}
	}
}

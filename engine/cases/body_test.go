package cases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/cases"
)

func TestABodyIsReadAsAPushIs(t *testing.T) {
	const template = `{topology: {sources: {s: {fields: {k: text, n: {type: int, default: 7}}}}, views: {t: "select k, sum(n) as n from s group by 1"}},
  batches: [{push: {s: %s}}]}`
	for body, want := range map[string]string{
		`{csv: "k,n,more\na ,1,\na,,\n"}`: `[{"k":"a","n":7} {"k":"a ","n":1}] no field takes the key "more"`,
		`{tsv: "k\tn\na,b\t2"}`:           `[{"k":"a,b","n":2}]`,
		`{json: '{"k": "a"} {"k": "a"}'}`: `[{"k":"a","n":14}]`,
		`{csv: "k,n\na,1\nb,2,3\n"}`:      "batches[0].push.s: line 3: malformed row",
		`{text: "a"}`:                     "this source has 2 fields",
		`{k: a}`:                          "a map from one of json, csv, tsv and text",
		`{csv: "k", json: "{}"}`:          "a map from one of json, csv, tsv and text",
	} {
		var result *cases.Result
		all, err := cases.Parse(fmt.Appendf(nil, template, body), nil)
		if err == nil {
			result, err = cases.Run(t.Context(), all[0], cases.Options{})
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s", result.States["t"])
			for _, ignored := range result.Ignored {
				got += " " + ignored.Message
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestARowIsAnEnvelopeIfItHasThePathsFirstKey(t *testing.T) {
	all, err := cases.Parse([]byte(`{topology: {sources: {s: {path: data.items, fields: {user_id: int}}}, views: {t: "select sum(user_id) as n from s"}},
  batches: [{push: {s: [{data: {items: [{userId: 1}, {userId: 20}]}}, {user_id: 300}, [4000]]}}]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := cases.Run(t.Context(), all[0], cases.Options{})
	if err != nil || fmt.Sprintf("%s", result.States["t"]) != `[{"n":4321}]` {
		t.Errorf("got %+v, %v", result, err)
	}
}

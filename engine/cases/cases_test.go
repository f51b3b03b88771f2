package cases_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/cases"
)

func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no case files: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all, err := cases.Parse(text, nil)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, c := range all {
			t.Run(filepath.Base(file)+"/"+c.Name, func(t *testing.T) {
				for _, options := range []engine.Options{{}, {Workers: 1, VectorSize: 1}, {Workers: 3, VectorSize: 2}} {
					if said := verdict(t, c, cases.Options{Engine: options}); said != "" {
						t.Errorf("with %+v: %s", options, said)
					}
				}
			})
		}
	}
}

// verdict is a case's error or differences, and empty if it passes.
func verdict(t *testing.T, c *cases.Case, options cases.Options) string {
	result, err := cases.Run(t.Context(), c, options)
	if err != nil {
		return err.Error()
	}
	differences, err := cases.Check(t.Context(), c, result)
	if err != nil {
		t.Fatal(err)
	}
	texts := make([]string, len(differences))
	for i, difference := range differences {
		texts[i] = difference.Text
	}
	return strings.Join(texts, "\n")
}

const echo = `
sources:
  s: {fields: {k: {type: text, path: in.k}, v: json or null}}
streams:
  x: {from: s, steps: [{output: out}, {repartition: shuffle}, {filter: "k::int > 0"}]}
queries:
  q: {fields: {n: int}, steps: [{map: {third: n / 3.0}}]}
`

func open(path string) ([]byte, error) {
	if path != "echo.yaml" {
		return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	return []byte(echo), nil
}

func verdictOf(t *testing.T, text string) string {
	all, err := cases.Parse([]byte(text), open)
	if err != nil {
		return err.Error()
	}
	return verdict(t, all[0], cases.Options{})
}

func TestValuesAreComparedByTheirRules(t *testing.T) {
	for _, test := range []struct {
		got, want string
		same      bool
	}{
		{"9007199254740993", "9007199254740993", true},
		{"9007199254740993", "9007199254740992", false},
		{"123456789012345678901234567890", "123456789012345678901234567891", false},
		{"25.000", "25", true},
		{"1.0000000001", "1", false},
		{"1.0000000001", "1.0", true},
		{"1.00000001", "1.0", false},
		{"[0x10, +1, .5, 010]", "[16, 1, 0.5, 10]", true},
		{"[True, ~, no, 2026-01-01, .inf]", `[true, null, "no", "2026-01-01", ".inf"]`, true},
		{"1", "true", false},
		{"1", `"1"`, false},
		{"1", "[1]", false},
		{"[1, 2]", "[2, 1]", false},
		{"{a: 1, b: [2]}", "{b: [2.0], a: 1}", true},
		{"{a: 1, b: 2}", "{a: 1}", false},
	} {
		said := verdictOf(t, fmt.Sprintf(`{topology: echo.yaml, batches: [{push: {s: [["1", %s]]}, outputs: {out: [["1", %s]]}}]}`, test.got, test.want))
		if (said == "") != test.same || said != "" && !strings.Contains(said, ": want v ") {
			t.Errorf("%s against %s: %q", test.got, test.want, said)
		}
	}
}

func TestAFailureSaysWhatIsWrong(t *testing.T) {
	const push = `batches: [{push: {s: [["1", 1], {in: {k: "2"}}]}, `
	for rest, want := range map[string]string{
		push + `outputs: {out: [["2", null], {k: "1", v: 1}]}}]`: "",
		push + `outputs: {out: [["1", 1], ["1", 1]]}}]`: `push 1, output out: the rows differ
  missing    ["1",1]
  unexpected {"k":"2","v":null}`,
		push + `outputs: {out: [["2", 5], ["3", 1], ["1", 1]]}}]`: `push 1, output out: 2 rows, want 3
  wrong      {"k":"2","v":null}: want v 5
  missing    ["3",1]`,
		push + `outputs: {out: [["1"], ["2"]]}}]`:                         "each row needs these, in order: k, v",
		push + `outputs: {out: [{v: 1, k: "1"}, ["2", null]]}}]`:          `missing    {"v":1,"k":"1"}`,
		push + `outputs: {out: [["2", null], ["1", 1]]}}], ordered: true`: "in another order from row 1 on",
		push + `outputs: {otu: []}}]`:                                     `push 1, output otu: there is none of that name; did you mean "out"?`,
		push + `dead_letters: 1}]`:                                        "push 1: 0 dead letters, want 1",
		`batches: [{push: {s: [[x, 1]]}}]`:                                "push 1: 1 dead letter, want 0\n  got        streams.x.steps[2]: ",
		`states: {counts: []}`:                                            "state counts: there is none",
		`queries: [{name: q, args: {n: 1}, rows: [[0.3333333333]]}]`:      "",
		`queries: [{name: q, args: [1], rows: []}]`:                       "query q [1]: 1 row, want 0",
		`parallelism: {sources.s: 2}`:                                     "sources.s: parallelism 1, want 2",
		`parallelism: {sources.t: 1}`:                                     `did you mean "sources.s"?`,
		`fused: [[sources.s, "streams.x.steps[2]"]]`:                      "are in different stages",
		`fused: [[sources.s], ["streams.x.steps[0]"]]`:                    "share a stage, and should not",
		`refused: []`: "the topology was accepted",

		`batches: [{push: {t: []}}]`:                 `batches[0].push.t: unknown source "t"`,
		`batches: [{push: {s: [[a]]}}]`:              `batches[0].push.s[0]: the row has 1 values for the 2 fields`,
		`batches: [{push: {s: [[null, 1]]}}]`:        `batches[0].push.s[0]: field "k"`,
		`batches: [{push: {s: [a]}}]`:                "a row is a list of values or a map",
		`batches: [{outputs: {}}]`:                   `batches[0]: the key "push" is missing`,
		`batches: [{push: {}, watermark: tomorrow}]`: "not a timestamp",
		`batches: [{push: {}, dead_letters: some}]`:  "a whole number",
		`batches: {}`:          "batches: this must be a list",
		`queries: [{name: p}]`: `unknown query "p"`,
		`ordred: true`:         `unknown key "ordred"; did you mean "ordered"?`,
		`name: a, name: b`:     `the key "name" is repeated`,
		`name: &a [*a]`:        "aliases",
	} {
		if said := verdictOf(t, "{topology: echo.yaml, "+rest+"}"); !strings.Contains(said, want) || want == "" && said != "" {
			t.Errorf("%s\ngot:  %s\nwant: %s", rest, said, want)
		}
	}
}

func TestARefusalIsComparedByItsWords(t *testing.T) {
	const invalid = "topology: {sources: {s: {fields: {n: int}}}, streams: {x: {from: nowhere}}}\n"
	for text, want := range map[string]string{
		invalid:                              "the topology was refused\n  error      1:",
		invalid + "refused: [nowhere, else]": `the refusal does not say "else"`,
		invalid + "refused: [nowhere]\nstates: {a: []}":                        "1:1: a refused topology has no plan",
		invalid + "refused: [nowhere]\nbatches: [{push: {}, dead_letters: 1}]": "1:1: a refused topology has no plan",
		"name: a\nsources: {}": "1:1: this is a topology, not a case",
		"topology: other.yaml": "1:11: topology: other.yaml: file does not exist",
	} {
		if said := verdictOf(t, text); !strings.HasPrefix(said, want) {
			t.Errorf("%s\ngot:  %s\nwant: %s", text, said, want)
		}
	}
}

func TestJSONKeepsItsStrings(t *testing.T) {
	all, err := cases.Parse([]byte(`{"topology": {}, "name": "\ud83d\ude00 \\ud83d\\ude00 \/ `+"\u0085\u2028\u007f"+`"}`), nil)
	if want := `😀 \ud83d\ude00 / ` + "\u0085\u2028\u007f"; err != nil || all[0].Name != want {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestAFileSavedOnWindowsIsRead(t *testing.T) {
	const text = "topology: echo.yaml\r\nbatches:\r\n  - {push: {s: [['1', é]]}, outputs: {out: [['1', é]]}}\r\n"
	wide := []byte{0xFF, 0xFE}
	for _, c := range text {
		wide = binary.LittleEndian.AppendUint16(wide, uint16(c))
	}
	for _, file := range []string{"\ufeff" + text, string(wide), "\ufeff" + `{"topology": "echo.yaml", "name": "\ud83d\ude00"}`} {
		if said := verdictOf(t, file); said != "" {
			t.Errorf("%q: %s", file, said)
		}
	}
}

// FuzzCase wants any topology that is accepted to run, and to give the same whatever the vectors and workers.
func FuzzCase(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.yaml")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			f.Add(document)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, err := cases.Parse([]byte(text), nil)
		if err != nil || len(all) == 0 {
			return
		}
		run := func(options engine.Options) (*cases.Result, error) {
			options.MaxFanOut = 10_000
			return cases.Run(t.Context(), all[0], cases.Options{Engine: options, MaxBytes: 1 << 20, Now: time.Unix(2e9, 0)})
		}
		want, wantErr := run(engine.Options{})
		got, err := run(engine.Options{Workers: 1, VectorSize: 1})
		if err == nil && wantErr == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("in short vectors\n%+v\nin long ones\n%+v", got, want)
		}
		if err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
	})
}

func TestARunStopsAtItsSizeLimit(t *testing.T) {
	const batch = `{topology: {sources: {s: {fields: {t: text}}}, streams: {x: {from: s, steps: [%s]}}}, batches: [{push: {s: [[%s]]}}]}`
	const grow = `{map: {t: "repeat(t, 2000)"}}, `
	for _, test := range []struct {
		steps, value string
		want         error
	}{
		{`{output: out}`, "x", nil},
		{`{filter: "false"}`, strings.Repeat("x", 2000), cases.ErrTooLarge},
		{grow + `{output: out}`, "x", cases.ErrTooLarge},
		{grow + `{persistent_aggregate: {state: all, values: {t: max(t)}}}`, "x", cases.ErrTooLarge},
	} {
		all, err := cases.Parse(fmt.Appendf(nil, batch, test.steps, test.value), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := cases.Run(t.Context(), all[0], cases.Options{MaxBytes: 1000}); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.steps, err, test.want)
		}
	}
}

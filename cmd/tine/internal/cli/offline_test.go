package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/engine/operator"
)

const summing = `name: sums
sources:
  s: {fields: {k: text, n: int or null}}
streams:
  x:
    from: s
    steps:
      - group_by: [k]
      - persistent_aggregate: {state: sums, values: {n: sum(n)}}
`

// runOffline runs a command among these files. It returns all that was printed, and then any error.
func runOffline(t *testing.T, cmd *cobra.Command, files map[string]string, args ...string) (string, error) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("tests", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetArgs(args)
	cmd.SilenceUsage = true
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestTestPassesOnlyWhatItHasChecked(t *testing.T) {
	const pushed = "name: adds\ntopology: ../sums.yaml\nbatches: [push: {s: [[a, 1], [a, 2]]}]\n"
	for name, test := range map[string]struct {
		cases, flag, want string
		passes            bool
	}{
		"right":            {cases: pushed + "states: {sums: [[a, 3]]}", want: "ok    tests/c.yaml:1: adds\n1 passed\n", passes: true},
		"wrong":            {cases: pushed + "states: {sums: [[a, 4]]}", want: "tests/c.yaml:4: state sums: the rows differ\n        wrong      {\"k\":\"a\",\"n\":3}: want n 4\n"},
		"wrong then right": {cases: pushed + "states: {sums: []}\n---\n" + pushed, want: "1 passed, 1 failed"},
		"misspelt key":     {cases: pushed + "state: {sums: []}", want: "    4 | state: {sums: []}\n"},
		"misspelt field":   {cases: "topology: ../sums.yaml\nbatches: [push: {s: [{k: a, m: 1}]}]", want: `c.yaml:2:22: warning: no field takes the key "m"`, passes: true},
		"unchecked rows":   {cases: "topology: ../typo.yaml\nrefused: [kk]\nstates: {sums: []}", want: "cannot expect anything else"},
		"refused":          {cases: "topology: ../typo.yaml\nrefused: [kk]", want: "1 passed", passes: true},
		"faulty topology":  {cases: "topology: ../typo.yaml", want: "typo.yaml:8:20: error: "},
		"no topology":      {cases: "topology: sums.yaml", want: "tests/sums.yaml: no such file"},
		"no case":          {cases: "# To do.", want: "the file has no case"},
		"no match":         {cases: pushed, flag: "--run=subtracts", want: `no case has "subtracts"`},
		"one match":        {cases: pushed + "---\ntopology: ../typo.yaml", flag: "--run=adds", want: "1 passed", passes: true},
		"control codes":    {cases: "name: \"\\e[2J\"\ntopology: ../sums.yaml", want: `\x1b[2J`, passes: true},
		"as JSON":          {cases: pushed + "states: {sums: []}", flag: "--json", want: `{"passed":0,"failed":1,"cases":[{"file":"tests/c.yaml","line":1,"name":"adds","passed":false,"differences":[{"line":4,`},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"tests/c.yaml": test.cases, "sums.yaml": summing, "typo.yaml": strings.Replace(summing, "[k]", "[kk]", 1)}
			said, err := runOffline(t, NewTestCommand(nil), files, strings.Fields("tests/c.yaml "+test.flag)...)
			if (err == nil) != test.passes || !strings.Contains(said, test.want) {
				t.Errorf("got %v:\n%s\nwant:\n%s", err, said, test.want)
			}
		})
	}
}

func TestTestPassesTheEnginesCases(t *testing.T) {
	folder, err := filepath.Abs("../../../../engine/cases/testdata")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(folder + "/*.yaml")
	said, err := runOffline(t, NewTestCommand(nil), nil, append(files, "--json")...)
	var report struct{ Passed int }
	if err != nil || json.Unmarshal([]byte(said), &report) != nil || report.Passed < len(files) {
		t.Errorf("got %v: %s", err, said)
	}
}

func TestOfflineCommandsKnowTheBinarysOperators(t *testing.T) {
	var operators operator.Registry
	operators.AddFilter("never", func(operator.Partition, operator.Config) (operator.Filter, error) {
		return func(operator.Tuple) (bool, error) { return false, nil }, nil
	})
	files := map[string]string{
		"t.yaml": strings.Replace(summing, "- group_by", "- call: {function: never, input: [k]}\n      - group_by", 1),
		"c.yaml": "{topology: t.yaml, batches: [push: {s: [[a, 1]]}], states: {sums: []}}",
	}
	for file, newCommand := range map[string]func(*operator.Registry) *cobra.Command{"t.yaml": NewPlanCommand, "c.yaml": NewTestCommand} {
		if said, err := runOffline(t, newCommand(&operators), files, file); err != nil {
			t.Errorf("with the operator: %s", said)
		}
		if said, err := runOffline(t, newCommand(nil), files, file); err == nil || !strings.Contains(said, `"never"`) {
			t.Errorf("without it: %s", said)
		}
	}
}

func TestPlanDrawsOrRefuses(t *testing.T) {
	files := map[string]string{
		"sums.yaml":   summing,
		"typo.yaml":   strings.Replace(summing, "[k]", "[kk]", 1),
		"warned.yaml": summing + "      - filter: 1 / 0 > 0\n",
		"codes.yaml":  strings.ReplaceAll(summing, "{n: sum", `{"\e[2J": sum`),
	}
	for args, want := range map[string]string{
		"sums.yaml":                  "└─▶ stage 1: partition_by k\n",
		"sums.yaml --format mermaid": "flowchart TD\n",
		"sums.yaml --format dot":     `digraph "sums"`,
		"sums.yaml --json":           `"batch_groups":[["s","x"]],"warnings":[]}`,
		"warned.yaml":                "   10 |       - filter: 1 / 0 > 0\n",
		"codes.yaml":                 "(k text) → \ufffd[2J decimal",
		"sums.yaml --format png":     "Error: invalid argument \"png\"",
		"typo.yaml":                  "    8 |       - group_by: [kk]\n      |                    ^\nError: the topology has 1 error",
		"typo.yaml --json":           `"line":8,"column":20}]}` + "\nError: ",
	} {
		said, err := runOffline(t, NewPlanCommand(nil), files, strings.Fields(args)...)
		if (err != nil) != strings.Contains(want, "Error: ") || !strings.Contains(said, want) {
			t.Errorf("%s: got %v:\n%s\nwant:\n%s", args, err, said, want)
		}
	}
}

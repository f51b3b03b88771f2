package cli

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
)

// shares ends with its views, so that a test can add one.
const shares = `name: shares
sources:
  pairs: {key: [a], fields: {a: int, b: int}}
queries:
  all: {steps: [{state_query: {state: quotients, scan: true, values: {q: q}}}]}
views:
  quotients: select a / b as q, a from pairs order by q desc
  divisors: select b from pairs where b > 0
`

func newShellWithShares(t *testing.T) *shell {
	sh := newShell(t)
	sh.write("shares.yaml", shares)
	sh.ok("apply shares.yaml", "created shares")
	return sh
}

func TestAViewIsPrintedAsItsSelectSays(t *testing.T) {
	sh := newShellWithShares(t)
	sh.ok("get shares divisors", "no rows")
	sh.ok("get shares quotients --format csv", "q,a\n")
	sh.run(true, `[{"a": 4, "b": 2}, {"a": 6, "b": 2}]`, "push shares pairs")
	sh.ok("get shares quotients", "q  a\n3  6\n2  4\n")
	sh.ok("get shares divisors", "b\n2\n2\n")
	sh.ok("get shares divisors --json", `{"batch_id":1,"rows":[{"b":2},{"b":2}],"cursor":null}`)
}

func TestEveryWayOfPrintingAViewWarnsOfFailingRows(t *testing.T) {
	sh := newShellWithShares(t)
	sh.run(true, `[{"a": 6, "b": 2}, {"a": 1, "b": 0}]`, "push shares pairs")
	const page = `{"batch_id":1,"failing":1,"rows":[{"q":3,"a":6}],"cursor":null}` + "\n"
	for line, want := range map[string]string{
		"get shares quotients":                  "q  a\n3  6\n",
		"get shares quotients --format csv":     "q,a\n3,6\n",
		"get shares quotients --json":           page,
		"get shares quotients --json --limit 5": page,
		"get shares quotients a=1":              "",
		"query shares all":                      "q\n3\n",
	} {
		if got := sh.ok(line, "warning: this is incomplete, since an expression fails on 1 row", "tine dead-letters shares"); got != want {
			t.Errorf("tine %s: the standard output is %q, want %q", line, got, want)
		}
	}

	sh.run(true, `{"a": 1, "b": 1}`, "push shares pairs")
	var notes strings.Builder
	if err := execute(t.Context(), "get shares quotients", nil, &strings.Builder{}, &notes); err != nil || notes.Len() > 0 {
		t.Errorf("after the correction, got %q and the error %v", &notes, err)
	}
}

func TestApplyWaitsUntilANewViewIsFilled(t *testing.T) {
	sh := newShellWithShares(t)
	sh.run(true, `[{"a": 4, "b": 2}, {"a": 6, "b": 2}]`, "push shares pairs")
	sh.write("more.yaml", shares+"  total: select sum(a) from pairs\n")
	sh.ok("apply more.yaml --dry-run", "would update shares", "filled   views.total")
	sh.ok("apply more.yaml", "updated shares: version 2 is running", "kept     views.divisors", "filled   views.total")
	sh.ok("get shares total", "sum\n 10\n")

	sh.fails("apply shares.yaml", "views.total", "--discard to do without that")
	sh.ok("apply shares.yaml --discard", "dropped  views.total")
}

func TestPlanAndTestTakeViews(t *testing.T) {
	files := map[string]string{"shares.yaml": shares, "tests/c.yaml": `topology: ../shares.yaml
batches: [push: {pairs: [[4, 2], [6, 2], [9, 3]]}, delete: {pairs: [[9]]}]
states: {quotients: [[3, 6], [2, 4]], divisors: [[2], [2]]}
`}
	if out, err := runOffline(t, NewTestCommand(&operator.Registry{}), files, "tests/c.yaml"); err != nil || !strings.Contains(out, "1 passed") {
		t.Errorf("tine test: %v\n%s", err, out)
	}
	if out, err := runOffline(t, NewPlanCommand(&operator.Registry{}), files, "shares.yaml"); err != nil || !strings.Contains(out, "every row, by a") {
		t.Errorf("tine plan: %v\n%s", err, out)
	}
}

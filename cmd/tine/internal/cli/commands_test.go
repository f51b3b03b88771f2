package cli

import (
	"bufio"
	"context"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestApplySaysWhatItKeepsAndDrops(t *testing.T) {
	sh := newShell(t)
	sh.run(true, `{"k": "a", "n": 4}`, "push t s")
	sh.ok("apply t.yaml", "t is unchanged")
	sh.fails("rm t --url=", "--url is empty")
	sh.fails("apply t.yaml --create-only", "rules out")
	sh.write("t.yaml", strings.ReplaceAll(strings.Replace(tally, "[k]", "[kk]", 1), "\n", "\r\n"))
	sh.fails("apply t.yaml", "t.yaml:9:20: error: unknown field", "    9 |       - group_by: [kk]\n      |                    ^\n")
	sh.fails("apply t.yaml --json", `"line":9`)
	sh.run(false, "a: [", "apply -", "not valid YAML", "nothing was applied")

	sh.write("t.yaml", strings.Replace(tally, "last: last(n)", "sum: sum(n)", 1))
	sh.fails("apply t.yaml --dry-run", "would update", "kept     states.totals.count", "added    states.totals.sum", "dropped  states.totals.last")
	sh.fails("apply t.yaml", "--discard", "--rebuild")
	sh.ok("apply t.yaml --rebuild", "rebuilt t: version 2 is running")
	sh.ok("get t totals --format csv", "k,count,sum\na,1,4\n")
	sh.ok("apply t.yaml --rebuild=totals", "rebuilt t: version 3 is running", "rebuilt  states.totals: its rows")
	sh.fails("apply t.yaml --rebuild=totals,total", `no state "total"`)
	sh.fails("apply t.yaml --rebuild totals", "--rebuild=STATE")
	sh.ok("apply t.yaml --rebuild=false", "t is unchanged")
	sh.run(true, strings.TrimPrefix(tally, "name: t"), "apply - --name u --json", `"action":"create"`)
}

func TestJobsAreListedPausedAndRemoved(t *testing.T) {
	sh := newShell(t)
	sh.ok("pause t", "t is paused")
	sh.run(true, `{"k": "a", "n": 1}`, "push t s", "accepted through batch 1", "tine resume t")
	sh.ok("ls", "name  version  status  tuples  lag  batch\nt           1  paused       1    1      0\n")
	sh.ok("status t", "1 accepted, 0 committed, lag 1", "states    totals", "outputs   seen")
	sh.ok("resume t --json", `"status":"running"`)
	sh.ok("query t one k=a --after 1", "k  count\na      1\n")
	sh.fails("skip t 2", "failed")
	sh.ok("rm t", "removed t")
	sh.ok("ls --json", `{"topologies":[]}`)
}

func TestRowsKeepTheirDigitsAndCannotDriveTheTerminal(t *testing.T) {
	sh := newShell(t)
	sh.ok("get t totals", "no rows")
	sh.run(true, `[{"k": "\u001b[2J\n", "n": 9007199254740993}, {"k": "日本", "n": 1}]`, "push t s")
	sh.ok("get t totals --order-by -last", "k          count              last\n\\x1b[2J\\n      1  9007199254740993\n日本           1                 1\n")
	sh.ok("get t totals k=日本 --json", `{"batch_id":1,"rows":[{"k":"日本","count":1,"last":1}],"cursor":null}`)
	sh.ok("get t totals --limit 1 --json", `"cursor":"`)
	sh.ok("get t totals --rollup= --format ndjson", `{"count":2,"last":null}`)
}

func TestErrorsNameTheNextStep(t *testing.T) {
	sh := newShell(t)
	gone := httptest.NewServer(nil)
	gone.Close()
	sh.fails("push t s --url "+gone.URL, "no answer from", "tine serve")
	sh.fails("ls --token wrong", "the token is wrong", "TINE_TOKEN")
	sh.fails("status tt", `did you mean "t"`)
	sh.fails("push t ss", `did you mean "s"`)
	sh.fails("tail t sen", `did you mean "seen"`)
	sh.fails("get t totals k", "--where")
	sh.fails("get t totals --order_by k", `did you mean "--order-by"?`)
	sh.fails("get t totals --limit few", `invalid argument "few"`)
	sh.run(false, "k,n\na,1", "push t s", "--format csv")
}

func TestAMissingArgumentListsWhatItCouldBe(t *testing.T) {
	sh := newShell(t)
	sh.fails("get t", "usage: tine get TOPOLOGY STATE", "t has these states: totals")
	sh.fails("push t", "t has these sources: s")
	sh.fails("tail", "the server has these topologies: t")
	sh.fails("get t --token wrong", "usage: tine get TOPOLOGY STATE")
	get := newGetCommand()
	get.SetContext(t.Context())
	if err := get.ValidateArgs([]string{"t", ""}); err == nil || !strings.HasPrefix(err.Error(), "argument 2 is empty") {
		t.Errorf("got %v for an empty name", err)
	}
	sh.ok("rm t")
	sh.fails("status", "the server has no topologies")
}

func TestCommonFlagsMayComeFirst(t *testing.T) {
	sh := newShell(t)
	server := os.Getenv("TINE_URL")
	t.Setenv("TINE_URL", server+"/elsewhere")
	t.Setenv("TINE_TOKEN", "")
	sh.ok("--url "+server+" --token="+adminToken+" --json status t", `"status":"running"`)
}

func TestNamesAreCompleted(t *testing.T) {
	sh := newShell(t)
	for line, want := range map[string]string{"rm t": "t", "push t s": "s", "get t t": "totals", "tail t s": "seen", "query t o": "one"} {
		sh.ok("__complete "+line, want+"\n:4")
	}
}

func TestTailPrintsWhatIsRetainedAndFollows(t *testing.T) {
	sh := newShell(t)
	sh.run(true, `{"k": "a", "n": 1}`, "push t s")
	ctx, interrupt := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error)
	go func() { ended <- execute(ctx, "tail t seen --json", nil, out, io.Discard) }()
	lines := bufio.NewScanner(printed)
	for _, want := range []string{`{"batch_id":1,"tuple":{"k":"a","n":1}}`, `{"batch_id":2,"tuple":{"k":"b","n":2}}`} {
		if lines.Scan(); lines.Text() != want {
			t.Fatalf("got %s, want %s", lines.Text(), want)
		}
		if strings.Contains(want, `"a"`) {
			sh.run(true, `{"k": "b", "n": 2}`, "push t s")
		}
	}
	interrupt()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	sh.ok("tail t seen --from-batch 2 --limit 1", "k  n\nb  2\n")
}

package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

const pushFile, pushPipe = "push t s in.csv --piece-kib 1", "push t s --format csv --piece-kib 1"

// rows is a CSV whose rows count up from 1, two lines each, below a title and a header.
func rows(count int) string {
	var text strings.Builder
	text.WriteString("Report\r\nk;n\r\n")
	for n := range count {
		fmt.Fprintf(&text, "\"a\nb\";%d\r\n", n+1)
	}
	return text.String()
}

func (sh *shell) wantTotals(count, last int) {
	sh.Helper()
	sh.ok("get t totals --json --token "+adminToken, fmt.Sprintf(`"count":%d,"last":%d}]`, count, last))
}

// interrupted runs a command, whose third push is stored but never answered.
func (sh *shell) interrupted(input, line string) {
	ctx, interrupt := context.WithCancel(sh.Context())
	defer interrupt()
	var pushes atomic.Int64
	sh.proxy.Store(new(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if pushes.Add(1) < 3 {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		interrupt()
		<-r.Context().Done()
	}))
	defer sh.proxy.Store(nil)
	if err := execute(ctx, line, strings.NewReader(input), io.Discard, io.Discard); err == nil || err.Error() != "interrupted" {
		sh.Fatalf("tine %s: got %v, want an interruption", line, err)
	}
}

func TestAFileIsStoredOnceUnlessAskedAgain(t *testing.T) {
	sh := newShell(t)
	sh.write("in.csv", rows(1000))
	sh.interrupted("", pushFile)
	sh.ok(pushFile, "skipped")
	sh.wantTotals(1000, 1000)
	sh.ok("push t s in.csv --on-error skip", "pushed 0 tuples", "skipped 1000 tuples that", "--again")
	sh.interrupted("", pushFile+" --again")
	sh.ok(pushFile + " --again")
	sh.wantTotals(2000, 1000)
	sh.ok(pushFile+" --again", "pushed 1000 tuples")
	sh.ok("rm t")
	sh.ok("apply t.yaml")
	sh.ok(pushFile, "pushed 1000 tuples")
}

func TestEqualPiecesAllCountThoughAnswersAreLost(t *testing.T) {
	sh := newShell(t)
	var pushes atomic.Int64
	sh.proxy.Store(new(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if pushes.Add(1)%4 == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	sh.write("in.csv", "k,n"+strings.Repeat("\na,1", 2048))
	sh.ok(pushFile+" --json", `"accepted":2048,"rejected":0,"skipped":0`)
	sh.wantTotals(2048, 1)
}

func (sh *shell) writeIn(folder, name, text string) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		sh.Fatal(err)
	}
	sh.write(folder+"/"+name, text)
}

func TestAFileIsKnownByItsNameAndContent(t *testing.T) {
	sh := newShell(t)
	sh.write("in.csv", rows(100))
	sh.ok("push t s in.csv", "pushed 100 tuples")
	sh.writeIn("copy", "in.csv", rows(100))
	sh.ok("push t s copy/in.csv", "pushed 0 tuples", "skipped 100 tuples", "--again")
	sh.writeIn("saved", "in.csv", "\ufeff"+strings.ReplaceAll(rows(150), "\r", ""))
	sh.ok("push t s saved/in.csv", "pushed 50 tuples", "skipped 100 tuples")
	sh.ok("push t s in.csv", "pushed 0 tuples", "skipped 100 tuples")
	sh.ok("load t s "+filepath.Join(sh.folder(), "saved"), "0 tuples", "skipped 1 file", "the source has it as in.csv")
	sh.wantTotals(150, 150)

	sh.write("other.csv", rows(150))
	sh.ok("push t s other.csv", "pushed 150 tuples", "the same content as in.csv")
	sh.writeIn("day=2026-01-02", "in.csv", rows(150))
	sh.ok("push t s day=2026-01-02/in.csv", "pushed 150 tuples", "the same content as")
	sh.wantTotals(450, 150)
}

func (sh *shell) folder() string {
	folder, err := os.Getwd()
	if err != nil {
		sh.Fatal(err)
	}
	return folder
}

func TestAChangeInWhatIsStoredStopsAPush(t *testing.T) {
	sh := newShell(t)
	const stored = "k,n\na,1\na,2\na,3\na,4\na,5\na,6"
	sh.write("in.csv", stored)
	sh.ok("push t s in.csv")
	for _, changed := range []string{
		stored + "0\n", // The last line was not whole.
		strings.Replace(stored, "a,1", "a,9", 1),
		strings.Replace(stored, "a,3\n", "", 1),
		strings.Replace(stored, "k,n", "k,n\nb,0", 1),
		"Exported later\n" + stored,
		strings.TrimSuffix(stored, "a,6"),
	} {
		sh.write("in.csv", changed)
		sh.fails("push t s in.csv", "it has changed in line", "--again")
	}
	sh.wantTotals(6, 6)
}

func TestATupleMayBeLongerThanAPiece(t *testing.T) {
	sh := newShell(t)
	sh.write("in.json", `[{"k": "a", "n": 1, "x": "`+strings.Repeat("x", 5000)+`"}, {"k": "a", "n": 2, "x": "`+strings.Repeat("x", 9000)+`"}]`)
	sh.ok("push t s in.json --piece-kib 1", "pushed 2 tuples")
	sh.wantTotals(2, 2)
}

func TestEqualPipesAtOneTimeAllCount(t *testing.T) {
	sh := newShell(t)
	var pipes sync.WaitGroup
	for range 8 {
		pipes.Go(func() {
			if err := execute(t.Context(), "push t s", strings.NewReader(`{"k": "a", "n": 1}`), io.Discard, io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	pipes.Wait()
	sh.wantTotals(8, 1)
}

func TestAFileMayBeFixedGrowOrBeReplaced(t *testing.T) {
	sh := newShell(t)
	sh.write("in.csv", strings.Replace(rows(1000), ";700\r", ";x\r", 1))
	sh.fails(pushFile, `in.csv: line 1401, field "n"`, "are stored; fix")
	sh.write("in.csv", rows(1000))
	sh.ok(pushFile)
	sh.wantTotals(1000, 1000)
	sh.write("in.csv", rows(1003))
	sh.ok(pushFile, "pushed 3 tuples", "skipped 1000 tuples, up to line 2002")
	sh.write("in.csv", strings.Replace(rows(1003), ";500\r", ";555\r", 1))
	sh.fails(pushFile, "in.csv: it has changed in lines", "--again")
	sh.write("in.csv", "k,n\n\"a\nb\",7")
	sh.ok(pushFile, "pushed 1 tuple")
	sh.wantTotals(1004, 7)
}

func TestAPathMayBeUsedForOneFileAfterAnother(t *testing.T) {
	sh := newShell(t)
	const monday, tuesday = `[{"k": "a", "n": 1}, {"k": "a", "n": 2}]`, `[{"k": "a", "n": 3}, {"k": "a", "n": 4}]`
	for _, day := range [][2]string{{monday, "pushed 2"}, {tuesday, "pushed 2"}, {monday, "skipped 2"}} {
		sh.write("in.json", day[0])
		sh.ok("push t s in.json", day[1])
	}
	sh.write("in.json", strings.Replace(monday, "2", "5", 1))
	sh.fails("push t s in.json", "it has changed in line 1 since", "if all of it is new, give --again")
	sh.ok("push t s in.json --again", "pushed 2")
	sh.wantTotals(6, 5)
}

func TestDeadLettersNameTheLineInTheFile(t *testing.T) {
	sh := newShell(t)
	sh.write("in.csv", strings.Replace(rows(1000), ";700\r", ";x\r", 1))
	sh.fails(pushFile)
	sh.ok(pushFile+" --on-error skip", "and rejected 1", "tine dead-letters t")
	sh.ok("dead-letters t --code invalid", `line 1401, field "n"`)
	sh.wantTotals(999, 1000)
}

func TestAPipeIsNewUnlessItWasInterrupted(t *testing.T) {
	sh := newShell(t)
	sh.interrupted(rows(1000), pushPipe)
	sh.run(true, rows(1000), "push t s - --format csv", "skipped")
	sh.wantTotals(1000, 1000)
	sh.run(true, rows(1000), pushPipe, "pushed 1000 tuples")
	sh.wantTotals(2000, 1000)
}

func TestASlowPipeDeliversAndIsResumedWhereItWasCut(t *testing.T) {
	sh := newShell(t)
	ctx, interrupt := context.WithCancel(t.Context())
	input, producer := io.Pipe()
	defer producer.Close()
	ended := make(chan error)
	go func() { ended <- execute(ctx, "push t s", input, io.Discard, io.Discard) }()
	const tuple = `{"k": "a", "n": %d}` + "\n"
	for n := 1; n <= 2; n++ {
		fmt.Fprintf(producer, tuple, n)
		sh.ok(fmt.Sprint("get t totals --json --after ", n), fmt.Sprintf(`"count":%d`, n))
	}
	interrupt()
	if err := <-ended; err == nil {
		t.Fatal("the interrupted push succeeded")
	}
	sh.run(true, fmt.Sprintf(tuple+tuple+tuple, 1, 2, 3), "push t s", "pushed 1 tuple", "skipped 2 tuples")
	sh.wantTotals(3, 3)
}

func TestATokenThatOnlyPushesIsEnough(t *testing.T) {
	sh := newShell(t)
	admin, _ := client.New(os.Getenv("TINE_URL"), client.Options{Token: adminToken})
	token, err := admin.CreateToken(t.Context(), wire.TokenRequest{Name: "feeder", Scopes: []string{"push"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TINE_TOKEN", token.Token)
	sh.write("in.csv", rows(1000))
	sh.interrupted("", pushFile)
	sh.ok(pushFile, "committed through")
	sh.wantTotals(1000, 1000)
}

func TestAdviceAboutRefusedInputNamesFlags(t *testing.T) {
	sh := newShell(t)
	sh.write("j.yaml", `
name: j
sources: {a: {fields: {k: text, n: int}}, b: {fields: {k: text, m: int}}, c: {fields: {k: text, n: int}}}
streams:
  both: {join: [{from: a, key: [k]}, {from: b, key: [k]}], steps: [{output: both}]}
  alone: {from: c, steps: [{output: alone}]}`)
	sh.ok("apply j.yaml")
	sh.write("plain.csv", "k,n\nx,1\n")
	sh.write("latin.csv", "k,n\nZ\xfcrich,1\n")
	sh.fails("push j a plain.csv", "cannot feed this join")
	sh.fails("push j c plain.csv --format text", "give --format json or csv")
	sh.fails("push j c latin.csv", "line 2", "give its --charset")
	for padding := range 3 { // One of these has its first piece end inside a character.
		sh.write("euros.csv", "k,n\na,x"+strings.Repeat("x", padding)+"\n"+strings.Repeat("€", 1000)+",1\n")
		sh.fails("push j c euros.csv --piece-kib 1", "stored; fix the input")
	}
	sh.ok("push j c latin.csv --charset windows-1252", "pushed 1 tuple")
}

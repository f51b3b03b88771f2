//go:build extended

package browser

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

const notes = `
name: notes
sources:
  notes: {fields: {n: int, note: text}}
  lines: {fields: {line: text}}
streams:
  total: {from: notes, steps: [{persistent_aggregate: {state: total, values: {count: count(*), sum: sum(n)}}}]}
  of_lines: {from: lines, steps: [{map: {n: 0, note: line}}]}
  small: {merge: [notes, of_lines], steps: [{filter: length(note) < 100}, {output: small}]}
`

func proxyTo(t *testing.T, server string) *httputil.ReverseProxy {
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

// losingAnswer passes requests on to a server, and loses its answer to the nth push.
func losingAnswer(t *testing.T, server string, nth int32) string {
	var pushes atomic.Int32
	proxy := proxyTo(t, server)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodPost && pushes.Add(1) == nth {
			return errors.New("lost on purpose")
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

// manyNotes returns a CSV that the server stores in two batches.
func manyNotes(rows int) string {
	var csv strings.Builder
	csv.WriteString("n,note\n")
	for range rows {
		fmt.Fprintf(&csv, "1,%s\n", strings.Repeat("x", 9_000_000/rows))
	}
	return csv.String()
}

// serveNotes starts a server with the job notes.
func serveNotes(t *testing.T) *apptest.Server {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	return s
}

// wantNotes checks the total, once all that the job has accepted is committed.
func wantNotes(t *testing.T, s *apptest.Server, count, sum int) {
	t.Helper()
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/notes/sources/notes?wait=true", "[]")
	s.WantRows(t, "/v1/topologies/notes/states/total", fmt.Sprintf(`[{"count":%d,"sum":%d}]`, count, sum))
}

func TestAFileThatIsStoredInPartGoesOnOnceItIsMended(t *testing.T) {
	s, rows := serveNotes(t), manyNotes(1000)
	file := writeFile(t, "large.csv", rows+"oops,x\n")
	p := open(t, losingAnswer(t, s.URL, 1)+"/#/jobs/notes/push")
	p.choose(file)
	p.press("Push")
	p.sees("[role=alert]", "line 1002")
	p.sees(".notice", "The file is stored up to line")

	if err := errors.Join(os.WriteFile(file, []byte(rows+"5,x\n"), 0o600), os.Chtimes(file, time.Time{}, time.Now().Add(time.Hour))); err != nil {
		t.Fatal(err)
	}
	p.press("Push")
	p.sees("[role=alert]", "large.csv has changed since you chose it")
	p.do(chromedp.Reload())
	p.choose(file)
	p.press("Push")
	p.sees(".notice", "An earlier push stored")
	wantNotes(t, s, 1001, 1005)
}

func TestAFileCountsOnceUnlessItIsPushedAgainOnPurpose(t *testing.T) {
	const first, grown = "n,note\n1,a\n2,b\n", "n,note\n1,a\n2,b\n4,c\n"
	s := serveNotes(t)
	p := open(t, losingAnswer(t, s.URL, 1)+"/#/jobs/notes/push")
	push := func(name, content, want string) {
		t.Helper()
		p.choose(writeFile(t, name, content))
		p.press("Push")
		p.sees(".notice", want)
	}
	push("a.csv", first, "Pushed 2 tuples")
	push("a.csv", first, "the source has this file already")
	push("a.csv", grown, "Pushed 1 tuple. An earlier push stored 2 tuples, up to line 3")
	wantNotes(t, s, 3, 7)
	p.press("Push again")
	p.sees(".notice", "Pushed 3 tuples")
	push("b.csv", grown, "the same content as a.csv")
	wantNotes(t, s, 9, 21)

	push("b.csv", strings.Replace(grown, "2,b", "3,b", 1), "changed")
	p.press("Push it as a new file…")
	p.press("Push it as a new file")
	p.sees(".notice", "Pushed 3 tuples")
	wantNotes(t, s, 12, 29)
}

func TestAPushGoesOnAndShowsOnEveryPage(t *testing.T) {
	const asksBeforeClosing = `() => !dispatchEvent(new Event("beforeunload", {cancelable: true}))`
	s, released := serveNotes(t), make(chan struct{})
	proxy := proxyTo(t, s.URL)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			select {
			case <-released:
			case <-t.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p := open(t, front.URL+"/#/jobs/notes/push")
	p.choose(writeFile(t, "large.csv", manyNotes(1000)))
	p.press("Push")
	p.press("Stop")
	p.sees(".notice", "Press Push to go on")
	p.press("Push")
	for _, page := range []string{"States", "Jobs"} {
		p.follow(page)
		p.sees(".notice:has(progress)", "Pushing large.csv to notes")
	}
	p.until(asksBeforeClosing)
	close(released)
	p.sees(".notice", "has ended. Pushed 1,000 tuples")
	p.follow("Show")
	p.sees(".card .notice", "Pushed 1,000 tuples")
	if p.call(asksBeforeClosing) != "false" {
		t.Error("the page still asks before it is closed")
	}
	wantNotes(t, s, 1000, 1000)
}

func TestAPushIsNotRepeatedIntoALaterJobOfTheSameName(t *testing.T) {
	s := serveNotes(t)
	proxy := proxyTo(t, s.URL)
	arrived, released := make(chan struct{}, 1), make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			proxy.ServeHTTP(w, r)
			return
		}
		arrived <- struct{}{}
		select {
		case <-released:
		case <-t.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(front.Close)
	p := open(t, front.URL+"/#/jobs/notes/push")
	p.choose(writeFile(t, "a.csv", "n,note\n1,a\n"))
	p.press("Push")
	<-arrived
	s.Do(t, http.StatusNoContent, http.MethodDelete, "/v1/topologies/notes", "")
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	close(released)
	p.sees("[role=alert]", "The push of a.csv to notes did not finish. The job has been deleted.")
}

func TestAFileMayBeCompressedOrInAnotherEncoding(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte("n,note\n1,caf\xe9 \x80\n")); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	p := open(t, serveNotes(t).URL+"/#/jobs/notes/push")
	p.choose(writeFile(t, "excel.csv.gz", packed.String()))
	p.fill(".card select", "json")
	p.press("Push")
	p.sees("[role=alert]", "another format")
	p.fill("[role=alert] select", "csv")
	p.press("Push")
	p.sees("[role=alert]", "another encoding")
	p.until(`() => !/content.type/i.test(document.querySelector("[role=alert]").innerText)`)
	p.fill("[role=alert] select", "windows-1252")
	p.sees("pre", "text/csv; charset=windows-1252")
	p.press("Push")
	p.sees(".notice", "Pushed 1 tuple")
	p.follow("Outputs")
	p.sees("tbody", "1 café €")
}

func TestTheCurlLinePushesTheSame(t *testing.T) {
	const text = `@it's $(echo a) "b" [1-2] \n`
	s := serveNotes(t)
	p := open(t, s.URL+"/#/jobs/notes/push/lines")
	file := writeFile(t, text, "from the file")
	run := func() {
		p.sees("pre", "text/plain")
		shell := exec.CommandContext(t.Context(), "sh", "-c", p.call(`() => document.querySelector("pre").textContent`))
		shell.Dir = filepath.Dir(file)
		if output, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	p.fill("textarea", text)
	run()
	p.choose(file)
	p.sees("pre", "/files?name=")
	run()
	p.follow("Outputs")
	p.sees("tbody", "0 from the file 2 0 "+text+" 1")
}

//go:build extended

package browser

import (
	"bufio"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

func TestTheTutorialsChartIsLiveAndShowsOneTenant(t *testing.T) {
	text, err := os.ReadFile("../../../docs/tutorial-tenants.md")
	if err != nil {
		t.Fatal(err)
	}
	rest := strings.ReplaceAll(string(text), "8000", freePort(t))
	// upTo returns the next part of the tutorial, which ends at that heading.
	upTo := func(heading string) (part string) {
		var found bool
		if part, rest, found = strings.Cut(rest, "\n## "+heading+"\n"); !found {
			t.Fatalf("the tutorial has no heading %q", heading)
		}
		return part
	}
	r := tine.NewReader(t, "../../..")
	r.Follow(upTo("Show it a live chart"))
	r.PointAtServer("examples/chart/index.html")

	commands := apptest.CodeBlock.FindStringSubmatch(upTo("Watch it move"))[3]
	serveChart, printLink, _ := strings.Cut(commands, "&\n")
	startPython(t, r, serveChart)
	link, err := r.Command(printLink).Output()
	if err != nil || strings.HasPrefix(string(link), r.Server.URL+"/") {
		t.Fatalf("got the link %s, %v, want one to another origin", link, err)
	}
	p := open(t, "about:blank")
	if _, err := chromedp.Call(p.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Paris"}); err != nil {
		t.Fatal(err)
	}
	p.do(chromedp.Navigate(strings.TrimSpace(string(link))))
	p.seesAll("h1, tr", "Usage of acme|Mar 29, 2026 12.00|Mar 30, 2026 7.50|Apr 1, 2026 9.00")
	p.until(`() => performance.getEntriesByType("resource").some((e) => e.responseStatus === 304)`)

	r.Follow(upTo("Explain an invoice"))
	p.seesAll("h1, tr", "Usage of acme|Mar 29, 2026 12.00|Mar 30, 2026 13.50|Apr 1, 2026 9.00")
	p.until(`() => document.querySelectorAll(".bar")[1].offsetWidth > document.querySelectorAll(".bar")[0].offsetWidth`)

	if said, err := r.Command(`tine token revoke $(tine token ls | awk '/dashboard/ {print $1}')`).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	p.sees("[role=status]", "revoked")
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// startPython returns once Python's web server says that it is serving. It is killed when the test ends.
func startPython(t *testing.T, r *apptest.Reader, command string) {
	t.Helper()
	cmd := r.Command("PYTHONUNBUFFERED=1 exec " + command)
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if line, err := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "Serving HTTP") {
		t.Fatalf("%s printed %q, %v", command, line, err)
	}
}

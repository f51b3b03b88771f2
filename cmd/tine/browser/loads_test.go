//go:build extended

package browser

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestLoadsAreStartedFollowedAndCancelled(t *testing.T) {
	file := writeFile(t, "<b>.csv", "note,n\na,2\nb,3\nTotal,5\nc,x\n")
	server := serve(t, "--load-from", filepath.Dir(file))
	server.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	p := open(t, server.URL+"/#/jobs/notes/loads")
	p.sees(".empty", "No loads yet")

	p.fill("input[name=path]", filepath.Dir(file)+"/..")
	p.press("Load")
	p.sees("[role=alert]", "--load-from")

	p.fill("input[name=path]", file)
	p.fill("input[name=every]", "200ms")
	p.press("Load")
	p.sees(".loads li", "<b>.csv")
	p.sees(".loads li", "2 tuples, 1 rejected")
	p.sees(".loads li", "line 4 was left out as a row of totals")
	p.sees(".loads .status", "watching")
	server.WantRows(t, "/v1/topologies/notes/states/total", `[{"count":2,"sum":5}]`)
	p.sees(".loads li", "Load 1, into")
	p.do(chromedp.EmulateViewport(360, 700))
	p.until(`() => innerWidth === 360 && document.querySelector(".loads code").offsetWidth > 100`)
	p.press("Cancel")
	p.sees(".loads .status", "cancelled")

	p.fill("form label:last-of-type select", "spark")
	p.sees(".notice", "Spark cannot run")
}

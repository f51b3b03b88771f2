//go:build extended

package browser

import (
	"net/http"
	"testing"
)

func TestPagesThatTheServerCutsShortAreFollowed(t *testing.T) {
	s := serve(t, "--memory", "16MiB")
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: wide
sources: {counts: {fields: {last: int}}}
streams:
  all:
    from: counts
    steps:
      - explode: {n: "generate_series(1, last)"}
      - each: {text: "repeat('x ', 150000)"}
      - partition_persist: {state: rows, key: [n], values: [text]}
      - output: out
`)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/wide/sources/counts?wait=true", `{"last": 19}`)

	// The rows would fit one page by their number. The second page's are numbered on from the first's.
	p := open(t, s.URL+"/#/jobs/wide/states/rows")
	p.sees("footer", "Rows 1 to")
	p.press("Next")
	p.until(`() => {
		const first = document.querySelector("tbody td")?.textContent.trim();
		return Number(first) > 1 && document.querySelector("footer").textContent.includes("Rows " + first + " to");
	}`)

	p.follow("Outputs")
	p.until(`() => document.querySelectorAll("tbody tr").length === 19`)
}

//go:build extended

package browser

import (
	"net/http"
	"testing"
)

const readings = `
name: readings
sources:
  in: {fields: {name: text, at: timestamp, v: int}}
streams:
  minutes:
    from: in
    steps:
      - each: {minute: "date_trunc('minute', at)"}
      - group_by: [name, minute]
      - persistent_aggregate: {state: minutes, values: {total: sum(v), latest: last(v)}}
  windows:
    from: in
    steps:
      - group_by: [name]
      - window: {size: 1m, time: at, values: {v: sum(v)}}
      - partition_persist: {state: windows, key: [name, window_start, window_end], values: [v]}
  stored: {from: in, steps: [{partition_persist: {state: stored, key: [name, at], values: [v]}}]}
`

// drawsRuns waits for a chart whose colour is in so many separate stretches of its width.
func (p page) drawsRuns(runs int) {
	p.Helper()
	p.until(`(runs) => {
		const canvas = document.querySelector(".chart canvas");
		if (!canvas?.width) return false;
		const {data, width, height} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		const isColoured = (i) => data[i + 3] > 200 && data[i + 1] - data[i] > 60;
		const columns = Array.from({length: width}, (_, x) => Array.from({length: height}, (_, y) => isColoured(4 * (y * width + x))).includes(true));
		return columns.filter((is, x) => is && !columns[x - 1]).length === runs;
	}`, runs)
}

func TestAChartShowsOnlyTheTimesThatHaveRows(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", readings)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/readings/sources/in?wait=true&watermark=2026-03-02", `name,at,v
a,2026-03-01T10:00:00Z,5
a,2026-03-01T10:01:00Z,6
a,2026-03-01T10:02:00Z,5
a,2026-03-01T10:58:00Z,6
a,2026-03-01T10:59:00Z,7
b,2026-03-01T10:10:00Z,1
b,2026-03-01T10:20:00Z,2
b,2026-03-01T10:30:00Z,3
`, "Content-Type: text/csv")
	p := open(t, s.URL+"/#/jobs/readings/states/minutes")
	p.drawsRuns(5)
	// These are evenly spaced, and yet each is only a minute.
	p.filterBy("name = 'b'")
	p.drawsRuns(3)

	p.filterBy("name = 'b' and total = 2")
	p.drawsRuns(1)
	// The axis of one point is a few minutes long, so its labels are times of day.
	p.call(`() => {
		const fillText = CanvasRenderingContext2D.prototype.fillText;
		window.labels = [];
		CanvasRenderingContext2D.prototype.fillText = function (...given) {
			labels.push(given[0]);
			fillText.apply(this, given);
		};
	}`)
	p.filterBy("name = 'b' and total = 3")
	p.until(`() => labels.includes("10:30") && labels.includes("10:29")`)

	p.goTo("jobs/readings/states/windows?where=name='b'")
	p.sees("h2", "v by window_start")
	p.drawsRuns(3)

	for _, chart := range [][2]string{{"minutes?value=latest", "latest by "}, {"stored", "v by "}} {
		p.goTo("jobs/readings/states/" + chart[0])
		p.sees("h2", chart[1]+"name, ")
		p.sees(".bars li:first-child", "a · 2026-03-01T10:59:00Z 7")
		p.sees("footer", "filter to one name")
		p.filterBy("name = 'a'")
		p.drawsRuns(2)
		p.sees("footer", `name = "a"`)
	}
}

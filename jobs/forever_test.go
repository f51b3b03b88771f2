package jobs

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

// lineCounter counts the lines of a log that have some words.
type lineCounter struct {
	words string
	lines atomic.Int64
}

func (c *lineCounter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), c.words) {
		c.lines.Add(1)
	}
	return len(line), nil
}

func TestLimitsRemoveNothingThatIsRetainedForever(t *testing.T) {
	t.Parallel()
	const limit, pushes = 100_000, 10
	warnings := &lineCounter{words: `limits="--max-retained-batches --max-retained-outputs"`}
	n := start(t, Config{MaxRetainedBatches: limit, MaxRetainedOutputs: limit, Logger: slog.New(slog.NewTextHandler(warnings, nil))})
	n.create(echo + "retain: forever")
	want(t, fmt.Sprint(*n.status().Retained), "{0 0 []}")
	for range pushes {
		n.send(pushOf(noise(limit/2), waiting))
	}
	// The warning comes from the sweep that would have removed them.
	eventually(t, "the server has warned of both limits", func() bool { return warnings.lines.Load() > 0 })
	retained := n.status().Retained
	want(t, len(retained.PastLimits) == 2 && min(retained.BatchesBytes, retained.OutputsBytes) > 2*limit, true)
	page := n.tuplePage(read.TuplesRequest{})
	want(t, fmt.Sprint(page.Items.Len, page.Gaps, len(n.feed(read.FeedRequest{Output: "loud", FromBatch: 1, Limit: 100}).Items)), "10 [] 10")

	_, err := n.tryUpdate(echo, catalog.UpdateRequest{})
	wantError(t, err, joberr.ErrConflict, "retain: forever is left out")
	n.update(echo+"retain: 1s", catalog.UpdateRequest{})
	want(t, n.status().Retained, nil)
	eventually(t, "the log is swept", func() bool { return len(n.tuplePage(read.TuplesRequest{}).Gaps) > 0 })
}

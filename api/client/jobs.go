package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// Job returns how far a topology has come.
func (c *Client) Job(ctx context.Context, topology string) (wire.Job, error) {
	return call[wire.Job](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "job")})
}

// Pause returns once no further batch will be committed. A paused job still accepts pushes.
func (c *Client) Pause(ctx context.Context, topology string) (wire.Job, error) {
	return call[wire.Job](ctx, c, request{method: http.MethodPost, path: pathOf(topology, "job", "pause")})
}

// Resume has a paused job go on, and a failed one try its batch again.
func (c *Client) Resume(ctx context.Context, topology string) (wire.Job, error) {
	return call[wire.Job](ctx, c, request{method: http.MethodPost, path: pathOf(topology, "job", "resume")})
}

// Skip turns the batch that a job has failed on into dead letters, and has the job go on.
func (c *Client) Skip(ctx context.Context, topology string, batchID int64) (wire.Job, error) {
	r := request{method: http.MethodPost, path: pathOf(topology, "job", "skip"), query: values{}.number("batch_id", batchID)}
	return call[wire.Job](ctx, c, r)
}

// SkipSinkRequest has a sink give up the request that it is delivering. Unless webhookID is empty, that must be its id.
func (c *Client) SkipSinkRequest(ctx context.Context, topology, sink, webhookID string) (wire.Job, error) {
	r := request{method: http.MethodPost, path: pathOf(topology, "sinks", sink, "skip"), query: values{}.text("webhook_id", webhookID)}
	return call[wire.Job](ctx, c, r)
}

// Commits returns a job's newest commits, newest first: at most limit, or all that are kept if that is 0.
func (c *Client) Commits(ctx context.Context, topology string, limit int) ([]wire.Commit, error) {
	r := request{method: http.MethodGet, path: pathOf(topology, "commits"), query: values{}.number("limit", int64(limit))}
	answer, err := call[wire.Commits](ctx, c, r)
	return answer.Commits, err
}

// Await returns the job once it has committed a batch, or is paused, stalled or failed. Its CommittedBatchID says which.
func (c *Client) Await(ctx context.Context, topology string, batchID int64) (wire.Job, error) {
	const firstPoll, slowestPoll = 5 * time.Millisecond, 100 * time.Millisecond
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		job, err := c.Job(ctx, topology)
		if err != nil || job.CommittedBatchID >= batchID || job.Status == "paused" || job.Error != nil {
			return job, err
		}
		if err := sleep(ctx, pause); err != nil {
			return job, err
		}
	}
}

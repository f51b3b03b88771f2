package webhook

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/store"
)

const (
	// The pause between two tries of a request doubles from minBackOff to maxBackOff, less up to a quarter at random.
	minBackOff = 250 * time.Millisecond
	maxBackOff = 10 * time.Second
	// watchInterval is how often a sink that has a request counts its lag, and looks whether the request has been skipped.
	watchInterval = 250 * time.Millisecond
	// endTimeout bounds the storing of a success, which a sink that is being stopped still waits for.
	endTimeout = 5 * time.Second
)

// errSkipped says that the request is no longer the sink's.
var errSkipped = errors.New("the request has been skipped")

// delivery is one run of a sink.
type delivery struct {
	task     *connector.Task
	sink     store.Sink
	maxItems int
	receiver *receiver
	watch    *time.Ticker
	// erasedThrough is the last erasure that had gone through the feed before this run read any of it.
	erasedThrough store.BatchID
}

func (d *delivery) run(ctx context.Context) (err error) {
	job := d.task.Job
	if d.erasedThrough, err = d.task.Store.SinkErasedThrough(ctx, job.ID, d.sink); err != nil {
		return err
	}
	delivered, request, err := d.task.Store.SinkProgress(ctx, job.ID, d.sink)
	if err != nil {
		return err
	}
	if _, err := d.reportLag(ctx); err != nil {
		return err
	}
	if request == nil {
		d.task.Report(nil)
	}
	feed := &feedReader{store: d.task.Store, job: job.ID, topology: job.Name, sink: d.sink}
	for {
		if request == nil {
			if request, err = d.nextRequest(ctx, feed, delivered); err != nil {
				return err
			}
		}
		if err := d.deliver(ctx, request); err != nil && !errors.Is(err, errSkipped) {
			return err
		}
		d.task.Report(nil)
		job.Local.Unswept.Add(int64(len(request.Body))) // The janitor may have had to keep these items past their time.
		delivered, request = request.End, nil
	}
}

// nextRequest waits for items after a place, and stores the request for them. While it waits, it makes no query.
func (d *delivery) nextRequest(ctx context.Context, feed *feedReader, after store.FeedPosition) (*store.SinkRequest, error) {
	t := d.task
	for {
		known := t.Job.Log.Progress.Committed() // This comes first, so that no commit falls between the read and the wait.
		request, err := feed.cut(ctx, after, d.maxItems)
		if err != nil {
			return nil, err
		}
		if request != nil {
			request.ErasedThrough = d.erasedThrough
			return request, t.Store.StartSinkRequest(ctx, t.Lease, t.Job.ID, t.Job.Version, d.sink, after, request)
		}
		t.ReportLag(0, 0)
		select {
		case <-known.Changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// deliver returns once the receiver has taken a request and that is stored, or with errSkipped.
func (d *delivery) deliver(ctx context.Context, request *store.SinkRequest) error {
	for backOff := minBackOff; ; backOff = min(2*backOff, maxBackOff) {
		if len(request.Body) == 0 {
			return d.end(ctx, request)
		}
		var retryAfter time.Duration
		var failure error
		err := d.watching(ctx, request, func(ctx context.Context) { retryAfter, failure = d.receiver.send(ctx, request.ID, request.Body) })
		if failure == nil {
			return d.end(ctx, request)
		}
		if err != nil {
			return err
		}
		d.task.Report(fmt.Errorf("%w (webhook-id %s, up to batch %d)", failure, request.ID, request.End.BatchID))
		pause := max(retryAfter, backOff-rand.N(backOff/4))
		if err := d.watching(ctx, request, func(ctx context.Context) { background.Sleep(ctx, pause) }); err != nil {
			return err
		}
		if d.isSkipped(ctx, request) {
			return errSkipped
		}
		// An erasure may have taken items out of the body meanwhile.
		if _, stored, _ := d.task.Store.SinkProgress(ctx, d.task.Job.ID, d.sink); stored != nil && stored.ID == request.ID {
			request.Body = stored.Body
		}
	}
}

// watching does some work, and meanwhile keeps the lag up to date. If the request is skipped or ctx ends, it stops the work
// and says why.
func (d *delivery) watching(ctx context.Context, request *store.SinkRequest, work func(context.Context)) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(working)
	}()
	for {
		select {
		case <-d.watch.C:
			if d.isSkipped(ctx, request) {
				stop(errSkipped)
			}
		case <-done:
			return context.Cause(working)
		}
	}
}

// isSkipped also reports the lag. It takes a database that is away for a no, since starting afresh would cut a Retry-After short.
func (d *delivery) isSkipped(ctx context.Context, request *store.SinkRequest) bool {
	current, err := d.reportLag(ctx)
	return err == nil && current != request.ID
}

// end stores that a request has been taken. It does so even if the sink is being stopped, which spares the receiver a repeat.
func (d *delivery) end(ctx context.Context, request *store.SinkRequest) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), endTimeout)
	defer cancel()
	_, err := d.task.Store.EndSinkRequest(ctx, d.task.Job.ID, d.sink.Name, request.ID)
	return err
}

// reportLag returns the id of the request that the sink has, or an empty one.
func (d *delivery) reportLag(ctx context.Context) (requestID string, err error) {
	all, err := d.task.Store.Undelivered(ctx, d.task.Job.ID)
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(all, func(u store.Undelivered) bool { return u.Sink == d.sink })
	if at < 0 {
		return "", nil // An update has removed the sink.
	}
	d.task.ReportLag(all[at].Items, 0)
	return all[at].RequestID, nil
}

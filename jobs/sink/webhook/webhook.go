// Package webhook is the sink that posts a feed's items to a URL, signed as Standard Webhooks says.
//
// A sink has one request at a time. It cuts that from the feed (request.go), stores it, sends it until the receiver takes
// it (delivery.go, receiver.go), and only then moves its place in the feed. So whoever runs the sink next repeats the very
// same request, whatever has become of the topology.
package webhook

import (
	"cmp"
	"context"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/registry"
)

// defaultTimeout is within the 15 to 30 seconds that Standard Webhooks recommends.
const defaultTimeout = 15 * time.Second

// Kind implements connector.Kind.
type Kind struct {
	// Timeout bounds each try of a request. 0 stands for 15 seconds.
	Timeout time.Duration
}

// Name implements connector.Kind.
func (Kind) Name() plan.ConnectorKind { return plan.Webhook }

// CheckURL implements connector.Kind.
func (Kind) CheckURL(c connector.Connection) error {
	_, _, err := parseURL(c.URL())
	return err
}

// Run implements connector.Kind.
func (k Kind) Run(ctx context.Context, task *connector.Task) error {
	to, err := newReceiver(task.Connection.URL(), cmp.Or(k.Timeout, defaultTimeout))
	if err != nil {
		return connector.Failed(err)
	}
	defer to.close()
	sink := task.Job.Plan.Sink(task.Connectors[0].Name)
	d := &delivery{task: task, sink: registry.StoredSink(sink), maxItems: sink.MaxItems, receiver: to, watch: time.NewTicker(watchInterval)}
	defer d.watch.Stop()
	return d.run(ctx)
}

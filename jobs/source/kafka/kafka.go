// Package kafka is the connector that reads a source's tuples from a topic.
//
// It works in rounds (reader.go). Each lists where the partitions end, fetches from those that have a backlog, and appends
// the records together with the offsets after them (offsets.go). It makes these requests itself (brokers.go, fetch.go),
// and does not use franz-go's consumer, which fetches ahead and does not tell how far it has come past records that it hides.
package kafka

import (
	"context"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/connector"
)

// Kind is the connector.Kind of sources that have kafka.
type Kind struct{}

// Name implements connector.Kind.
func (Kind) Name() plan.ConnectorKind { return plan.Kafka }

// CheckURL implements connector.Kind.
func (Kind) CheckURL(c connector.Connection) error {
	_, err := clientOptions(c.URL())
	return err
}

// Run implements connector.Kind.
func (Kind) Run(ctx context.Context, task *connector.Task) error {
	source := task.Job.Plan.Source(task.Connectors[0].Name)
	brokers, err := newBrokers(ctx, task.Connection.URL(), source.Kafka.Topic)
	if err != nil {
		return connector.Failed(err)
	}
	defer brokers.client.Close()
	offsets, err := readOffsets(ctx, task, source.Kafka)
	if err != nil {
		return err
	}
	defer task.Job.Topics.Forget(source.Name)
	r := &reader{task: task, source: source, brokers: brokers, offsets: offsets, decoder: newDecoder(task, source), servedIn: map[int32]int64{}}
	return r.run(ctx)
}

package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/tine-stream/tine/jobs/connector"
)

const (
	dialTimeout = 5 * time.Second
	// retryTimeout is how long the client tries other brokers before the user hears of it.
	retryTimeout = 2 * time.Second

	// These are the protocol's.
	readUncommitted = 0
	readCommitted   = 1
	noEpoch         = -1
)

// bound is an offset that brokers can be asked for, in the protocol's terms.
type bound struct {
	timestamp int64
	isolation int8
}

var (
	logStart = bound{-2, readCommitted}
	// readableEnd is where a partition's first open transaction starts, or else its writtenEnd.
	readableEnd = bound{-1, readCommitted}
	writtenEnd  = bound{-1, readUncommitted}
)

// brokers makes the requests about one topic. A partition's number is its index in every slice.
type brokers struct {
	client  *kgo.Client
	topic   string
	hasSASL bool
	// The rest is as of the last call of describe. Brokers before Kafka 2.8 give no topicID, and leave it zero.
	clusterID string
	topicID   [16]byte
	leaders   []leader
}

// leader is the broker that serves a partition. Each new one has a higher epoch.
type leader struct{ broker, epoch int32 }

// newBrokers connects to nothing yet.
func newBrokers(ctx context.Context, address, topic string) (*brokers, error) {
	options, err := clientOptions(address)
	if err != nil {
		return nil, fmt.Errorf("the connection cannot be used: %w", err)
	}
	// Later versions of these requests add nothing that is needed here, and librdkafka's mock cluster garbles its answers to them.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 2)
	versions.SetMaxKeyVersion(kmsg.ListOffsets.Int16(), 3)
	client, err := kgo.NewClient(append(options, kgo.MaxVersions(versions), kgo.WithContext(ctx), kgo.ClientID("tine"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout), kgo.RetryTimeout(retryTimeout), kgo.MaxDecompressBatchBytes(maxRecordBatchBytes))...)
	if err != nil {
		return nil, err
	}
	mechanisms, _ := client.OptValue(kgo.SASL).([]sasl.Mechanism)
	return &brokers{client: client, topic: topic, hasSASL: len(mechanisms) > 0}, nil
}

var errNoTopic = errors.New("the brokers have no such topic")

// describe learns the topic's partitions, and their leaders.
func (b *brokers) describe(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &b.topic}}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return b.explain(err)
	}
	if len(response.Topics) != 1 {
		return fmt.Errorf("asked for the topic %q, a broker has described %d topics", b.topic, len(response.Topics))
	}
	topic := response.Topics[0]
	if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return connector.Failed(fmt.Errorf("%w: %q", errNoTopic, b.topic))
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return b.explain(err)
	}
	leaders := make([]leader, len(topic.Partitions))
	for _, p := range topic.Partitions {
		if p.Leader < 0 || p.Partition < 0 || int(p.Partition) >= len(leaders) {
			return b.partitionError(p.Partition, kerr.LeaderNotAvailable.Code)
		}
		leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	b.topicID, b.leaders = topic.TopicID, leaders
	if response.ClusterID != nil {
		b.clusterID = *response.ClusterID
	}
	return nil
}

// explain says what a failed request means to the user.
func (b *brokers) explain(err error) error {
	_, isRefusal := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return connector.Failed(fmt.Errorf("the connection's user may not read the topic %q; allow it Read and Describe on that topic", b.topic))
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return connector.Failed(fmt.Errorf("the brokers refuse the connection's user, password or SASL mechanism: %w", err))
	case isRefusal:
		return fmt.Errorf("the topic %q cannot be read: %w", b.topic, err)
	case b.hasSASL && errors.Is(err, io.EOF):
		return fmt.Errorf("a broker has closed the connection, as some do if SASL authentication fails, so check the user and the password: %w", err)
	}
	return fmt.Errorf("cannot reach the brokers: %w", err)
}

// partitionError returns nil for the code 0.
func (b *brokers) partitionError(partition int32, code int16) error {
	if code == 0 {
		return nil
	}
	return b.explain(fmt.Errorf("partition %d: %w", partition, kerr.ErrorForCode(code)))
}

// askLeaders sends the leaders of some partitions a request each, all at once.
func askLeaders[R kmsg.Response](ctx context.Context, b *brokers, partitions []int32, request func(own []int32, leaders int) kmsg.Request) ([]R, error) {
	byLeader := map[int32][]int32{}
	for _, p := range partitions {
		byLeader[b.leaders[p].broker] = append(byLeader[b.leaders[p].broker], p)
	}
	responses, errs := make([]kmsg.Response, len(byLeader)), make([]error, len(byLeader))
	var asking sync.WaitGroup
	for i, broker := range slices.Sorted(maps.Keys(byLeader)) {
		asking.Go(func() {
			responses[i], errs[i] = b.client.Broker(int(broker)).Request(ctx, request(byLeader[broker], len(byLeader)))
		})
	}
	asking.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, b.explain(err)
	}
	typed := make([]R, len(responses))
	for i, response := range responses {
		typed[i] = response.(R)
	}
	return typed, nil
}

// partitions returns the numbers of those that a condition is true of.
func (b *brokers) partitions(wanted func(int32) bool) (numbers []int32) {
	for p := range int32(len(b.leaders)) {
		if wanted(p) {
			numbers = append(numbers, p)
		}
	}
	return numbers
}

// list returns an offset for each partition.
func (b *brokers) list(ctx context.Context, which bound) ([]int64, error) {
	all := b.partitions(func(int32) bool { return true })
	responses, err := askLeaders[*kmsg.ListOffsetsResponse](ctx, b, all, func(own []int32, _ int) kmsg.Request {
		topic := kmsg.ListOffsetsRequestTopic{Topic: b.topic}
		for _, p := range own {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, Timestamp: which.timestamp})
		}
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel, request.Topics = which.isolation, []kmsg.ListOffsetsRequestTopic{topic}
		return request
	})
	if err != nil {
		return nil, err
	}
	offsets := slices.Repeat([]int64{-1}, len(all))
	for _, response := range responses {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := b.partitionError(p.Partition, p.ErrorCode); err != nil {
					return nil, err
				}
				if b.has(p.Partition) {
					offsets[p.Partition] = p.Offset
				}
			}
		}
	}
	if p := slices.Index(offsets, -1); p >= 0 {
		return nil, b.partitionError(int32(p), kerr.OffsetNotAvailable.Code)
	}
	return offsets, nil
}

func (b *brokers) has(partition int32) bool { return partition >= 0 && int(partition) < len(b.leaders) }

// endsOfEpochs returns, for some partitions, the offset after the last record that their leader has from an earlier epoch.
// It leaves out those of which the leader cannot tell.
func (b *brokers) endsOfEpochs(ctx context.Context, epochs map[int32]int32) (map[int32]int64, error) {
	responses, err := askLeaders[*kmsg.OffsetForLeaderEpochResponse](ctx, b, slices.Collect(maps.Keys(epochs)), func(own []int32, _ int) kmsg.Request {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: b.topic}
		for _, p := range own {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: p, CurrentLeaderEpoch: b.leaders[p].epoch, LeaderEpoch: epochs[p],
			})
		}
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{topic}
		return request
	})
	ends := map[int32]int64{}
	for _, response := range responses {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, b.partitionError(p.Partition, p.ErrorCode))
				if p.EndOffset >= 0 && b.has(p.Partition) {
					ends[p.Partition] = p.EndOffset
				}
			}
		}
	}
	return ends, err
}

package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tine-stream/tine/jobs/connector"
)

const (
	// A round fetches about roundBytes, as the brokers store them, and of each partition a share within the other two bounds.
	// A broker always sends one whole record batch, however large.
	roundBytes        = 8 << 20
	minPartitionBytes = 256 << 10
	maxPartitionBytes = 2 << 20
	// Once unpackedBytes of a partition's share are decompressed, the rest is left to the next round.
	unpackedBytes = 8 << 20
	// maxRecordBatchBytes bounds what one record batch may decompress to.
	maxRecordBatchBytes = 128 << 20
)

// share is what a round has fetched of one partition.
type share = kmsg.FetchResponseTopicPartition

// errOutOfRange says that a partition does not have the offset that was asked for.
var errOutOfRange = errors.New("an offset is out of range")

// fetch returns the shares that have records. Those of the first partitions are the surest to be among them. It does not wait for any.
func (b *brokers) fetch(ctx context.Context, partitions []int32, from []position) (shares []*share, _ error) {
	responses, err := askLeaders[*kmsg.FetchResponse](ctx, b, partitions, func(own []int32, leaders int) kmsg.Request {
		topic := kmsg.FetchRequestTopic{Topic: b.topic, TopicID: b.topicID}
		for _, p := range own {
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = p, b.leaders[p].epoch, from[p].Next
			wanted.PartitionMaxBytes = int32(min(max(roundBytes/len(partitions), minPartitionBytes), maxPartitionBytes))
			topic.Partitions = append(topic.Partitions, wanted)
		}
		request := kmsg.NewPtrFetchRequest()
		request.MaxBytes, request.IsolationLevel, request.Topics = int32(roundBytes/leaders), readCommitted, []kmsg.FetchRequestTopic{topic}
		return request
	})
	if err != nil {
		return nil, err
	}
	for _, response := range responses {
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return nil, b.explain(err)
		}
		for _, topic := range response.Topics {
			for i, p := range topic.Partitions {
				switch {
				case p.ErrorCode == kerr.OffsetOutOfRange.Code:
					return nil, fmt.Errorf("partition %d: %w", p.Partition, errOutOfRange)
				case p.ErrorCode != 0:
					return nil, b.partitionError(p.Partition, p.ErrorCode)
				case b.has(p.Partition) && hasWholeBatch(p.RecordBatches):
					shares = append(shares, &topic.Partitions[i])
				}
			}
		}
	}
	return shares, nil
}

// hasWholeBatch is false if a broker has cut the first record batch short to keep within a limit. A batch starts with its
// offset in 8 bytes, and the length of the rest in 4.
func hasWholeBatch(batches []byte) bool {
	return len(batches) >= 12 && int64(binary.BigEndian.Uint32(batches[8:])) <= int64(len(batches)-12)
}

// unpack returns the committed records of a share from an offset on, with the markers that end transactions, and the offset to
// fetch next. That is also past the records which were aborted, or have been compacted away.
func (b *brokers) unpack(s *share, from int64) (records []*kgo.Record, next int64, _ error) {
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, IsolationLevel: kgo.ReadCommitted(), Partition: s.Partition}
	limited := &limitedDecompressor{Decompressor: b.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}
	unpacked, next := kgo.ProcessFetchPartition(options, s, limited, nil)
	if unpacked.Err != nil && !errors.Is(unpacked.Err, errEnoughUnpacked) {
		return nil, from, connector.Failed(fmt.Errorf("partition %d of the topic %q cannot be read from offset %d on: %w", s.Partition, b.topic, from, unpacked.Err))
	}
	return unpacked.Records, next, nil
}

var errEnoughUnpacked = errors.New("enough is decompressed for one round")

// limitedDecompressor ends the unpacking of a share between two record batches, since JSON can grow a hundredfold.
type limitedDecompressor struct {
	kgo.Decompressor
	bytes int
}

func (d *limitedDecompressor) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.bytes >= unpackedBytes {
		return nil, errEnoughUnpacked
	}
	unpacked, err := d.Decompressor.Decompress(packed, codec)
	d.bytes += len(unpacked)
	return unpacked, err
}

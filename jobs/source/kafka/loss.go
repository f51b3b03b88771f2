package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/jobs/connector"
)

// mostListedLosses bounds the partitions that an error names.
const mostListedLosses = 5

// loss is what the brokers no longer have of the offsets that a source needs.
type loss struct {
	records int64
	// atLeast says that there may have been more, which the source never heard of.
	atLeast bool
	causes  []string
	// after is where the source would go on.
	after []position
}

func (l *loss) add(records int64, format string, args ...any) {
	l.records, l.causes = l.records+records, append(l.causes, fmt.Sprintf(format, args...))
}

func (l *loss) String() string {
	count, causes := fmt.Sprint(l.records, " records are lost"), l.causes
	if l.records == 1 {
		count = "1 record is lost"
	}
	if l.atLeast {
		count += " for certain, and any others that came after the last read"
	}
	if more := len(causes) - mostListedLosses; more > 0 {
		causes = append(causes[:mostListedLosses:mostListedLosses], fmt.Sprintf("and so on in %d more", more))
	}
	return count + ": " + strings.Join(causes, "; ")
}

// reconcile compares the offsets with the topic as it was last described, and stores what follows: where a source starts, new
// partitions, and the skipping of a loss. It fails if records are lost that the user has not said to skip.
func (r *reader) reconcile(ctx context.Context) error {
	o, settings := r.offsets, r.source.Kafka
	starts, err := r.brokers.list(ctx, logStart)
	if err != nil {
		return err
	}
	if err := r.listEnds(ctx); err != nil {
		return err
	}
	switch {
	case o.stored != "":
	case settings.Start == "latest":
		o.Partitions = positionsAt(r.ends)
	default:
		o.Partitions = positionsAt(starts)
	}
	lost, err := r.findLoss(ctx, starts)
	if err != nil {
		return err
	}
	if len(lost.causes) > 0 && settings.SkipLost <= o.SkipLost {
		r.task.ReportLag((&offsets{Partitions: lost.after}).lag(r.ends), 0)
		return cmp.Or(o.save(ctx, r.task), connector.Failed(fmt.Errorf("in the topic %q, %s. To go on without them, update the topology with skip_lost: %d under the source's kafka",
			settings.Topic, lost, o.SkipLost+1)))
	}
	o.Partitions, o.SkipLost = lost.after, max(o.SkipLost, settings.SkipLost)
	o.ClusterID, o.TopicID = r.brokers.clusterID, r.brokers.topicIDText()
	if err := o.save(ctx, r.task); err != nil {
		return err
	}
	if len(lost.causes) > 0 {
		r.task.Logger.Warn("a source goes on past lost records, as its skip_lost says", "topic", settings.Topic, "loss", lost.String())
	}
	return nil
}

// topicIDText returns the id as Kafka's tools show it, or nothing if the brokers give none.
func (b *brokers) topicIDText() string {
	if b.topicID == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(b.topicID[:])
}

// isReplaced reports whether the topic is another than the one of that name which the offsets belong to.
func (r *reader) isReplaced() bool {
	o, id := r.offsets, r.brokers.topicIDText()
	if o.TopicID != "" && id != "" {
		return o.TopicID != id
	}
	return o.ClusterID != "" && o.ClusterID != r.brokers.clusterID
}

// findLoss also gives new partitions their position, which is the first offset that they ever had, and notes cuts.
func (r *reader) findLoss(ctx context.Context, starts []int64) (*loss, error) {
	o := r.offsets
	if r.isReplaced() {
		lost := &loss{atLeast: true, after: positionsAt(starts)}
		for _, p := range o.Partitions {
			lost.records += p.Unread
		}
		lost.add(0, "it was deleted and made again, or the connection leads to another cluster now")
		return lost, nil
	}
	if len(starts) < len(o.Partitions) {
		if r.brokers.topicIDText() != "" {
			return nil, errors.New("a broker does not know all of the topic's partitions yet")
		}
		lost := &loss{atLeast: true, after: positionsAt(starts)}
		lost.add(0, "it has fewer partitions than it had, so it was deleted and made again")
		return lost, nil
	}
	o.Partitions = append(o.Partitions, positionsAt(make([]int64, len(starts)-len(o.Partitions)))...)
	if err := r.findCuts(ctx, starts); err != nil {
		return nil, err
	}
	lost := &loss{after: slices.Clone(o.Partitions)}
	for p, at := range o.Partitions {
		if at.CutTo != nil {
			lost.add(at.Next-*at.CutTo, "partition %d was read up to offset %d, and then cut back to %d", p, at.Next, *at.CutTo)
			at = position{Next: *at.CutTo, Epoch: noEpoch}
		}
		if at.Next < starts[p] {
			lost.add(starts[p]-at.Next, "partition %d starts at offset %d, and %d was to be read next", p, starts[p], at.Next)
			at = position{Next: starts[p], Epoch: noEpoch}
		}
		lost.after[p] = at
	}
	return lost, nil
}

// findCuts finds the partitions that have lost records which were read, as after an unclean election of a leader. Other records
// then get those offsets, and would be passed over.
func (r *reader) findCuts(ctx context.Context, starts []int64) error {
	positions, epochs := r.offsets.Partitions, map[int32]int32{}
	for p, at := range positions {
		if at.CutTo == nil && at.Epoch >= 0 && at.Epoch < r.brokers.leaders[p].epoch {
			epochs[int32(p)] = at.Epoch
		}
	}
	ends, err := r.brokers.endsOfEpochs(ctx, epochs)
	if err != nil {
		return err
	}
	for p, end := range ends {
		if starts[p] <= end && end < positions[p].Next {
			positions[p].CutTo = &end
		}
	}
	for _, p := range r.brokers.partitions(func(p int32) bool { return positions[p].CutTo == nil && r.ends[p] < positions[p].Next }) {
		// A new leader may list an end that is too low for a moment, but it refuses a fetch only if the records are gone.
		if _, err := r.brokers.fetch(ctx, []int32{p}, positions); errors.Is(err, errOutOfRange) {
			positions[p].CutTo = new(r.ends[p])
		} else if err != nil {
			return err
		}
	}
	return nil
}

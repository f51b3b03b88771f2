package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
)

const (
	// After a round with no records, the pause doubles from minPause to maxPause. A fetch that waits at the broker would be
	// quicker, but would say nothing of the partitions on the other brokers.
	minPause = 5 * time.Millisecond
	maxPause = 100 * time.Millisecond
	// describeInterval is how often a topic that gets no records is looked at for new partitions.
	describeInterval = time.Second
	// quietRetries is how many rounds in a row may fail because a partition is moving, before the user hears of it.
	quietRetries = 5
)

// reader is one run of a source's connector.
type reader struct {
	task    *connector.Task
	source  *plan.Source
	brokers *brokers
	offsets *offsets
	decoder *decoder

	// ends has each partition's readableEnd as the round began. The round takes no record past those, so that a partition
	// which has reached its end is not behind the others. written has the writtenEnd from just before, which is higher only if
	// a transaction is open.
	ends, written []int64
	// describedAt is the zero time if the offsets must be reconciled with the topic before the next fetch.
	describedAt time.Time
	// rounds counts those that fetched, and servedIn has the last in which each partition got records.
	rounds   int64
	servedIn map[int32]int64
	// gathered has the partitions whose records the decoder has.
	gathered []int32
	// hasAppended says that the log has had an entry from this run, and so knows which partitions are behind.
	hasAppended bool
}

func (r *reader) run(ctx context.Context) error {
	for pause, failures := minPause, 0; ctx.Err() == nil; {
		advanced, err := r.round(ctx)
		switch {
		case err == nil:
			failures = 0
		case failures < quietRetries && (errors.Is(err, errOutOfRange) || kerr.IsRetriable(err)):
			// These come before the round has taken any record.
			failures, r.describedAt, pause = failures+1, time.Time{}, maxPause
			r.noteBacklog(time.Time{})
		default:
			return err
		}
		if advanced {
			pause = minPause
			continue
		}
		background.Sleep(ctx, pause)
		pause = min(2*pause, maxPause)
	}
	return ctx.Err()
}

// round reports whether any offset has moved.
func (r *reader) round(ctx context.Context) (advanced bool, err error) {
	began := time.Now()
	if err := r.survey(ctx); err != nil {
		return false, err
	}
	lag := r.offsets.lag(r.ends)
	r.task.ReportLag(lag, 0)
	readable := r.brokers.partitions(func(p int32) bool { return r.offsets.Partitions[p].Next < r.ends[p] })
	// A broker fills its answer in the order of the request, so those that have waited longest go first.
	slices.SortStableFunc(readable, func(a, b int32) int { return cmp.Compare(r.servedIn[a], r.servedIn[b]) })
	shares, err := r.brokers.fetch(ctx, readable, r.offsets.Partitions)
	if err != nil {
		return false, err
	}
	r.task.Report(nil)
	if err := r.take(ctx, shares, len(shares) == len(r.behind())); err != nil {
		return false, err
	}
	if len(r.behind()) > 0 {
		began = time.Time{}
	}
	r.noteBacklog(began)
	return r.offsets.lag(r.ends) < lag, nil
}

// noteBacklog tells the job when the source last had none, or with the zero time that it may have one.
func (r *reader) noteBacklog(caughtUp time.Time) {
	if r.hasAppended {
		r.task.Job.Topics.Note(r.source.Name, caughtUp)
	}
}

// behind returns the partitions that have a backlog. An open transaction is one: its commit reaches one partition after
// another, and the records of the first must not make those of the rest late.
func (r *reader) behind() []int32 {
	return r.brokers.partitions(func(p int32) bool { return r.offsets.Partitions[p].Next < max(r.ends[p], r.written[p]) })
}

// listEnds asks only once while nothing new is written.
func (r *reader) listEnds(ctx context.Context) (err error) {
	if r.written, err = r.brokers.list(ctx, writtenEnd); err != nil {
		return err
	}
	r.ends = r.written
	if !slices.EqualFunc(r.offsets.Partitions, r.written, func(at position, end int64) bool { return at.Next == end }) {
		r.ends, err = r.brokers.list(ctx, readableEnd)
	}
	return err
}

// survey finds the ends. Before any record is fetched it describes the topic again, since a partition that is new may have
// earlier records, and the offsets mean nothing in a topic that has been made again.
func (r *reader) survey(ctx context.Context) error {
	if r.describedAt.IsZero() {
		return r.describe(ctx, true)
	}
	if err := r.listEnds(ctx); err != nil {
		return err
	}
	hasShrunk := len(r.brokers.partitions(func(p int32) bool { return r.ends[p] < r.offsets.Partitions[p].Next })) > 0
	if hasShrunk || r.offsets.lag(r.ends) > 0 || time.Since(r.describedAt) > describeInterval {
		return r.describe(ctx, hasShrunk)
	}
	return nil
}

// describe reconciles the offsets with the topic if that has changed, or if they are in doubt.
func (r *reader) describe(ctx context.Context, inDoubt bool) error {
	before := *r.brokers
	err := r.brokers.describe(ctx)
	if errors.Is(err, errNoTopic) && r.offsets.stored == "" && r.source.Kafka.Start == "latest" {
		// The topic has nothing now, so all that it will have is later than the start.
		r.offsets.SkipLost = r.source.Kafka.SkipLost
		return cmp.Or(r.offsets.save(ctx, r.task), err)
	}
	if err != nil {
		return err
	}
	r.describedAt = time.Now()
	if inDoubt || before.topicID != r.brokers.topicID || before.clusterID != r.brokers.clusterID || !slices.Equal(before.leaders, r.brokers.leaders) {
		return r.reconcile(ctx)
	}
	return nil
}

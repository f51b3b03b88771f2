package kafka

import (
	"context"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// lagInterval is how often the lag is measured while the job's backlog has no room.
const lagInterval = time.Second

// take appends the records of a round.
//
// An event-time window learns how far a partition has come only from entries that have no other's records. So a partition
// that stays behind has entries of its own. Those that reach their end can share one, but only if servedAll says that every
// partition that is behind has a share. If not, they will be behind again by the time that the others have had their turn.
func (r *reader) take(ctx context.Context, shares []*share, servedAll bool) error {
	r.rounds++
	for _, s := range shares {
		if err := r.takeShare(ctx, s, servedAll); err != nil {
			return err
		}
	}
	if err := r.flush(ctx); err != nil || r.hasAppended || !r.source.IsAwaited {
		return err
	}
	// The windows may still be waiting for this source, or for a topic that it read before.
	return r.appendEntry(ctx, exec.AnyPartition)
}

func (r *reader) takeShare(ctx context.Context, s *share, servedAll bool) error {
	p := s.Partition
	at, end := &r.offsets.Partitions[p], r.ends[p]
	records, next, err := r.brokers.unpack(s, at.Next)
	if next = min(next, end); err != nil || next <= at.Next {
		return err
	}
	r.servedIn[p] = r.rounds
	isAlone := !servedAll || next < max(end, r.written[p])
	if isAlone {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	r.gathered = append(r.gathered, p)
	for _, record := range records {
		if record.Offset >= end {
			break
		}
		if r.decoder.isFull() {
			if err := r.flush(ctx); err != nil {
				return err
			}
			r.gathered = append(r.gathered, p)
		}
		r.decoder.add(record)
		at.Next, at.Epoch = record.Offset+1, record.LeaderEpoch
	}
	if at.Next < next {
		at.Next, at.Epoch = next, noEpoch
	}
	if isAlone {
		return r.flush(ctx)
	}
	return nil
}

// flush appends an entry if any offset has moved since the last.
func (r *reader) flush(ctx context.Context) error {
	if len(r.gathered) == 0 {
		return nil
	}
	partition := exec.AnyPartition
	if len(r.gathered) == 1 {
		partition = r.gathered[0]
	}
	r.gathered = r.gathered[:0]
	return r.appendEntry(ctx, partition)
}

// appendEntry appends what the decoder has, which may be nothing, and stores the offsets with it.
func (r *reader) appendEntry(ctx context.Context, partition int32) error {
	job, name := r.task.Job, r.source.Name
	table, letters := r.decoder.take()
	accepted := table.Len
	e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(job.Plan.Sources)), Rejected: letters, BatchSize: job.Plan.BatchSize}
	e.Sources[r.source.Index] = table
	e.Partitions = &exec.PartitionMark{Source: name, Partition: partition, Behind: map[string][]int32{}}
	for p, end := range r.ends {
		at := &r.offsets.Partitions[p]
		at.Unread = max(end-at.Next, 0)
	}

	if r.source.IsAwaited {
		job.Topics.Appending.Lock()
		defer job.Topics.Appending.Unlock()
		for _, absent := range job.Topics.Absent(job.Plan) {
			e.Partitions.Behind[absent] = []int32{exec.AnyPartition}
		}
	}
	e.Partitions.Behind[name] = r.behind()
	if err := r.appendWhenThereIsRoom(ctx, e, accepted+len(letters), r.task.Change(r.offsets.move())); err != nil {
		return err
	}
	if !r.hasAppended {
		r.hasAppended = true
		r.noteBacklog(time.Time{})
	}
	job.Instruments.AddAccepted(int64(accepted), int64(len(letters)))
	r.task.ReportLag(r.offsets.lag(r.ends), 0)
	return nil
}

// appendWhenThereIsRoom keeps the lag current while it waits, which for a paused job can be days. The entry has so many records.
func (r *reader) appendWhenThereIsRoom(ctx context.Context, e *log.Entry, records int, change store.CheckpointChange) error {
	for {
		// The log looks at the context only between attempts, and an entry that is not pooled outlasts those.
		limited, cancel := context.WithTimeout(ctx, lagInterval)
		_, err := r.task.Job.Log.AppendWithCheckpoint(limited, e, change)
		cancel()
		if err != context.DeadlineExceeded { //nolint:errorlint // One that is wrapped comes from an append that may have been made.
			return err
		}
		// If this fails, so will the next round.
		if ends, err := r.brokers.list(ctx, readableEnd); err == nil {
			r.task.ReportLag(r.offsets.lag(ends)+int64(records), 0)
		}
	}
}

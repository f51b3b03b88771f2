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
	// gathered has the partitions whose records the decoder has.
	var gathered []int32
	flush := func() error {
		if len(gathered) == 0 {
			return nil
		}
		partition := exec.AnyPartition
		if len(gathered) == 1 {
			partition = gathered[0]
		}
		gathered = gathered[:0]
		return r.appendEntry(ctx, partition)
	}
	for _, s := range shares {
		at, end := &r.offsets.Partitions[s.Partition], r.ends[s.Partition]
		records, next, err := r.brokers.unpack(s, at.Next)
		if err != nil {
			return err
		}
		if next = min(next, end); next <= at.Next {
			continue
		}
		r.servedIn[s.Partition] = r.rounds
		isAlone := !servedAll || next < max(end, r.written[s.Partition])
		if isAlone {
			if err := flush(); err != nil {
				return err
			}
		}
		gathered = append(gathered, s.Partition)
		for _, record := range records {
			if record.Offset >= end {
				break
			}
			if r.decoder.isFull() {
				if err := flush(); err != nil {
					return err
				}
				gathered = append(gathered, s.Partition)
			}
			r.decoder.add(record)
			at.Next, at.Epoch = record.Offset+1, record.LeaderEpoch
		}
		if at.Next < next {
			at.Next, at.Epoch = next, noEpoch
		}
		if isAlone {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil || r.hasAppended || !r.source.IsAwaited {
		return err
	}
	// The windows may still be waiting for this source, or for a topic that it read before.
	return r.appendEntry(ctx, exec.AnyPartition)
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

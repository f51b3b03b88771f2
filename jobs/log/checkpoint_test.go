package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

func pushOfValues(l *Log, values ...int64) *Entry {
	table := column.NewTable(l.config.Plan.Sources[0].Node.Schema)
	table.Cols[0].Ints, table.Len = values, len(values)
	return &Entry{Kind: KindPush, Sources: []*column.Table{table}}
}

// consume is a connector to a topic of two partitions, each with so many records. The record at an offset has that
// offset as its value, plus 100 in the second partition. Each batch takes one record from both.
func consume(ctx context.Context, l *Log, records int64) error {
	for {
		at, err := l.Checkpoints(ctx, "topic", []string{"0", "1"})
		if err != nil {
			return err
		}
		offset, err := strconv.ParseInt(cmp.Or(at["0"], "0"), 10, 64)
		if err != nil || offset == records {
			return err
		}
		next := fmt.Sprint(offset + 1)
		moves := []store.CheckpointMove{{Name: "0", From: at["0"], To: next}, {Name: "1", From: at["1"], To: next}}
		_, err = l.AppendWithCheckpoint(ctx, pushOfValues(l, offset, 100+offset), store.CheckpointChange{Scope: "topic", Moves: moves})
		if err != nil && !errors.Is(err, store.ErrCheckpointMoved) {
			return err
		}
	}
}

func TestRivalConnectorsAppendEachRecordOnceAndFailNoPush(t *testing.T) {
	t.Parallel()
	const records, pushes = 20, 20
	l := newLog(t)
	var writers errgroup.Group
	// The second Log is that of another server.
	for _, writer := range []*Log{l, l, New(l.config)} {
		writers.Go(func() error { return consume(t.Context(), writer, records) })
	}
	for range pushes {
		_, err := l.Append(pushOfValues(l, -1), store.Key{})
		check(t, err)
	}
	check(t, writers.Wait())

	stored, err := l.config.Store.Job(t.Context(), "t")
	check(t, err)
	if stored.Accepted != records+pushes {
		t.Fatalf("the log has %d batches, want %d", stored.Accepted, records+pushes)
	}
	reader, offset := openReader(l), int64(0)
	defer reader.Close()
	for id := store.BatchID(1); id <= stored.Accepted; id++ {
		e, err := reader.Seek(t.Context(), id, stored.Accepted)
		check(t, err)
		values := e.Batch(id).Sources[0].Cols[0].Ints
		if values[0] < 0 {
			continue
		}
		if values[0] != offset || values[1] != 100+offset {
			t.Fatalf("batch %d has %v, want the records at offset %d", id, values, offset)
		}
		offset++
	}
}

func TestAConnectorLeavesHalfOfTheBacklogToPushes(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	l.config.MaxBacklog = 2 * int64(len(pushOfValues(l, 0, 100).appendTo(nil, l.config.Plan)))
	check(t, consume(t.Context(), l, 1))

	ctx, cancel := context.WithTimeout(t.Context(), backlogPause)
	defer cancel()
	if err := consume(ctx, l, 2); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with the backlog half full, the connector did not wait: %v", err)
	}
	appended, err := l.Append(pushOfValues(l, -1), store.Key{})
	if err != nil || appended.FirstID != 2 {
		t.Errorf("the push became batch %d, %v; want batch 2", appended.FirstID, err)
	}
}

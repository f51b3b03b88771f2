package log

import (
	"context"
	"log/slog"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	poolBytes = 1 << 20
	// A push of largeRows tuples takes at least pushBytes in memory, and a few hundred bytes in the log.
	largeRows = 50_000
	pushBytes = 8 * largeRows
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLog returns the empty log of a job whose tuples have one int.
func newLog(t *testing.T) *Log {
	p, err := steps.Build([]byte("{name: t, sources: {s: {fields: {n: int}}}}"), plan.Options{})
	check(t, err)
	db, err := store.Open(t.Context(), pgtest.Database(t), "test")
	check(t, err)
	t.Cleanup(db.Close)
	job, err := db.CreateJob(t.Context(), p.Name, string(p.Definition), p.Layout(), nil)
	check(t, err)
	logger := slog.New(slog.DiscardHandler)
	group := background.NewGroup(logger)
	t.Cleanup(func() { group.Stop(0) })
	return New(Config{Store: db, Group: group, Logger: logger, Job: job.ID, Version: 1, Plan: p, MaxBacklog: 1 << 30, Memory: memory.NewPool(poolBytes)})
}

func openReader(l *Log) *Reader {
	return l.OpenReader(func(ctx context.Context, call func(context.Context) error) error { return call(ctx) })
}

// largePush returns an entry whose tuples all have this value.
func largePush(l *Log, value int64) *Entry {
	table := column.NewTable(l.config.Plan.Sources[0].Node.Schema)
	table.Cols[0].Ints, table.Len = slices.Repeat([]int64{value}, largeRows), largeRows
	return &Entry{Kind: KindPush, Sources: []*column.Table{table}}
}

// appendRecord appends sections of one batch each as one record, as the appender does with concurrent pushes.
func appendRecord(t *testing.T, l *Log, sections ...[]byte) {
	run := store.Run{Job: l.config.Job, Version: 1, MaxBacklog: 1 << 30, Batches: int64(len(sections)), Data: encodeRecord(nil, 0, sections...)}
	_, _, err := l.config.Store.Append(t.Context(), run)
	check(t, err)
}

// readLargePushes reads the batches in a range, each of which must have its id as its value. It returns the most that the
// pool held meanwhile.
func readLargePushes(t *testing.T, r *Reader, first, last, accepted store.BatchID) (peak int64) {
	for id := first; id <= last; id++ {
		e, err := r.Seek(t.Context(), id, accepted)
		check(t, err)
		check(t, e.Unreadable)
		if values := e.Batch(id).Sources[0].Cols[0].Ints; len(values) != largeRows || values[0] != int64(id) {
			t.Fatalf("batch %d has %d tuples of the value %d", id, len(values), values[0])
		}
		held := r.log.config.Memory.Held()
		if held < pushBytes {
			t.Fatalf("the pool holds %d bytes, which leaves out batch %d", held, id)
		}
		peak = max(peak, held)
	}
	return peak
}

func TestBacklogThatCompressesWellIsDecodedOneEntryAtATime(t *testing.T) {
	t.Parallel()
	const pushes = 64
	for name, perRecord := range map[string]int{"a record for each push": 1, "one record for all": pushes} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLog(t)
			var sections [][]byte
			for id := range int64(pushes) {
				sections = append(sections, largePush(l, id+1).appendTo(nil, l.config.Plan))
			}
			for record := range slices.Chunk(sections, perRecord) {
				appendRecord(t, l, record...)
			}
			r := openReader(l)
			// The reader starts where a commit has left off, which can be inside a record.
			if peak := readLargePushes(t, r, 3, pushes, pushes); peak > poolBytes {
				t.Errorf("the reader held %d bytes of a pool of %d", peak, poolBytes)
			}
			r.Close()
			if held := l.config.Memory.Held(); held != 0 {
				t.Errorf("the pool holds %d bytes after Close", held)
			}
		})
	}
}

func TestTailKeepsToItsPoolAndTheRestIsReadBack(t *testing.T) {
	t.Parallel()
	const pushes = 16
	l := newLog(t)
	r := openReader(l)
	defer r.Close()
	for id := range int64(pushes) {
		_, err := l.Append(largePush(l, id+1), store.Key{})
		check(t, err)
	}
	if held := l.config.Memory.Held(); held < pushBytes || held > poolBytes {
		t.Errorf("the tail holds %d bytes of a pool of %d", held, poolBytes)
	}
	if peak := readLargePushes(t, r, 1, pushes, pushes); peak > poolBytes {
		t.Errorf("the reader held %d bytes of a pool of %d", peak, poolBytes)
	}
}

func TestReaderThatIsUsedAfterCloseChargesNothing(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	appendRecord(t, l, largePush(l, 1).appendTo(nil, l.config.Plan))
	r := openReader(l)
	r.Close()
	_, err := r.Seek(t.Context(), 1, 1)
	check(t, err)
	if held := l.config.Memory.Held(); held != 0 {
		t.Errorf("the pool holds %d bytes", held)
	}
}

func TestEntriesBeforeAnUnreadableOneInItsRecordAreRead(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	push := func(id int64) []byte { return largePush(l, id).appendTo(nil, l.config.Plan) }
	unknownKind := []byte{0, 0, 0, 1, 99}
	appendRecord(t, l, push(1), unknownKind, push(3))
	appendRecord(t, l, push(4))
	r := openReader(l)
	defer r.Close()
	readLargePushes(t, r, 1, 1, 4)
	e, err := r.Seek(t.Context(), 2, 4)
	check(t, err)
	if e.Unreadable == nil || e.FirstID != 2 || e.LastID() != 3 {
		t.Fatalf("batches %d to %d have the error %v, and 2 to 3 should be unreadable", e.FirstID, e.LastID(), e.Unreadable)
	}
	readLargePushes(t, r, 4, 4, 4)
}

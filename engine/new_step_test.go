package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

// This file adds a step that tine does not have, to show that a step is one file and one line in a registry.
//
//	remind: {key: [user], after: 10s, most: 2}
//
// It numbers the tuples of each key, and emits the key, the time and the number after a delay. If a key has too many
// reminders waiting, its earliest is cancelled. The numbers are keyed state, the reminders are timers, and the earliest
// is found in ordered state.

func registryWithRemind() plan.Registry {
	registry := steps.Registry()
	registry.Steps = append(registry.Steps, plan.NewStepKind[remindStep]("remind", "Emits each tuple's key after a delay."))
	return registry
}

type remindStep struct {
	Key   []topology.Name
	After time.Duration
	Most  int
}

func (s *remindStep) Form() topology.Form {
	return topology.Object(
		topology.Required("key", "The fields that say whom to remind.", topology.References(&s.Key)),
		topology.Required("after", "The delay.", topology.Duration(&s.After)),
		topology.Required("most", "How many reminders a key can have waiting.", topology.Count(&s.Most, 100)),
	)
}

func (s *remindStep) Check(c *plan.Checker) plan.Tuples {
	key, keyFields := c.Pick(s.Key)
	schema := c.AppendFields(keyFields, []plan.NamedField{
		{Name: topology.Name{Text: "due", At: c.At}, Value: column.Timestamp.Type()},
		{Name: topology.Name{Text: "number", At: c.At}, Value: column.Int.Type()},
	})
	op := &remind{key: key, after: s.After, most: s.Most}
	out := c.Replace(op, schema, plan.Gather(key, plan.Global))
	op.counts = c.AddInternalState(out.Node, "counts", &plan.State{
		Columns:  append(slices.Clip(keyFields), column.Field{Name: "count", Type: column.Int.Type()}),
		KeyCount: len(key), ValueCount: 1, PartitionedBy: len(key),
	})
	op.reminders = c.AddInternalState(out.Node, "reminders", &plan.State{Columns: schema, KeyCount: len(schema), PartitionedBy: len(key)})
	return out
}

type remind struct {
	key               []int
	after             time.Duration
	most              int
	counts, reminders *plan.State
}

func (op *remind) Traits(*plan.Node) plan.Traits {
	return plan.Traits{
		Kind: plan.SpansBatches, EmitsWithoutInput: true,
		Lineage: func(int) plan.Lineage { return plan.Lineage{From: op.key} },
	}
}

func (op *remind) Reads(r *plan.Reads) { r.Fields(op.key...) }

type remindOperator struct {
	*exec.Context
	op                *remind
	counts, reminders *exec.KeyedState
	byKey             *exec.OrderedState
	timers            *exec.Timers
	keys, wholeRows   exec.KeyEncoder
	row               *column.Table
}

func (op *remind) NewOperator(c *exec.Context) exec.Operator {
	o := &remindOperator{
		Context: c, op: op, counts: c.KeyedState(op.counts), reminders: c.KeyedState(op.reminders),
		byKey: c.OrderedState(op.reminders, len(op.key)), timers: c.Timers(op.reminders, len(op.key)),
		keys: exec.NewKeyEncoder(op.key), wholeRows: exec.NewKeyEncoder(exec.Positions(len(c.Node.Schema))),
		row: column.NewTable(c.Node.Schema),
	}
	clock := c.Clock(func() exec.Clock { return &remindClock{} }).(*remindClock)
	clock.partitions = append(clock.partitions, o.timers)
	return o
}

// Receive takes one tuple at a time, since each may cancel the reminder of the one before.
func (o *remindOperator) Receive(_ int, rows column.Rows) error {
	for one := range slices.Chunk(rows.Sel, 1) {
		rows.Sel = one
		key := o.keys.Encode(rows)
		number, err := o.count(key, int(one[0]))
		if err != nil {
			return err
		}
		if err := o.cancelEarliestIfFull(key); err != nil {
			return err
		}
		if err := o.setReminder(one, number); err != nil {
			return err
		}
	}
	return nil
}

func (o *remindOperator) count(key *column.Vector, row int) (int64, error) {
	slots, err := o.counts.Find(o.Ctx(), key)
	if err != nil {
		return 0, err
	}
	slot, field, count := slots[0], len(o.op.key), int64(1)
	if o.counts.Slots[slot].Exists {
		count += o.counts.Rows.Cols[field].Ints[slot]
	}
	o.counts.SetRow(slot, o.keys.Fields, row)
	o.counts.SetInt(slot, field, count)
	o.counts.MarkChanged(slot, o.Batch(), true)
	return count, o.counts.MakeRoom(o.Ctx())
}

func (o *remindOperator) cancelEarliestIfFull(key *column.Vector) error {
	found, err := o.byKey.Seek(o.Ctx(), exec.Seeks{Groups: key, Limit: o.op.most})
	if err != nil {
		return err
	}
	if waiting := found.Of(0); len(waiting) == o.op.most {
		o.reminders.MarkChanged(waiting[0], o.Batch(), false)
	}
	return nil
}

func (o *remindOperator) setReminder(tuple column.Selection, number int64) error {
	o.row.Reset()
	for i, field := range o.keys.Fields {
		o.row.Cols[i].AppendRows(field, tuple)
	}
	o.row.Cols[len(o.op.key)].AppendInt(o.Batch().Now + o.op.after.Microseconds())
	o.row.Cols[len(o.op.key)+1].AppendInt(number)
	o.row.Len = 1
	slots, err := o.reminders.Find(o.Ctx(), o.wholeRows.Encode(o.row.Rows()))
	if err != nil {
		return err
	}
	o.reminders.SetRow(slots[0], o.row.Cols, 0)
	o.reminders.MarkChanged(slots[0], o.Batch(), true)
	return o.reminders.MakeRoom(o.Ctx())
}

func (o *remindOperator) Finish() error {
	return o.timers.Fire(o.Ctx(), o.Batch().Now, func(slots []int32) error {
		due := column.NewTable(o.Node.Schema)
		due.Append(column.Rows{Cols: o.reminders.Rows.Cols, Sel: slots})
		for _, slot := range slots {
			o.reminders.MarkChanged(slot, o.Batch(), false)
		}
		return exec.EmitTable(due, 0, due.Len, o.VectorSize(), o.Emit)
	})
}

// remindClock asks for a tick when the first timer of any partition is due.
type remindClock struct {
	partitions []*exec.Timers
	due        int64
}

func (c *remindClock) Refresh(ctx context.Context) error {
	c.due = Never
	for _, timers := range c.partitions {
		earliest, err := timers.Earliest(ctx, Never)
		if err != nil {
			return err
		}
		c.due = min(c.due, earliest)
	}
	return nil
}

func (c *remindClock) Due() int64            { return c.due }
func (c *remindClock) DueAfter(Uptime) int64 { return c.due }
func (*remindClock) StartBatch() error       { return nil }
func (*remindClock) FinishBatch()            {}
func (*remindClock) Watermark() int64        { return Never }
func (*remindClock) SilentSince() int64      { return Never }

func buildWithRemind(rest string) (*plan.Plan, error) {
	document := "name: t\nsources: {s: {fields: {user: text, page: text}}}\n" + rest
	return plan.Build([]byte(document), registryWithRemind(), plan.Options{})
}

func mustBuildReminders(t *testing.T, step string) *plan.Plan {
	t.Helper()
	p, err := buildWithRemind("streams: {x: {from: s, steps: [" + step + ", {parallelism_hint: 3}, {output: reminders}]}}")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const remindTwice = "{remind: {key: [user], after: 10s, most: 2}}"

func TestANewStepRunsWithKeyedStateOrderedStateAndTimers(t *testing.T) {
	p := mustBuildReminders(t, remindTwice)
	const second = int64(time.Second / time.Microsecond)
	batches := []struct {
		at      int64
		users   []string // A batch with none is a tick.
		nextDue int64
	}{
		{0, []string{"ann", "bob"}, 10 * second},
		{1 * second, []string{"ann", "ann"}, 10 * second},
		{10 * second, nil, 11 * second},
		{11 * second, nil, Never},
		{12 * second, []string{"bob"}, 22 * second},
		{30 * second, nil, Never},
	}
	for _, between := range []string{"nothing", "eviction", "restart"} {
		t.Run(between+" between batches", func(t *testing.T) {
			db := newCommitted(t)
			e := New(p, db, Options{})
			for i, b := range batches {
				batch := &Batch{ID: BatchID(i + 1), Tick: true}
				if b.users != nil {
					batch = batchOf(t, p, i+1, pushOfUsers(t, b.users))
				}
				batch.Now = b.at
				if err := e.Run(t.Context(), batch); err != nil {
					t.Fatal(err)
				}
				db.apply(e.Take())
				e.Confirm()
				switch between {
				case "eviction":
					e.Trim(0)
				case "restart":
					e = New(p, db, Options{})
				}
				if due, err := e.NextDue(t.Context()); err != nil || due != b.nextDue {
					t.Fatalf("after batch %d, the next tick is due at %d (%v), want %d", i+1, due, err, b.nextDue)
				}
			}
			wantLines(t, "the reminders", db.feeds["reminders"],
				`3 {"user":"bob","due":"1970-01-01T00:00:10Z","number":1}`,
				`4 {"user":"ann","due":"1970-01-01T00:00:11Z","number":2}`,
				`4 {"user":"ann","due":"1970-01-01T00:00:11Z","number":3}`,
				`6 {"user":"bob","due":"1970-01-01T00:00:22Z","number":2}`)
		})
	}
}

func pushOfUsers(t *testing.T, users []string) string {
	var tuples []map[string]string
	for _, user := range users {
		tuples = append(tuples, map[string]string{"user": user, "page": "/"})
	}
	body, err := json.Marshal(map[string]any{"s": tuples})
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestANewStepIsInTheSchema(t *testing.T) {
	var schema struct {
		Definitions struct {
			Step struct {
				Properties map[string]struct {
					Description string
					Required    []string
				}
			}
		}
	}
	if err := json.Unmarshal(topology.JSONSchema(registryWithRemind().Steps), &schema); err != nil {
		t.Fatal(err)
	}
	got := schema.Definitions.Step.Properties["remind"]
	wantLines(t, "its description and keys", append([]string{got.Description}, got.Required...),
		"Emits each tuple's key after a delay.", "key", "after", "most")
}

func TestANewStepIsCheckedLikeAnyOther(t *testing.T) {
	for rest, want := range map[string]string{
		"streams: {x: {from: s, steps: [{remnid: {}}]}}":                               `3:33: streams.x.steps[0]: unknown step "remnid"; did you mean "remind"?`,
		"streams: {x: {from: s, steps: [{remind: {key: [user], most: 1}}]}}":           `3:41: streams.x.steps[0]: "remind" needs the key "after"`,
		"streams: {x: {from: s, steps: [{remind: {key: [usr], after: 1s, most: 1}}]}}": `3:48: streams.x.steps[0]: unknown field "usr"; did you mean "user"?`,
		"queries: {q: {fields: {user: text}, steps: [" + remindTwice + "]}}":           `3:45: queries.q.steps[0]: a query only reads, and remind writes; move it to a stream`,
	} {
		if _, err := buildWithRemind(rest); fmt.Sprint(err) != want {
			t.Errorf("%s:\n got %v\nwant %s", rest, err, want)
		}
	}
}

func TestAnUpdateKeepsTheTablesOfANewStepUnlessTheStepChanges(t *testing.T) {
	old := mustBuildReminders(t, remindTwice).Layout()
	droppedBy := func(step string) (messages []string) {
		for _, loss := range layout.Compare(old, mustBuildReminders(t, step).Layout()).Dropped {
			messages = append(messages, loss.Message)
		}
		return messages
	}
	wantLines(t, "with a step before it", droppedBy("{filter: page <> ''}, "+remindTwice))
	wantLines(t, "with another delay", droppedBy("{remind: {key: [user], after: 1m, most: 2}}"),
		"streams.x.steps[0]: its counts, because the step is changed or removed",
		"streams.x.steps[0]: its reminders, because the step is changed or removed")
}

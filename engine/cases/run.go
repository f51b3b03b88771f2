package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

// Options set up a run. A zero field has its default.
type Options struct {
	Plan   plan.Options
	Engine engine.Options
	// Now is the now() of every batch. The default is the clock.
	Now time.Time
	// MaxBytes, unless 0, bounds the decoded input, the state rows written and the result.
	MaxBytes int
}

// Result is what a topology made of a case. Its rows are JSON objects.
type Result struct {
	// Refusal has the errors of an invalid topology, and then nothing else is set.
	Refusal  *topology.Error
	Plan     plan.Description
	Warnings []topology.Diagnostic
	// Ignored points at the first few keys in the case's rows that no field took, which may be misspelt, and at
	// what was left out of a body, such as a row of totals.
	Ignored []topology.Diagnostic
	// Batches has an entry for each of the case's batches, and Queries for each of its queries.
	Batches []BatchResult
	Queries [][]json.RawMessage
	States  map[string][]json.RawMessage
}

// BatchResult is what one push added to each output, and to the dead letters.
type BatchResult struct {
	// BatchID is the last of the batches that the push was cut into.
	BatchID     engine.BatchID
	Outputs     map[string][]json.RawMessage
	DeadLetters []DeadLetter
}

// DeadLetter is a tuple that left its stream, and why.
type DeadLetter struct {
	BatchID           engine.BatchID
	Step, Code, Error string
	Tuple             json.RawMessage
}

// Run runs a case in memory. Its error is a *topology.Error for rows or names that do not fit the topology,
// an *engine.StepError, ErrTooLarge, or the context's.
func Run(ctx context.Context, c *Case, options Options) (*Result, error) {
	p, err := c.build(options.Plan)
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		return &Result{Refusal: refusal}, nil
	}
	if err != nil {
		return nil, err
	}
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	spent := &budget{limit: options.MaxBytes}
	in, err := decodeInput(ctx, c, p, spent)
	if err != nil {
		return nil, err
	}
	r := &run{plan: p, options: options, budget: spent, states: newMemory(p)}
	r.engine = engine.New(p, r.states, options.Engine)
	return r.all(ctx, c.Batches, in)
}

func (c *Case) build(options plan.Options) (*plan.Plan, error) {
	options.DefaultName = cmp.Or(options.DefaultName, "case")
	if c.Topology == nil {
		return steps.Build(c.TopologyFile, options)
	}
	return steps.BuildNode(c.Topology, c.file, options)
}

// run stands in for a job: it commits each batch's changes to memory as soon as the batch has run.
type run struct {
	plan    *plan.Plan
	options Options
	engine  *engine.Engine
	states  memory
	batchID engine.BatchID
	budget  *budget
}

func (r *run) all(ctx context.Context, batches []Batch, in *input) (*Result, error) {
	result := &Result{Plan: r.plan.Describe(), Warnings: r.plan.Warnings, Ignored: in.ignored, States: map[string][]json.RawMessage{}}
	if seeds := engine.Seed(ctx, r.plan, r.options.Now.UnixMicro()); seeds != nil {
		if err := r.apply(seeds, new(r.newBatchResult())); err != nil {
			return nil, err
		}
	}
	for i, batch := range batches {
		added := r.newBatchResult()
		if batch.Pushes() {
			if err := r.push(ctx, in.pushes[i], batch.Watermark, &added); err != nil {
				return nil, err
			}
		}
		for _, d := range in.deletions[i] {
			if err := r.delete(ctx, d, &added); err != nil {
				return nil, err
			}
		}
		added.BatchID = r.batchID
		result.Batches = append(result.Batches, added)
	}
	for _, call := range in.calls {
		schema, table, err := engine.Query(ctx, call.query, call.args, r.batchID, r.options.Now.UnixMicro(), r.states, r.options.Engine)
		if err != nil {
			return nil, err
		}
		result.Queries = append(result.Queries, r.tuples(schema, table))
	}
	for _, state := range r.plan.States {
		if !state.Internal {
			result.States[state.Name] = r.rowsOf(state)
		}
	}
	if err := r.budget.check(); err != nil {
		return nil, err
	}
	return result, nil
}

func (r *run) newBatchResult() BatchResult {
	added := BatchResult{Outputs: map[string][]json.RawMessage{}}
	for _, output := range r.plan.Outputs {
		added.Outputs[output.Name] = []json.RawMessage{}
		r.budget.bytes += entryBytes
	}
	return added
}

// rowsOf returns a state's rows in the order in which a read gives them.
func (r *run) rowsOf(state *plan.State) []json.RawMessage {
	fields, shown := state.Visible()
	rows := r.states.byKey(state, 0)
	order := slices.Clone(column.All(rows.Len))
	if state.IsView() {
		slices.SortStableFunc(order, func(a, b int32) int {
			return column.CompareRows(state.View.Order, rows.Cols, int(a), rows.Cols, int(b))
		})
	}
	sorted := column.NewTable(fields)
	sorted.Append(column.Rows{Cols: column.Pick(rows.Cols, shown), Sel: order})
	return r.tuples(fields, sorted)
}

// delete takes a batch id, and removes the rows behind the engine's back, as a job does. Only the views are told of them.
func (r *run) delete(ctx context.Context, d deletion, added *BatchResult) error {
	r.batchID++
	keys, removed := column.NewVector(column.Bytes.Type()), column.NewStateRows(d.state.Columns)
	column.EncodeKeys(keys, d.keys.Cols, column.All(d.keys.Len))
	for row := range keys.Len() {
		key := string(column.StoredKey(keys.Text(row)))
		if stored, exists := r.states[d.state.Index][key]; exists {
			stored.appendTo(removed)
			delete(r.states[d.state.Index], key)
		}
	}
	r.engine.Forget(d.state)
	batch := &engine.Batch{ID: r.batchID, Now: r.options.Now.UnixMicro(), Amendments: func(yield func(engine.Amendment, error) bool) {
		yield(engine.Amendment{State: d.state, Rows: removed.Rows(), IsRemoval: true}, nil)
	}}
	if err := r.engine.Run(ctx, batch); err != nil {
		return err
	}
	return r.commit(added)
}

func (r *run) push(ctx context.Context, tables []*column.Table, watermark *int64, added *BatchResult) error {
	parts := engine.CountBatches(tables, r.plan.BatchSize)
	for index := range parts {
		r.batchID++
		batch := &engine.Batch{ID: r.batchID, Now: r.options.Now.UnixMicro(), Sources: engine.CutBatch(tables, r.plan.BatchSize, index)}
		if r.options.Engine.MaxFanOut == 0 {
			// This is as on a server with default flags. Any other limit guards the caller, and must not change a result.
			batch.FanOutLimit, batch.MeasureFanOut = engine.DefaultMaxFanOut, true
		}
		if index == parts-1 {
			batch.Watermark = watermark
		}
		if err := cmp.Or(ctx.Err(), r.engine.Run(ctx, batch)); err != nil {
			return err
		}
		if err := r.commit(added); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) commit(added *BatchResult) error {
	defer r.engine.Confirm()
	return r.apply(r.engine.Take(), added)
}

func (r *run) apply(changes *engine.Changes, added *BatchResult) error {
	for _, changed := range changes.States {
		r.budget.bytes += r.states.apply(changed)
	}
	for _, chunk := range changes.Chunks {
		schema, table, err := codec.DecodeChunk(chunk.Data)
		if err != nil {
			return err
		}
		if chunk.Feed == engine.DeadLetterFeed {
			r.budget.bytes += table.Size()
			added.DeadLetters = append(added.DeadLetters, deadLetters(chunk.BatchID, table)...)
		} else {
			added.Outputs[chunk.Feed] = append(added.Outputs[chunk.Feed], r.tuples(schema, table)...)
		}
		if err := r.budget.check(); err != nil {
			return err
		}
	}
	return r.budget.check()
}

// tuples stops short once the run is too large, which the budget then reports.
func (r *run) tuples(schema column.Schema, table *column.Table) []json.RawMessage {
	tuples := make([]json.RawMessage, 0, table.Len)
	for row := 0; row < table.Len && r.budget.check() == nil; row++ {
		tuples = append(tuples, codec.AppendTuple(nil, schema, table.Cols, row))
		r.budget.bytes += len(tuples[row])
	}
	return tuples
}

// deadLetters reads a table of engine.DeadLetterSchema.
func deadLetters(batchID engine.BatchID, table *column.Table) []DeadLetter {
	letters := make([]DeadLetter, table.Len)
	for row := range letters {
		letter := engine.DeadLetterAt(table, row)
		letters[row] = DeadLetter{batchID, letter.Step, letter.Code, letter.Error, letter.Tuple}
	}
	return letters
}

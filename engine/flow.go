package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// flow is the coordinator: it takes each batch through the stages of its batch groups, upstream first.
type flow struct {
	plan    *plan.Flow
	options Options
	// strict is set for a query, which fails where a stream would make a dead letter.
	strict  bool
	stateOf func(*plan.State) *state
	live    liveness
	stages  []*stage
	// sites has, for each node, its site in each partition.
	sites [][]*site
	// senders has, for each node, the sites that do part of its work before tuples move.
	senders [][]*site
	loops   []*loop
	// A batch finishes in the phases from 0 to lastPhase, between which loops run. phase is the present one.
	phase, lastPhase int

	batch batchContext
	// runs says which nodes the batch runs.
	runs   []bool
	named  []bool // by batch group
	clocks []*clock
	// rejected holds the dead letters that a batch brings with it.
	rejected feed
	// anyChunks spares most batches the walk over every site.
	anyChunks atomic.Bool
}

// batchContext lives as long as a batch, and is shared by all partitions.
type batchContext struct {
	*Batch
	ctx    context.Context
	fanOut atomic.Int64
}

// maxScratchValues shortens the vectors of a flow whose expressions have thousands of parts, each with a vector.
const maxScratchValues = 8 << 20

func newFlow(p *plan.Flow, options Options, strict bool, stateOf func(*plan.State) *state) *flow {
	f := &flow{
		plan: p, options: options, strict: strict, stateOf: stateOf, live: analyse(p, strict),
		sites: make([][]*site, len(p.Nodes)), senders: make([][]*site, len(p.Nodes)),
		runs: make([]bool, len(p.Nodes)), named: make([]bool, len(p.BatchGroups)),
		rejected: feed{schema: DeadLetterSchema},
	}
	f.options.VectorSize = min(options.VectorSize, 1+maxScratchValues/(1+f.live.vectors))
	for _, definition := range p.Stages {
		f.stages = append(f.stages, newStage(f, definition))
	}
	for _, node := range p.Nodes {
		for input := range node.Inputs {
			f.connect(node, input)
		}
	}
	if len(p.Loops) > 0 {
		f.prepareLoops()
	}
	return f
}

// connect joins one of a node's inputs to it: by a call within a stage, and by an exchange between two.
func (f *flow) connect(node *plan.Node, input int) {
	edge := node.Inputs[input]
	if edge.Grouping != plan.Fused {
		newExchange(f, node, input)
		return
	}
	for index, from := range f.sites[edge.From.ID] {
		from.readers = append(from.readers, f.sites[node.ID][index].inlet(input))
	}
}

// collect makes each partition keep the tuples that leave the node.
func (f *flow) collect(node *plan.Node) []*column.Table {
	var parts []*column.Table
	for _, s := range f.sites[node.ID] {
		part := column.NewTable(node.Schema)
		parts = append(parts, part)
		s.readers = append(s.readers, func(rows column.Rows) error {
			part.Append(rows)
			return s.hold(part.Size())
		})
	}
	return parts
}

func (f *flow) run(ctx context.Context, batch *Batch) error {
	f.batch.Batch, f.batch.ctx, f.phase = batch, ctx, 0
	f.batch.fanOut.Store(0)
	defer func() { f.batch.Batch, f.batch.ctx = nil, nil }()

	f.chooseNodes(batch)
	for _, c := range f.clocks {
		c.start()
	}
	// Every stage starts before any runs, since a later one may get tuples while an earlier one is still at work.
	if err := f.eachStage((*stage).start); err != nil {
		return err
	}
	if batch.Partials != nil {
		if err := f.foldPartials(batch.Partials); err != nil {
			return err
		}
	}
	for ; f.phase <= f.lastPhase; f.phase++ {
		if err := f.runPhase(); err != nil {
			return err
		}
	}
	for _, c := range f.clocks {
		if f.isRun(c.node) {
			c.finish()
		}
	}
	return nil
}

func (f *flow) runPhase() error {
	for _, l := range f.loops {
		if l.phase == f.phase {
			if err := l.run(); err != nil {
				return err
			}
		}
	}
	return f.eachStage((*stage).finish)
}

func (f *flow) eachStage(work func(*stage) error) error {
	for _, s := range f.stages {
		if slices.ContainsFunc(s.plan.Nodes, f.isRun) {
			if err := work(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *flow) isRun(node *plan.Node) bool { return f.runs[node.ID] }

// chooseNodes picks the batch groups of the sources that a push names, or a tick's due windows and all after them.
func (f *flow) chooseNodes(batch *Batch) {
	clear(f.named)
	clear(f.runs)
	for _, node := range f.plan.Nodes {
		if spout, ok := node.Op.(*plan.Spout); ok && spout.Source < len(batch.Sources) && batch.Sources[spout.Source] != nil {
			f.named[node.Stage.BatchGroup] = true
		}
	}
	for _, c := range f.clocks {
		f.runs[c.node.ID] = batch.Tick && c.due() <= batch.Now
	}
	for _, node := range f.plan.Nodes {
		f.runs[node.ID] = f.runs[node.ID] || f.named[node.Stage.BatchGroup] ||
			batch.Tick && slices.ContainsFunc(node.Inputs, func(edge plan.Edge) bool { return f.isRun(edge.From) })
	}
}

// appendChunks appends what the batch added to the feeds: dead letters in the order of steps, then of partitions.
func (f *flow) appendChunks(chunks []FeedChunk, batch *Batch) []FeedChunk {
	if !f.anyChunks.Swap(false) && len(batch.Rejected) == 0 {
		return chunks
	}
	for _, letter := range batch.Rejected {
		f.rejected.addDeadLetter(letter)
	}
	dead := FeedChunk{Feed: DeadLetterFeed, BatchID: batch.ID}
	chunks = f.rejected.drain(chunks, &dead)
	for _, node := range f.plan.Nodes {
		for _, s := range f.senders[node.ID] {
			chunks = s.deadLetters.drain(chunks, &dead)
		}
		output := FeedChunk{BatchID: batch.ID}
		for _, s := range f.sites[node.ID] {
			chunks = s.deadLetters.drain(chunks, &dead)
			if step, ok := s.step.(*outputStep); ok {
				output.Feed = step.name
				chunks = step.feed.drain(chunks, &output)
			}
		}
	}
	return chunks
}

func (f *flow) takeCounts() []StepCounts {
	counts := make([]StepCounts, len(f.sites))
	for id, sites := range f.sites {
		total := &counts[id]
		for _, s := range sites {
			total.In, total.Out, total.Failed = total.In+s.counts.In, total.Out+s.counts.Out, total.Failed+s.counts.Failed
			s.counts = StepCounts{}
		}
		// A sender passes on its tuples, or their partial results, which its step has counted in their place.
		for _, s := range f.senders[id] {
			total.In, total.Failed = total.In+s.counts.In-s.counts.Out, total.Failed+s.counts.Failed
			s.counts = StepCounts{}
		}
	}
	return counts
}

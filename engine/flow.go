package engine

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// flow is the coordinator: it takes each batch through the stages of its batch groups, upstream first.
type flow struct {
	*exec.Runtime
	plan   *plan.Flow
	stages []*stage
	// tasks has, for each node, its task in each partition.
	tasks [][]*task
	// senders has, for each node, the sites that do part of its work before tuples move.
	senders [][]*task
	loops   []*loop
	// A batch finishes in the phases from 0 to lastPhase, between which loops run. phase is the present one.
	phase, lastPhase int

	// runs says which nodes the batch runs.
	runs  []bool
	named []bool // by batch group
	// rejected holds the dead letters that a batch brings with it.
	rejected exec.Feed
}

// maxScratchValues shortens the vectors of a flow whose expressions have thousands of parts, each with a vector.
const maxScratchValues = 8 << 20

func newFlow(p *plan.Flow, options Options, m *exec.Memory, query *exec.Query, stateOf func(*plan.State) *exec.State) *flow {
	live, vectors := analyse(p, query != nil)
	f := &flow{
		Runtime: &exec.Runtime{Options: options, Memory: m, Query: query, StateOf: stateOf, Live: live}, plan: p,
		tasks: make([][]*task, len(p.Nodes)), senders: make([][]*task, len(p.Nodes)),
		runs: make([]bool, len(p.Nodes)), named: make([]bool, len(p.BatchGroups)),
		rejected: exec.Feed{Schema: DeadLetterSchema},
	}
	f.Options.VectorSize = min(options.VectorSize, 1+maxScratchValues/(1+vectors))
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
	f.guardExpansions()
	return f
}

// connect joins one of a node's inputs to it: by a call within a stage, and by an exchange between two.
func (f *flow) connect(node *plan.Node, input int) {
	edge := node.Inputs[input]
	if edge.Grouping != plan.Fused {
		newExchange(f, node, input)
		return
	}
	for index, from := range f.tasks[edge.From.ID] {
		from.Readers = append(from.Readers, f.tasks[node.ID][index].Input(input))
	}
}

func (f *flow) run(ctx context.Context, batch *Batch) error {
	f.BeginBatch(ctx, batch)
	defer f.EndBatch()

	f.phase = 0
	f.chooseNodes(batch)
	for _, c := range f.Clocks {
		if err := c.StartBatch(); err != nil {
			return err
		}
	}
	// Every stage starts before any runs, since a later one may get tuples while an earlier one is still at work.
	if err := f.eachStage((*stage).start); err != nil {
		return err
	}
	if batch.Partials != nil {
		if err := f.mergePartials(batch.Partials); err != nil {
			return err
		}
	}
	for ; f.phase <= f.lastPhase; f.phase++ {
		if err := f.runPhase(); err != nil {
			return err
		}
	}
	for _, c := range f.Clocks {
		if f.isRun(c.Node) {
			c.FinishBatch()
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
	for _, c := range f.Clocks {
		f.runs[c.Node.ID] = batch.Tick && c.Due() <= batch.Now
	}
	for _, node := range f.plan.Nodes {
		f.runs[node.ID] = f.runs[node.ID] || f.named[node.Stage.BatchGroup] ||
			batch.Tick && slices.ContainsFunc(node.Inputs, func(edge plan.Edge) bool { return f.isRun(edge.From) })
	}
}

// drainFeeds moves what the batch added to the feeds to the pending chunks: dead letters in the order of steps, then of partitions.
func (f *flow) drainFeeds(ctx context.Context, to *exec.PendingChunks, batch *Batch) error {
	if !f.AnyChunks.Swap(false) && len(batch.Rejected) == 0 {
		return nil
	}
	for _, letter := range batch.Rejected {
		f.rejected.AddDeadLetter(letter)
	}
	var err error
	drain := func(feed *exec.Feed, next *FeedChunk) {
		if err == nil {
			err = feed.Drain(ctx, to, next)
		}
	}
	dead := FeedChunk{BatchID: batch.ID}
	drain(&f.rejected, &dead)
	for _, node := range f.plan.Nodes {
		for _, s := range f.senders[node.ID] {
			drain(&s.DeadLetters, &dead)
		}
		output := FeedChunk{BatchID: batch.ID}
		for _, s := range f.tasks[node.ID] {
			drain(&s.DeadLetters, &dead)
			drain(&s.Output, &output)
		}
	}
	return err
}

func (f *flow) takeCounts() []StepCounts {
	counts := make([]StepCounts, len(f.tasks))
	for id, sites := range f.tasks {
		total := &counts[id]
		for _, s := range sites {
			total.In, total.Out, total.Failed = total.In+s.Counts.In, total.Out+s.Counts.Out, total.Failed+s.Counts.Failed
			s.Counts = StepCounts{}
		}
		// A sender passes on its tuples, or their partial results, which its step has counted in their place.
		for _, s := range f.senders[id] {
			total.In, total.Failed = total.In+s.Counts.In-s.Counts.Out, total.Failed+s.Counts.Failed
			s.Counts = StepCounts{}
		}
	}
	return counts
}

// countDuplicates returns how many tuples the dedupe steps took in and neither passed on nor made dead letters of.
func (f *flow) countDuplicates(counts []StepCounts) (duplicates int64) {
	for _, node := range f.plan.Nodes {
		if node.Traits.DropsDuplicates {
			duplicates += counts[node.ID].In - counts[node.ID].Out - counts[node.ID].Failed
		}
	}
	return duplicates
}

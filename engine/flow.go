package engine

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// flow takes each batch through the stages of a plan.Flow, upstream first. Trident calls this the coordinator.
type flow struct {
	*exec.Runtime
	plan   *plan.Flow
	stages []*stage
	// tasks has, for each node, its task in each partition.
	tasks [][]*task
	// senders has, for each node, the tasks that do part of its work before tuples move.
	senders [][]*task
	loops   []*loop
	// A batch finishes in the phases from 0 to lastPhase, between which loops run. phase is the present one.
	phase, lastPhase int

	// runs says, by node, whether the present batch runs it, and pushedGroups, by batch group, whether the batch is a
	// push to one of its sources.
	runs         []bool
	pushedGroups []bool
	// rejected holds the dead letters that a batch brings with it.
	rejected exec.Feed
	// beforeViews comes between the streams and the views. It is nil if there are no views.
	beforeViews func() error
}

// maxScratchValues bounds the values that all expressions of a flow keep between them. Each part of an expression has a
// vector, so a flow with thousands of parts gets shorter vectors.
const maxScratchValues = 8 << 20

func newFlow(p *plan.Flow, options Options, m *exec.Memory, query *exec.Query, stateOf func(*plan.State) *exec.State) *flow {
	live, vectors := findLiveFields(p, query != nil)
	f := &flow{
		Runtime: &exec.Runtime{Options: options, Memory: m, Query: query, StateOf: stateOf, Live: live}, plan: p,
		tasks: make([][]*task, len(p.Nodes)), senders: make([][]*task, len(p.Nodes)),
		runs: make([]bool, len(p.Nodes)), pushedGroups: make([]bool, len(p.BatchGroups)),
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
		from.Readers = append(from.Readers, f.tasks[node.ID][index].NewReceiver(input))
	}
}

func (f *flow) run(ctx context.Context, batch *Batch) error {
	f.BeginBatch(ctx, batch)
	defer f.EndBatch()

	f.phase = 0
	f.chooseNodes(batch)
	if batch.Retry != nil {
		defer f.beginRetry(batch.Retry)()
	}
	for _, c := range f.Clocks {
		if err := c.StartBatch(); err != nil {
			return err
		}
	}
	// Every stage starts before any runs, since a later one may get tuples while an earlier one is still at work.
	if err := f.eachStage((*stage).start); err != nil {
		return err
	}
	if batch.Erasure != nil {
		if err := f.erase(batch.Erasure); err != nil {
			return err
		}
	}
	if batch.Partials != nil {
		if err := f.mergePartials(batch.Partials); err != nil {
			return err
		}
	}
	if batch.Retry != nil {
		if err := f.sendRetried(batch.Retry); err != nil {
			return err
		}
	}
	for ; f.phase <= f.lastPhase; f.phase++ {
		if err := f.runPhase(); err != nil {
			return err
		}
	}
	for _, c := range f.Clocks {
		if f.runsNode(c.Node) {
			c.FinishBatch()
		}
	}
	return f.finishViews()
}

func (f *flow) runPhase() error {
	for _, l := range f.loops {
		if l.phase == f.phase {
			if err := l.run(); err != nil {
				return err
			}
		}
	}
	return f.eachStage(func(s *stage) error {
		if s.plan.IsForViews() {
			return nil
		}
		return s.finish()
	})
}

func (f *flow) eachStage(work func(*stage) error) error {
	for _, s := range f.stages {
		if s.sendsRetried || slices.ContainsFunc(s.plan.Nodes, f.runsNode) {
			if err := work(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *flow) runsNode(node *plan.Node) bool { return f.runs[node.ID] }

// chooseNodes decides which nodes a batch runs. A push runs every node that is connected to one of its sources. A tick
// runs the nodes whose clocks are due, and all after them. Views run in every batch.
func (f *flow) chooseNodes(batch *Batch) {
	clear(f.pushedGroups)
	clear(f.runs)
	for _, node := range f.plan.Nodes {
		if spout, ok := node.Op.(*plan.Spout); ok && spout.Source < len(batch.Sources) && batch.Sources[spout.Source] != nil {
			f.pushedGroups[node.Stage.BatchGroup] = true
		}
	}
	for _, c := range f.Clocks {
		f.runs[c.Node.ID] = batch.Tick && c.Due() <= batch.Now
	}
	for _, node := range f.plan.Nodes {
		runs := f.runs[node.ID] || f.pushedGroups[node.Stage.BatchGroup] || node.IsForViews() ||
			batch.Tick && slices.ContainsFunc(node.Inputs, func(edge plan.Edge) bool { return f.runsNode(edge.From) })
		f.runs[node.ID] = runs && !f.Options.Backfill.Skips(node)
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
		for _, t := range f.senders[node.ID] {
			drain(&t.DeadLetters, &dead)
		}
		output := FeedChunk{BatchID: batch.ID}
		for _, t := range f.tasks[node.ID] {
			drain(&t.DeadLetters, &dead)
			drain(&t.Output, &output)
		}
	}
	return err
}

func (f *flow) takeCounts() []StepCounts {
	counts := make([]StepCounts, len(f.tasks))
	for id, tasks := range f.tasks {
		total := &counts[id]
		for _, t := range tasks {
			total.In, total.Out, total.Failed = total.In+t.Counts.In, total.Out+t.Counts.Out, total.Failed+t.Counts.Failed
			t.Counts = StepCounts{}
		}
		// What a sender emits has been counted again as the input of its node. So only the difference is added, which
		// makes the node's input the tuples that came to the senders.
		for _, t := range f.senders[id] {
			total.In, total.Failed = total.In+t.Counts.In-t.Counts.Out, total.Failed+t.Counts.Failed
			t.Counts = StepCounts{}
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

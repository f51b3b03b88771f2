package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	// roundsPerCheck is how often a loop looks whether its batch has been cancelled.
	roundsPerCheck = 1024
	// maxWaitingInOrder is how many tuples wait for a loop to which they come already sorted. It is fixed, and not an
	// option, because a round ends there, which could otherwise change the order of results.
	maxWaitingInOrder = 8192
)

// loop makes tuples take turns between a lookup and the write of the same state, so that each sees what those before it
// wrote. See plan.Loop.
//
// A batch's tuples wait at gates, one on each edge into the loop, until all have come. The loop sorts them into the
// order of the push (see loop_positions.go) and lets them through in rounds, each of which is written before the next
// begins. In a vectorised loop, a round is the longest run of tuples of which no two share a key: the keys a, b, a, c
// make the rounds (a, b) and (a, c). In any other loop it is one tuple, with its copies if the loop shares turns.
//
// Rounds thus follow from the plan and the batch alone. They run on one goroutine, in the partitions that the tuples
// belong to.
type loop struct {
	flow  *flow
	plan  *plan.Loop
	ranks ranks
	// divergingLinks, in a loop that combines branches, has the ids of the links that lead to only some of its entries.
	// Tuples whose positions differ only from such a link on are copies of one tuple, and share a turn.
	divergingLinks map[int]bool
	// phase is the phase of the batch before which the loop runs.
	phase int
	gates []*gate
	// delayedWrites has the states in which some lookup must not see the writes of the present turn.
	delayedWrites []*exec.LoopWrites

	// bufferCount is the number of roundBuffers, and openBuffers has those with tuples of the present round.
	bufferCount int
	openBuffers []*roundBuffer

	// queue has the waiting tuples in the order of their turns, and usage has the keys that they use in each state.
	queue []waitingTuple
	usage map[*plan.State]*keyUsage
	// roundGates has the gates with tuples in the present round.
	roundGates []int32
}

// waitingTuple is a row of one of the loop's gates.
type waitingTuple struct{ gate, row int32 }

// keyUsage numbers the keys of one state that a batch uses.
type keyUsage struct {
	keys column.KeySet
	// usedUntil has, for each key, the place in the queue just after the last tuple that has used it.
	usedUntil []int
}

func (l *loop) run() error {
	// A batch's partial results go straight to their aggregate, past the gates, and so may have begun a round.
	if err := l.endRound(); err != nil {
		return err
	}
	l.sortQueue()
	if err := l.prepareKeys(); err != nil {
		return err
	}
	for start, round := 0, 1; start < len(l.queue); round++ {
		end := l.beginRound(start)
		if err := l.release(l.queue[start:end]); err != nil {
			return err
		}
		if err := l.endRound(); err != nil {
			return err
		}
		start = end
		if round%roundsPerCheck == 0 && l.flow.Ctx.Err() != nil {
			return l.flow.Ctx.Err()
		}
	}
	for _, g := range l.gates {
		g.reset()
	}
	return nil
}

// addInOrder is the receiver of a loop with one gate, to which tuples come in the order of their turns. It need not wait for
// all of them, so a large fan-out before the loop costs time and not memory.
func (l *loop) addInOrder(rows column.Rows) error {
	g := l.gates[0]
	for rest := rows.Sel; len(rest) > 0; rest = rest[len(rows.Sel):] {
		rows.Sel = rest[:min(len(rest), maxWaitingInOrder-g.tuples.Len)]
		if err := g.add(rows); err != nil {
			return err
		}
		if g.tuples.Len == maxWaitingInOrder {
			caller := g.Partition.Running
			if err := l.run(); err != nil {
				return err
			}
			g.Partition.Running = caller
		}
	}
	return nil
}

func (l *loop) sortQueue() {
	l.queue = l.queue[:0]
	for index, g := range l.gates {
		for row := range g.tuples.Len {
			l.queue = append(l.queue, waitingTuple{int32(index), int32(row)})
		}
	}
	byPosition := func(a, b waitingTuple) int {
		order, _ := l.compare(a, b)
		return cmp.Or(order, cmp.Compare(a.gate, b.gate), cmp.Compare(a.row, b.row))
	}
	slices.SortFunc(l.queue, byPosition)
}

func (l *loop) compare(a, b waitingTuple) (order int, copies bool) {
	return l.ranks.compare(l.positionOf(a), l.positionOf(b))
}

func (l *loop) positionOf(t waitingTuple) []byte { return l.gates[t.gate].positions.Text(int(t.row)) }

// endOfTurn returns the place in the queue after the last tuple that shares a turn with the one at start.
func (l *loop) endOfTurn(start int) int {
	end := start + 1
	if l.plan.SharesTurns {
		original := positionBefore(l.divergingLinks, l.positionOf(l.queue[start]))
		for end < len(l.queue) && bytes.HasPrefix(l.positionOf(l.queue[end]), original) {
			end++
		}
	}
	return end
}

// prepareKeys numbers the keys that the waiting tuples will use, as far as the gates can tell them. It also reads their
// rows into the cache at once, so that no round waits for Postgres.
func (l *loop) prepareKeys() error {
	if l.usage == nil {
		l.usage = map[*plan.State]*keyUsage{}
	}
	for _, usage := range l.usage {
		usage.keys.Reset()
		usage.usedUntil = usage.usedUntil[:0]
	}
	for _, g := range l.gates {
		for i := 0; i < len(g.keys) && g.tuples.Len > 0; i++ {
			if err := l.prepareKey(g, &g.keys[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loop) prepareKey(g *gate, key *gateKey) error {
	if l.usage[key.state] == nil {
		l.usage[key.state] = &keyUsage{}
	}
	usage, state := l.usage[key.state], l.flow.StateOf(key.state)
	lookups := state.Lookups
	if state.LoopWrites != nil {
		lookups = state.LoopWrites.Below()
	}
	key.usage, key.ids = usage, key.ids[:0]
	return exec.EmitTable(g.tuples, 0, g.tuples.Len, exec.DefaultVectorSize, func(rows column.Rows) error {
		keys := key.encoder.Encode(rows)
		if l.plan.Vectorised {
			key.ids = usage.keys.AddAll(key.ids, keys)
			usage.usedUntil = append(usage.usedUntil, make([]int, usage.keys.Len()-len(usage.usedUntil))...)
		}
		if lookups == nil {
			return nil
		}
		return lookups.Prefetch(l.flow.Ctx, keys)
	})
}

// beginRound returns the end of the round that begins at this place in the queue.
func (l *loop) beginRound(start int) int {
	if !l.plan.Vectorised {
		l.endTurnBefore(start)
		return l.endOfTurn(start)
	}
	for at := start; at < len(l.queue); at++ {
		keys, row := l.gates[l.queue[at].gate].keys, l.queue[at].row
		for i := range keys {
			if keys[i].usage.usedUntil[keys[i].ids[row]] > start {
				return at
			}
		}
		for i := range keys {
			keys[i].usage.usedUntil[keys[i].ids[row]] = at + 1
		}
	}
	return len(l.queue)
}

// endTurnBefore shows all lookups what has been written so far, unless the tuple at this place is a copy of the one
// before it. So if a tuple goes down two streams, each of which reads the state that the other writes, both see the
// rows as they were before that tuple.
func (l *loop) endTurnBefore(at int) {
	if len(l.delayedWrites) == 0 {
		return
	}
	if at > 0 {
		if _, copies := l.compare(l.queue[at-1], l.queue[at]); copies {
			return
		}
	}
	for _, written := range l.delayedWrites {
		written.EndTurn()
	}
}

func (l *loop) release(round []waitingTuple) error {
	l.roundGates = l.roundGates[:0]
	for _, tuple := range round {
		g := l.gates[tuple.gate]
		if len(g.round) == 0 {
			l.roundGates = append(l.roundGates, tuple.gate)
		}
		g.round = append(g.round, tuple.row)
	}
	slices.Sort(l.roundGates)
	for _, index := range l.roundGates {
		if err := l.gates[index].release(); err != nil {
			return err
		}
	}
	return nil
}

// endRound flushes what the loop's steps hold back, upstream first, since flushing one may give a later one something
// to hold.
func (l *loop) endRound() error {
	for len(l.openBuffers) > 0 {
		first := 0
		for i, b := range l.openBuffers {
			if b.rank < l.openBuffers[first].rank {
				first = i
			}
		}
		b := l.openBuffers[first]
		l.openBuffers = slices.Delete(l.openBuffers, first, first+1)
		if err := b.close(); err != nil {
			return err
		}
	}
	return nil
}

// roundBuffer is an operator or a queue in a loop that keeps tuples until the end of a round.
type roundBuffer struct {
	loop *loop
	task *task
	// rank is its place in topological order.
	rank   int
	isOpen bool
	flush  func() error
}

func (l *loop) newRoundBuffer(t *task, flush func() error) *roundBuffer {
	l.bufferCount++
	return &roundBuffer{loop: l, task: t, rank: l.bufferCount, flush: flush}
}

func (b *roundBuffer) open() {
	if !b.isOpen {
		b.isOpen, b.loop.openBuffers = true, append(b.loop.openBuffers, b)
	}
}

func (b *roundBuffer) close() (err error) {
	b.isOpen, b.task.Partition.Running = false, b.task.Context
	defer b.task.Partition.RecoverPanic(&err)
	return b.flush()
}

// roundOperator wraps an operator that emits in Finish, and starts and finishes it for each round in place of each
// batch.
type roundOperator struct {
	*roundBuffer
	inner exec.Operator
}

func (l *loop) finishEachRound(t *task) {
	t.Operator = roundOperator{l.newRoundBuffer(t, t.Operator.Finish), t.Operator}
}

func (roundOperator) Start() error { return nil }

func (roundOperator) Finish() error { return nil }

func (s roundOperator) Receive(input int, rows column.Rows) error {
	if err := s.begin(); err != nil {
		return err
	}
	return s.inner.Receive(input, rows)
}

// begin starts the step for the present round, unless that has been done.
func (s roundOperator) begin() error {
	if s.isOpen {
		return nil
	}
	s.open()
	return s.inner.Start()
}

// roundStarter wraps an operator, and starts some later ones in each round that reaches it, even if it passes no tuple
// on.
type roundStarter struct {
	exec.Operator
	later []roundOperator
}

func (s roundStarter) Receive(input int, rows column.Rows) error {
	for _, later := range s.later {
		if err := later.begin(); err != nil {
			return err
		}
	}
	return s.Operator.Receive(input, rows)
}

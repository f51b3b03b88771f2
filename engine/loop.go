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
	// mostWaitingInOrder is how many tuples wait for a loop to which they come in order. It ends a round, so it is no option.
	mostWaitingInOrder = 8192
)

// loop makes tuples take turns between a lookup and the write of the same state. See plan.Loop.
//
// A batch's tuples wait at gates until all have come, unless they are sure to come in order. The loop lines them up by
// their positions, and lets them through in rounds, each of which has been written before the next begins. A round is
// one tuple, with its copies if the loop shares turns, or, in a vectorised loop, the longest run of tuples of which no
// two share a key. Rounds thus follow from the plan and the batch alone. They run on one goroutine, in the partitions
// that the tuples belong to.
type loop struct {
	flow  *flow
	plan  *plan.Loop
	ranks ranks
	// partings, in a loop that combines branches, has the ids of the branches that lead to only some of its entries.
	partings map[int]bool
	// phase is the phase of the batch before which the loop runs.
	phase int
	gates []*gate
	// settling has the states that some lookup sees as they were before the present turn.
	settling []*exec.LoopWrites

	// holders counts the loop's holders, and opened has those with tuples of the present round.
	holders int
	opened  []*holder

	line   []waitingTuple
	claims map[*plan.State]*keyClaims
	// due has the gates with tuples in the present round.
	due []int32
}

// waitingTuple is a row of one of the loop's gates.
type waitingTuple struct{ gate, row int32 }

// keyClaims numbers the keys of one state that a batch uses.
type keyClaims struct {
	keys column.KeySet
	// after has, for each key, the place in the line just after the last tuple that has used it.
	after []int
}

func (l *loop) run() error {
	// Partial results of a load come to an aggregate in the loop by no gate.
	if err := l.endRound(); err != nil {
		return err
	}
	l.lineUp()
	if err := l.prepareKeys(); err != nil {
		return err
	}
	for start, round := 0, 1; start < len(l.line); round++ {
		end := l.beginRound(start)
		if err := l.release(l.line[start:end]); err != nil {
			return err
		}
		if err := l.endRound(); err != nil {
			return err
		}
		if start = end; round%roundsPerCheck == 0 && l.flow.Ctx.Err() != nil {
			return l.flow.Ctx.Err()
		}
	}
	for _, g := range l.gates {
		g.reset()
	}
	return nil
}

// addInOrder is the inlet of a loop with one gate, to which tuples come in the order of their turns. It need not wait for
// all of them, so a large fan-out before the loop costs time and not memory.
func (l *loop) addInOrder(rows column.Rows) error {
	g := l.gates[0]
	for rest := rows.Sel; len(rest) > 0; rest = rest[len(rows.Sel):] {
		rows.Sel = rest[:min(len(rest), mostWaitingInOrder-g.tuples.Len)]
		if err := g.add(rows); err != nil {
			return err
		}
		if g.tuples.Len == mostWaitingInOrder {
			caller := g.Partition.Running
			if err := l.run(); err != nil {
				return err
			}
			g.Partition.Running = caller
		}
	}
	return nil
}

func (l *loop) lineUp() {
	l.line = l.line[:0]
	for index, g := range l.gates {
		for row := range g.tuples.Len {
			l.line = append(l.line, waitingTuple{int32(index), int32(row)})
		}
	}
	byPosition := func(a, b waitingTuple) int {
		order, _ := l.compare(a, b)
		return cmp.Or(order, cmp.Compare(a.gate, b.gate), cmp.Compare(a.row, b.row))
	}
	slices.SortFunc(l.line, byPosition)
}

func (l *loop) compare(a, b waitingTuple) (order int, copies bool) {
	return l.ranks.compare(l.positionOf(a), l.positionOf(b))
}

func (l *loop) positionOf(t waitingTuple) []byte { return l.gates[t.gate].order.Text(int(t.row)) }

// endOfTurn returns the place in the line after the last tuple that shares a turn with the one at start.
func (l *loop) endOfTurn(start int) int {
	end := start + 1
	if l.plan.SharesTurns {
		original := positionBefore(l.partings, l.positionOf(l.line[start]))
		for end < len(l.line) && bytes.HasPrefix(l.positionOf(l.line[end]), original) {
			end++
		}
	}
	return end
}

// prepareKeys numbers the keys that the gates know. It also has their rows cached, so that no round waits for Postgres.
func (l *loop) prepareKeys() error {
	if l.claims == nil {
		l.claims = map[*plan.State]*keyClaims{}
	}
	for _, claims := range l.claims {
		claims.keys.Reset()
		claims.after = claims.after[:0]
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
	if l.claims[key.state] == nil {
		l.claims[key.state] = &keyClaims{}
	}
	claims, published := l.claims[key.state], l.flow.StateOf(key.state).Lookups
	key.claims, key.ids = claims, key.ids[:0]
	return exec.EmitTable(g.tuples, 0, g.tuples.Len, exec.DefaultVectorSize, func(rows column.Rows) error {
		keys := key.encoder.Encode(rows)
		if l.plan.Vectorised {
			key.ids = claims.keys.AddAll(key.ids, keys)
			claims.after = append(claims.after, make([]int, claims.keys.Len()-len(claims.after))...)
		}
		if published == nil {
			return nil
		}
		return published.Prefetch(l.flow.Ctx, keys)
	})
}

// beginRound returns the end of the round that begins at this place in the line.
func (l *loop) beginRound(start int) int {
	if !l.plan.Vectorised {
		l.settleBefore(start)
		return l.endOfTurn(start)
	}
	for at := start; at < len(l.line); at++ {
		keys, row := l.gates[l.line[at].gate].keys, l.line[at].row
		for i := range keys {
			if keys[i].claims.after[keys[i].ids[row]] > start {
				return at
			}
		}
		for i := range keys {
			keys[i].claims.after[keys[i].ids[row]] = at + 1
		}
	}
	return len(l.line)
}

// settleBefore shows all lookups what has been written so far, unless the tuple at this place is a copy of the one
// before it. Two streams that each read the state of the other thus both see it as it was before their tuple.
func (l *loop) settleBefore(at int) {
	if len(l.settling) == 0 {
		return
	}
	if at > 0 {
		if _, copies := l.compare(l.line[at-1], l.line[at]); copies {
			return
		}
	}
	for _, written := range l.settling {
		written.Settle()
	}
}

func (l *loop) release(round []waitingTuple) error {
	l.due = l.due[:0]
	for _, tuple := range round {
		g := l.gates[tuple.gate]
		if len(g.round) == 0 {
			l.due = append(l.due, tuple.gate)
		}
		g.round = append(g.round, tuple.row)
	}
	slices.Sort(l.due)
	for _, index := range l.due {
		if err := l.gates[index].release(); err != nil {
			return err
		}
	}
	return nil
}

// endRound passes on what the loop's steps hold back, upstream first. That may give later ones something to hold.
func (l *loop) endRound() error {
	for len(l.opened) > 0 {
		first := 0
		for i, h := range l.opened {
			if h.rank < l.opened[first].rank {
				first = i
			}
		}
		h := l.opened[first]
		l.opened = slices.Delete(l.opened, first, first+1)
		if err := h.close(); err != nil {
			return err
		}
	}
	return nil
}

// holder is something in a loop that keeps tuples until the end of a round.
type holder struct {
	loop *loop
	task *task
	// rank is its place in topological order.
	rank   int
	isOpen bool
	flush  func() error
}

func (l *loop) newHolder(s *task, flush func() error) *holder {
	l.holders++
	return &holder{loop: l, task: s, rank: l.holders, flush: flush}
}

func (h *holder) open() {
	if !h.isOpen {
		h.isOpen, h.loop.opened = true, append(h.loop.opened, h)
	}
}

func (h *holder) close() (err error) {
	h.isOpen, h.task.Partition.Running = false, h.task.Context
	defer h.task.Partition.RecoverPanic(&err)
	return h.flush()
}

// roundOperator makes a step take each round that reaches it as a batch.
type roundOperator struct {
	*holder
	inner exec.Operator
}

func (l *loop) finishEachRound(s *task) {
	s.Operator = roundOperator{l.newHolder(s, s.Operator.Finish), s.Operator}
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

// openingOperator makes later steps take part in each round that reaches it, even if it passes no tuple on.
type openingOperator struct {
	exec.Operator
	later []roundOperator
}

func (s openingOperator) Receive(input int, rows column.Rows) error {
	for _, later := range s.later {
		if err := later.begin(); err != nil {
			return err
		}
	}
	return s.Operator.Receive(input, rows)
}

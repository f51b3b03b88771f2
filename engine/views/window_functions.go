package views

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/sql"
)

// windowCall is one call of a Window. Its fields are positions in the payload.
type windowCall struct {
	chooser
	name      string
	arguments []int
	// lag is how many rows back a lag looks, and is negative for a lead.
	lag int
	// frame is nil for the default.
	frame  *expr.Frame
	ledger *agg.Reversible
}

// reach returns what the call adds to its Window's Behind, Ahead and NeedsPeers.
func (c *windowCall) reach() (behind, ahead int, needsPeers bool) {
	switch {
	case sql.IsRanking(c.name):
		return 0, 0, false
	case c.name == "lag":
		return max(c.lag, 0), max(-c.lag, 0), false
	case c.frame != nil:
		behind, ahead = max(-c.frame.End, 0), max(c.frame.End, 0)
	}
	if !c.carries() {
		behind = max(behind, -c.start())
	}
	return behind, max(ahead, c.start()), c.frame == nil
}

func (c *windowCall) start() int {
	if c.frame == nil {
		return -expr.Unbounded
	}
	return c.frame.Start
}

// carries is true of an aggregate that starts at the partition's first row, and whose state is small.
func (c *windowCall) carries() bool { return c.start() == -expr.Unbounded && !sql.IsList(c.name) }

// windowFunction computes one call for the rows of a segment, in order.
type windowFunction interface {
	// begin starts at a row. If any comes before it in the partition, the carry has what appendCarry gave after that one.
	// It returns the rest of the carry.
	begin(row int, hasCarry bool, carry []byte) (rest []byte)
	compute(row int, out *column.Vector) error
	appendCarry(dst []byte) []byte
}

func (c *windowCall) newFunction(g *segment) windowFunction {
	switch {
	case sql.IsRanking(c.name):
		return &ranking{segment: g, name: c.name}
	case c.name == "lag":
		return &shift{g, c}
	case c.ledger != nil:
		return &framed{segment: g, call: c, aggregate: &ledgerFrame{call: c, rows: g.rows}}
	case sql.IsList(c.name):
		return &framed{segment: g, call: c, aggregate: &listFrame{call: c, rows: g.rows}}
	default:
		return &framed{segment: g, call: c, aggregate: &bestFrame{call: c, rows: g.rows}}
	}
}

type ranking struct {
	*segment
	ranker
	name string
}

// carried returns the counts that later places follow from. It leaves out the others, so that a repair ends sooner.
func (f *ranking) carried() []*int64 {
	switch f.name {
	case "rank":
		return []*int64{&f.ranker.rows, &f.rank}
	case "dense_rank":
		return []*int64{&f.denseRank}
	default:
		return []*int64{&f.ranker.rows}
	}
}

func (f *ranking) begin(_ int, hasCarry bool, carry []byte) []byte {
	f.ranker = ranker{}
	r := reader(carry)
	for _, count := range f.carried() {
		if hasCarry {
			*count = r.signed()
		}
	}
	return r
}

func (f *ranking) compute(row int, out *column.Vector) error {
	f.next(f.startsPeers[row], 1)
	out.AppendInt(f.place(f.name))
	return nil
}

func (f *ranking) appendCarry(dst []byte) []byte {
	for _, count := range f.carried() {
		dst = binary.AppendVarint(dst, *count)
	}
	return dst
}

// shift is lag or lead. Its arguments are the value and the default.
type shift struct {
	*segment
	call *windowCall
}

func (*shift) begin(_ int, _ bool, carry []byte) []byte { return carry }

func (*shift) appendCarry(dst []byte) []byte { return dst }

func (f *shift) compute(row int, out *column.Vector) error {
	if other := row - f.call.lag; other >= 0 && other < f.rows.Len {
		out.Append(f.rows.Cols[f.call.arguments[0]], other)
	} else {
		out.Append(f.rows.Cols[f.call.arguments[1]], row)
	}
	return nil
}

// framed slides a frame over the segment. Neither of its ends ever moves back.
type framed struct {
	*segment
	call      *windowCall
	aggregate frameAggregate
	// The aggregate has the rows from low up to high, and any that it has been given by a carry.
	low, high int
}

// frameAggregate aggregates the rows in a frame, which are removed in the order in which they were added.
type frameAggregate interface {
	// load starts with what save has written, and returns the rest of that. With nil, it starts with no rows.
	load(saved []byte) (rest []byte)
	save(dst []byte) []byte
	add(row int)
	remove(row int)
	result(out *column.Vector) error
}

func (f *framed) clamp(row int) int { return min(max(row, 0), f.rows.Len) }

func (f *framed) begin(row int, hasCarry bool, carry []byte) []byte {
	if !hasCarry || !f.call.carries() {
		f.low = f.clamp(row + f.call.start())
		f.high = f.low
		f.aggregate.load(nil)
		return carry
	}
	f.low, f.high = 0, row
	if f.call.frame != nil {
		f.high = f.clamp(row + f.call.frame.End)
	}
	return f.aggregate.load(carry)
}

func (f *framed) compute(row int, out *column.Vector) error {
	low, high := f.clamp(row+f.call.start()), max(f.high, row+1)
	if f.call.frame != nil {
		high = f.clamp(row + f.call.frame.End + 1)
	}
	for f.call.frame == nil && high < f.rows.Len && !f.startsPeers[high] {
		high++
	}
	for ; f.low < low; f.low++ {
		if f.low < f.high && f.call.takes(f.rows.Cols, int32(f.low)) {
			f.aggregate.remove(f.low)
		}
	}
	for f.high = max(f.high, f.low); f.high < high; f.high++ {
		if f.call.takes(f.rows.Cols, int32(f.high)) {
			f.aggregate.add(f.high)
		}
	}
	return f.aggregate.result(out)
}

func (f *framed) appendCarry(dst []byte) []byte {
	if f.call.carries() {
		return f.aggregate.save(dst)
	}
	return dst
}

// ledgerFrame is a count, a sum or the like.
type ledgerFrame struct {
	call   *windowCall
	rows   *column.Table
	ledger agg.Ledger
}

func (a *ledgerFrame) load(saved []byte) []byte {
	if saved == nil {
		a.ledger.Reset()
		return nil
	}
	return a.call.ledger.Load(&a.ledger, saved)
}

func (a *ledgerFrame) save(dst []byte) []byte { return a.call.ledger.Save(dst, &a.ledger) }

func (a *ledgerFrame) add(row int) { a.change(row, 1) }

func (a *ledgerFrame) remove(row int) { a.change(row, -1) }

func (a *ledgerFrame) change(row int, copies int64) {
	var values *column.Vector
	if a.call.value != absent {
		values = a.rows.Cols[a.call.value]
	}
	a.call.ledger.Add(&a.ledger, values, row, copies)
}

func (a *ledgerFrame) result(out *column.Vector) error { return a.call.ledger.Result(&a.ledger, out) }

// bestFrame gives the first argument of one row of the frame: the one with the least or the greatest value, or else the
// first or the last.
type bestFrame struct {
	call *windowCall
	rows *column.Table
	// candidates has the rows that no later one beats, so the best comes first.
	candidates []candidate
}

type candidate struct {
	row         int
	key, result []byte
}

func (a *bestFrame) load(saved []byte) []byte {
	a.candidates = nil
	if saved == nil {
		return nil
	}
	r := reader(saved)
	if best := (candidate{row: absent, key: r.sized(), result: r.sized()}); len(best.result) > 0 {
		a.candidates = append(a.candidates, best)
	}
	return r
}

func (a *bestFrame) best() (c candidate) {
	if len(a.candidates) > 0 {
		c = a.candidates[0]
	}
	return c
}

func (a *bestFrame) save(dst []byte) []byte {
	return appendSized(appendSized(dst, a.best().key), a.best().result)
}

func (a *bestFrame) add(row int) {
	c := candidate{row: row, result: appendValue(nil, a.rows.Cols[a.call.arguments[0]], row)}
	if a.call.value != absent {
		c.key = appendSortKey(nil, a.rows.Cols, []sortTerm{{field: a.call.value, descending: takesGreatest(a.call.name)}}, int32(row))
	}
	kept := len(a.candidates)
	for kept > 0 && (a.call.name == "last_value" || bytes.Compare(c.key, a.candidates[kept-1].key) < 0) {
		kept--
	}
	if a.candidates = a.candidates[:kept]; kept == 0 || !a.call.carries() {
		a.candidates = append(a.candidates, c)
	}
}

func takesGreatest(name string) bool { return name == "max" || name == "max_by" }

func (a *bestFrame) remove(row int) {
	if len(a.candidates) > 0 && a.candidates[0].row == row {
		a.candidates = a.candidates[1:]
	}
}

func (a *bestFrame) result(out *column.Vector) error {
	if len(a.candidates) == 0 {
		out.AppendNull()
	} else {
		readValue(a.candidates[0].result, out)
	}
	return nil
}

// listFrame is array_agg or string_agg. It never has a carry.
type listFrame struct {
	call    *windowCall
	rows    *column.Table
	members []int
}

func (a *listFrame) load([]byte) []byte {
	a.members = nil
	return nil
}

func (*listFrame) save(dst []byte) []byte { return dst }

func (a *listFrame) add(row int) { a.members = append(a.members, row) }

func (a *listFrame) remove(int) { a.members = slices.Delete(a.members, 0, 1) }

func (a *listFrame) result(out *column.Vector) error {
	list := newList(out)
	for _, row := range a.members {
		if !list.isTooLong() {
			list.add(a.rows.Cols, a.call.arguments, row)
		}
	}
	return list.finish()
}

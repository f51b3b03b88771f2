package sql

import (
	"strconv"

	"github.com/tine-stream/tine/engine/expr"
)

func (p *parser) namedWindows() (windows []namedWindow) {
	for more := true; more; more = p.Accept(",") {
		name := p.Name("a window's name")
		p.Expect("as")
		windows = append(windows, namedWindow{name, p.windowDefinition()})
	}
	return windows
}

// Window implements expr.Grammar.
func (p *parser) Window() *expr.Window {
	if p.Key(0) != "(" {
		return &expr.Window{Base: new(p.Name("a window"))}
	}
	return p.windowDefinition()
}

var startsWindowClause = map[string]bool{"partition": true, "rows": true, "range": true, "groups": true}

func (p *parser) windowDefinition() *expr.Window {
	w := &expr.Window{}
	p.Expect("(")
	if p.AtName() && !startsWindowClause[p.Key(0)] {
		w.Base = new(p.Name("a window"))
	}
	if p.Accept("partition", "by") {
		w.Partition = p.expressions()
	}
	if p.Accept("order", "by") {
		w.Order = p.SortKeys()
	}
	switch offset := p.Offset(); {
	case p.Accept("rows"):
		w.Frame = p.frame()
	case p.Accept("range", "unbounded", "preceding"), p.Accept("range", "between", "unbounded", "preceding", "and", "current", "row"):
	case p.Accept("range", "between", "unbounded", "preceding", "and", "unbounded", "following"):
		w.Frame = &expr.Frame{Start: -expr.Unbounded, End: expr.Unbounded}
	case p.Accept("range"), p.Accept("groups"):
		p.Fail(offset, "a frame by range or groups is not supported; use the default frame, or rows between")
	}
	if p.Key(0) == "exclude" {
		p.Fail(p.Offset(), "exclude in a frame is not supported")
	}
	p.Expect(")")
	return w
}

func (p *parser) frame() *expr.Frame {
	frame, offset := &expr.Frame{}, p.Offset()
	hasEnd := p.Accept("between")
	frame.Start = p.frameBound()
	if hasEnd {
		p.Expect("and")
		frame.End = p.frameBound()
	}
	if frame.Start == expr.Unbounded || frame.End == -expr.Unbounded || frame.Start >= 0 && frame.End < 0 || frame.Start > 0 && frame.End == 0 {
		p.Fail(offset, "the frame ends before it starts")
	}
	return frame
}

// maxReach bounds how many rows away a frame, a lag or a lead may reach. All rows within reach are held at once.
const maxReach = 1_000_000

func (p *parser) frameBound() int {
	if p.Accept("current", "row") {
		return 0
	}
	rows := expr.Unbounded
	if !p.Accept("unbounded") {
		var err error
		number := p.Operand()
		rows, err = strconv.Atoi(number.Text())
		if number.Kind() != expr.SyntaxNumber || err != nil || rows > maxReach {
			p.Fail(number.Offset(), "a frame's bound must be unbounded, current row, or a whole number of rows up to %d", maxReach)
		}
	}
	if p.Accept("following") {
		return rows
	}
	p.Expect("preceding")
	return -rows
}

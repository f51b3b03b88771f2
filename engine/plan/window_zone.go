package plan

import (
	"time"

	"github.com/tine-stream/tine/engine/expr"
)

// zoneOf returns the zone of a local timestamp in a node's output, or nil if it is an instant or its zone is not known.
func zoneOf(node *Node, field int) *time.Location {
	if !node.Schema[field].Type.Local || len(node.Inputs) == 0 {
		return nil
	}
	inInput := func(field int) *time.Location { return zoneOf(node.Inputs[0].From, field) }
	if source, copied := inputField(node, field); copied {
		return inInput(source)
	}
	switch op := node.Op.(type) {
	case *Map:
		return op.Computed[field-len(op.Keep)].Zone(inInput)
	case *Window:
		return op.Zone
	default:
		return nil
	}
}

// TimeAt returns what the clock of the window's times shows at an instant.
func (w *Window) TimeAt(instant int64) int64 {
	if w.Zone == nil {
		return instant
	}
	return expr.ReadingAt(instant, w.Zone)
}

// InstantOf returns when the clock of the window's times shows this time.
func (w *Window) InstantOf(t int64) int64 {
	if w.Zone == nil {
		return t
	}
	return expr.InstantOf(t, w.Zone)
}

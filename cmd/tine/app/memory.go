package app

import (
	"os"
	"runtime/debug"
)

const (
	// The heap is mostly arrays with no pointers, which cost little to mark. So it may grow by only a third.
	growthPercent = 33
	// leastHeadroom is for the runtime, connections and garbage, for which half of a small budget is not enough.
	leastHeadroom = 88 << 20
	maxHeapFloor  = 192 << 20
)

// heapFloor is never touched, so it takes no memory. It counts as live heap all the same, which keeps a server
// with small states from collecting after every few pushes: Go has no setting for a least heap size.
var heapFloor []byte

// tuneCollector fits the garbage collector to the memory budget, unless GOMEMLIMIT or GOGC says otherwise.
func tuneCollector(budget int64) {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	heapFloor = make([]byte, min(budget/16*3, maxHeapFloor))
	debug.SetGCPercent(growthPercent)
	debug.SetMemoryLimit(max(budget/16*15, budget/2+leastHeadroom) + int64(len(heapFloor)))
}

package app

import (
	"os"
	"runtime/debug"
)

const (
	// leastHeadroom is for the runtime, connections and garbage. The half of a small budget that is left for them is not enough.
	leastHeadroom = 96 << 20
	maxHeapFloor  = 64 << 20
)

// heapFloor is never touched, so it takes no memory. It counts as live heap all the same, which keeps a server
// with small states from collecting after every few pushes: Go has no setting for a least heap size.
var heapFloor []byte //nolint:unused // Only the collector looks at it.

// tuneCollector fits the garbage collector to the memory budget, unless GOMEMLIMIT or GOGC says otherwise.
func tuneCollector(budget int64) {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	heapFloor = make([]byte, min(budget/16, maxHeapFloor))
	// Left alone, the heap grows to twice what is live.
	debug.SetMemoryLimit(max(budget, budget/2+leastHeadroom))
}

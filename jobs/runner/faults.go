//go:build faults

package runner

import (
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
)

// commitSeed must change no result. It is off if it is unset or 0.
var commitSeed, _ = strconv.ParseUint(os.Getenv("TINE_FAULT_COMMIT_SEED"), 10, 64)

var (
	commitMutex sync.Mutex
	commitDice  = rand.New(rand.NewPCG(commitSeed, 0))
)

// cutEarly ends commits after random numbers of batches.
func cutEarly() bool {
	commitMutex.Lock()
	defer commitMutex.Unlock()
	return commitSeed != 0 && commitDice.IntN(4) == 0
}

//go:build faults

package registry

import (
	"os"
	"strconv"
)

// vectorSize must change no result. It is the engine's default if it is unset or 0.
var vectorSize, _ = strconv.Atoi(os.Getenv("TINE_FAULT_VECTOR_SIZE"))

//go:build !faults

package jobs

// A build with the tag faults can change these: see faults.go.
const vectorSize = 0

func cutEarly() bool { return false }

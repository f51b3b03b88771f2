//go:build !faults

package runner

// A build with the tag faults can change this: see faults.go.
func cutEarly() bool { return false }

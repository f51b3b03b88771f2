//go:build !faults

package registry

// A build with the tag faults can change this: see faults.go.
const vectorSize = 0

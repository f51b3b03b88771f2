//go:build !faults

package store

// Reach marks a point at which a build with the tag faults can be made to die or freeze. In this one it is nothing.
func Reach(string) {}

func armed(string) bool { return false }

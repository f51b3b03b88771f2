// Package loads tests loads from end to end: real servers and, with the build tag spark, a real cluster.
package loads

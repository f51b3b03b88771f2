package codec

import (
	"fmt"
	"slices"
)

// Settings are what a source says of its input as a whole, where the input itself could be read in two ways.
type Settings struct {
	// DecimalMark is that of the numbers in a CSV's cells, or 0 if each file must show which it uses.
	DecimalMark Marks
	// Nulls are the cells that stand for a missing value, besides the usual ones.
	Nulls []string
	// KeepsTotals takes the rows of a CSV for tuples, however much they look like rows of totals.
	KeepsTotals bool
	// Path leads through an envelope's keys to its tuples. It is empty if the JSON values are the tuples.
	Path []PathStep
	// TakesAnyObject lets an object be a tuple though none of its keys is a field's. It is for callers that read only some
	// of a source's fields, or that report the ignored keys themselves.
	TakesAnyObject bool
}

// ParseEnvelopePath reads a source's path, which is that of a field without indexes.
func ParseEnvelopePath(text string) ([]PathStep, error) {
	path, err := ParsePath(text)
	if slices.ContainsFunc(path, func(step PathStep) bool { return step.Key == "" }) {
		return nil, fmt.Errorf("%s has an index, but a source's path has only keys: it leads through every element of an array", quote(text))
	}
	return path, err
}

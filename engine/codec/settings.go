package codec

// Settings are what a source says of its input as a whole, where the input itself could be read in two ways.
type Settings struct {
	// DecimalMark is '.' or ',' for the numbers in a CSV's cells, or 0 if each file must show which.
	DecimalMark byte
	// Nulls are the cells that stand for a missing value, besides the usual ones.
	Nulls []string
	// Path leads through an envelope's keys to its tuples. It is empty if the JSON values are the tuples.
	Path []PathStep
}

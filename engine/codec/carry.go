package codec

import (
	"maps"
	"slices"
)

// Carry is what the earlier pieces of a file have shown, and the later ones are read by. The zero value is the start of a
// file. It is stored as JSON, so never change the meaning of a key. It has no text of any tuple.
type Carry struct {
	// Shown has the decimal marks that numbers have shown beyond doubt. Presumed is the one by which numbers were read
	// while none had.
	Shown    Marks `json:"shown,omitempty"`
	Presumed Marks `json:"presumed,omitempty"`
	// Currencies has the sign that each field's cells have had, if any.
	Currencies map[string]string `json:"currencies,omitempty"`
	// Header is the latest header, if its columns are not those of the first.
	Header []byte `json:"header,omitempty"`
	// Runs are the rows that a row of totals could add up.
	Runs runs `json:"runs,omitzero"`
	// Blank has the positions of the columns that some tuple has left empty.
	Blank []int `json:"blank,omitempty"`
	// HasGaps says that some rows were invalid, and so are missing from the sums.
	HasGaps bool `json:"has_gaps,omitempty"`
	// Envelope is how far the JSON around the tuples has got.
	Envelope Envelope `json:"envelope,omitzero"`
}

// BearsOnOtherRows reports whether the rows so far change how the file's other rows are read, or whether they can be.
func (c Carry) BearsOnOtherRows() bool {
	return c.Shown&Comma != 0 || len(c.Currencies) > 0 || c.Header != nil
}

// clone lets the caller decode a piece again from the same Carry.
func (c Carry) clone() Carry {
	c.Currencies, c.Blank = maps.Clone(c.Currencies), slices.Clone(c.Blank)
	for i := range c.Runs {
		c.Runs[i].Sums = maps.Clone(c.Runs[i].Sums)
	}
	return c
}

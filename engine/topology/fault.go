package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Fault is one thing wrong with a topology, or worth a warning. Lines and columns count from 1; 0 is unknown.
type Fault struct {
	Message string `json:"message"`
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
}

func (f Fault) String() string {
	text := f.Message
	if f.Path != "" {
		text = f.Path + ": " + text
	}
	if f.Line > 0 {
		text = fmt.Sprintf("%d:%d: %s", f.Line, f.Column, text)
	}
	return text
}

// Error refuses a topology. Its faults are in the order of the document.
type Error struct {
	Faults []Fault
	// Unparsable says that the text is neither YAML nor JSON.
	Unparsable bool
	// TooLarge says that the document is past Limits.Bytes.
	TooLarge bool
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Faults))
	for i, fault := range e.Faults {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// Position is a place in the document.
type Position struct {
	Path         string
	Line, Column int
}

// Faults gathers faults. The zero value is empty.
type Faults []Fault

// longestMessage keeps a fault readable when the text that it quotes is not.
const longestMessage = 1000

// Add notes a fault at a position.
func (f *Faults) Add(at Position, format string, args ...any) {
	*f = append(*f, Fault{clip(fmt.Sprintf(format, args...), longestMessage), at.Path, at.Line, at.Column})
}

// refusal returns the error for a fault after which nothing more is checked.
func refusal(at Position, format string, args ...any) *Error {
	var faults Faults
	faults.Add(at, format, args...)
	return &Error{Faults: faults}
}

// clip shortens text by cutting out its middle.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
}

// Sorted returns the faults in the order of the document.
func (f Faults) Sorted() []Fault {
	return slices.SortedStableFunc(slices.Values(f), func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

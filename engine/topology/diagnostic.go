package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Diagnostic is an error or a warning about a place in a document. Lines and columns count from 1, and 0 means unknown.
type Diagnostic struct {
	Message string `json:"message"`
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
}

func (d Diagnostic) String() string {
	text := d.Message
	if d.Path != "" {
		text = d.Path + ": " + text
	}
	if d.Line > 0 {
		text = fmt.Sprintf("%d:%d: %s", d.Line, d.Column, text)
	}
	return text
}

// Error refuses a topology. Its diagnostics are in the order of the document.
type Error struct {
	Diagnostics []Diagnostic
	// Unparsable says that the text is neither YAML nor JSON.
	Unparsable bool
	// TooLarge says that the document is past Limits.Bytes.
	TooLarge bool
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Diagnostics))
	for i, diagnostic := range e.Diagnostics {
		lines[i] = diagnostic.String()
	}
	return strings.Join(lines, "\n")
}

// Position is a place in the document.
type Position struct {
	Path         string
	Line, Column int
}

// Diagnostics is a list that is still being added to. The zero value is empty.
type Diagnostics []Diagnostic

// maxMessageBytes keeps a message readable when it quotes a very long text.
const maxMessageBytes = 1000

// Add appends a diagnostic about this position.
func (d *Diagnostics) Add(at Position, format string, args ...any) {
	*d = append(*d, Diagnostic{shorten(fmt.Sprintf(format, args...), maxMessageBytes), at.Path, at.Line, at.Column})
}

// fatalError returns the error for a mistake after which the rest of the document cannot be checked.
func fatalError(at Position, format string, args ...any) *Error {
	var diagnostics Diagnostics
	diagnostics.Add(at, format, args...)
	return &Error{Diagnostics: diagnostics}
}

// shorten shortens text by cutting out its middle.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
}

// Sorted returns the diagnostics in the order of the document.
func (d Diagnostics) Sorted() []Diagnostic {
	return slices.SortedStableFunc(slices.Values(d), func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

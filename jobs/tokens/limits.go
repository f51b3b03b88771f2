package tokens

import "slices"

// Kind is one of the things that a token can list.
type Kind string

// The kinds, named as in a request for a token.
const (
	States  Kind = "states"
	Outputs Kind = "outputs"
	Sources Kind = "sources"
)

// Limits narrow what a token's scopes allow within a topology. The zero value narrows nothing.
type Limits struct {
	// Where has, by field name, the value as plain text that every row must have.
	Where map[string]string
	// Lists has the names that were listed, for each kind that was given a list.
	Lists map[Kind][]string
}

// IsLimited reports whether there is any limit.
func (l Limits) IsLimited() bool { return len(l.Where) > 0 || len(l.Lists) > 0 }

// MayRead reports whether the lists allow a read. Once there is any list, only what is listed can be read: whoever lists
// one state of totals does not mean to give away the tuples of every source.
func (l Limits) MayRead(kind Kind, name string) bool {
	return len(l.Lists) == 0 || slices.Contains(l.Lists[kind], name)
}

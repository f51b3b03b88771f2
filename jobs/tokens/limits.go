package tokens

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Kind is one of the things that a token can list.
type Kind string

// The kinds, named as in a request for a token. The names are stored.
const (
	States  Kind = "states"
	Outputs Kind = "outputs"
	Sources Kind = "sources"
)

// Limits narrow what a token's scopes allow within a topology. The zero value narrows nothing.
type Limits struct {
	// Where has, by field name, the value that every row must have: a string, a json.Number or a bool.
	Where map[string]any `json:"where,omitempty"`
	// Lists has the names that were listed, for each kind that was given a list.
	Lists map[Kind][]string `json:"lists,omitempty"`
}

// IsLimited reports whether there is any limit.
func (l Limits) IsLimited() bool { return len(l.Where) > 0 || len(l.Lists) > 0 }

// Tenant returns Where with each value as plain text, in which 42 and "42" are the same, as they are in a push.
func (l Limits) Tenant() map[string]string {
	if len(l.Where) == 0 {
		return nil
	}
	texts := make(map[string]string, len(l.Where))
	for field, value := range l.Where {
		texts[field] = fmt.Sprint(value)
	}
	return texts
}

// MayRead reports whether the lists allow a read. Once there is any list, only what is listed can be read: whoever lists
// one state of totals does not mean to give away the tuples of every source.
func (l Limits) MayRead(kind Kind, name string) bool {
	return len(l.Lists) == 0 || slices.Contains(l.Lists[kind], name)
}

// MayPushTo reports whether the lists allow a push. Only a list of sources limits that, since pushing has a scope of its own.
func (l Limits) MayPushTo(source string) bool {
	listed, hasList := l.Lists[Sources]
	return !hasList || slices.Contains(listed, source)
}

const limitsFormat = 1

type storedLimits struct {
	Format int `json:"format"`
	Limits
}

func (l Limits) encode() string {
	if !l.IsLimited() {
		return ""
	}
	text, _ := json.Marshal(storedLimits{limitsFormat, l}) // Strings, valid numbers and bools always marshal.
	return string(text)
}

// decodeLimits refuses another format, since a limit that it passed over would not hold.
func decodeLimits(text string) (Limits, error) {
	if text == "" {
		return Limits{}, nil
	}
	var stored storedLimits
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&stored); err != nil {
		return Limits{}, err
	}
	if stored.Format != limitsFormat {
		return Limits{}, fmt.Errorf("they have the format %d", stored.Format)
	}
	return stored.Limits, nil
}

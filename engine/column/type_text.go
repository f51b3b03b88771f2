package column

import (
	"fmt"
	"slices"
	"strings"
)

// MarshalText gives a type's name, as a recorded layout holds it.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what MarshalText wrote. Unlike ParseType, it knows the kinds that users cannot name.
func (t *Type) UnmarshalText(text []byte) error {
	name, isArray := strings.CutSuffix(string(text), " array")
	kind := slices.Index(kindNames[:], name)
	if kind < 0 {
		return fmt.Errorf("unknown type %q", text)
	}
	*t = Type{Kind: Kind(kind), IsArray: isArray}
	return nil
}

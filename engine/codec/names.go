package codec

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// match says how well a key fits a name.
type match uint8

const (
	noMatch match = iota
	looseMatch
	exactMatch
)

// names finds the name that a key or a header means.
type names struct {
	exact map[string]int
	// loose has folded names, with -1 where two fold alike.
	loose map[string]int
}

func newNames(list []string) (n names) {
	for _, name := range list {
		n.add(name)
	}
	return n
}

// add gives a new name the next position, and returns that.
func (n *names) add(name string) int {
	if n.exact == nil {
		n.exact, n.loose = map[string]int{}, map[string]int{}
	}
	position, folded := len(n.exact), string(appendFolded(nil, []byte(name)))
	n.exact[name] = position
	if _, taken := n.loose[folded]; taken {
		n.loose[folded] = -1
	} else {
		n.loose[folded] = position
	}
	return position
}

// find returns the position of the name that is exactly key or, failing that, of the only one that differs from
// it in case and surrounding spaces.
func (n names) find(key []byte) (int, match) {
	if position, ok := n.exact[string(key)]; ok {
		return position, exactMatch
	}
	var buffer [64]byte
	position, ok := n.loose[string(appendFolded(buffer[:0], key))]
	if ok && position < 0 {
		position, ok = n.exact[strings.TrimSpace(string(key))]
	}
	if !ok {
		return 0, noMatch
	}
	return position, looseMatch
}

func appendFolded(dst, name []byte) []byte {
	for _, c := range string(bytes.TrimSpace(name)) {
		dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(c)))
	}
	return dst
}

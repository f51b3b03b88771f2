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
	// wordsMatch differs in what separates its words, and caseMatch only in case and surrounding spaces.
	wordsMatch
	caseMatch
	exactMatch
)

// names finds the name that a key or a header means.
type names struct {
	exact map[string]int
	// byCase and byWords have folded names, with -1 where two fold alike.
	byCase, byWords map[string]int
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
		n.exact, n.byCase, n.byWords = map[string]int{}, map[string]int{}, map[string]int{}
	}
	position := len(n.exact)
	addTo := func(folded map[string]int, key string) {
		if _, taken := folded[key]; taken {
			folded[key] = -1
		} else {
			folded[key] = position
		}
	}
	n.exact[name] = position
	addTo(n.byCase, string(appendFolded(nil, []byte(name))))
	addTo(n.byWords, FoldName(name))
	return position
}

// find returns the position of the name that fits a key best, if only one does.
func (n names) find(key []byte) (int, match) {
	if position, ok := n.exact[string(key)]; ok {
		return position, exactMatch
	}
	var buffer [64]byte
	folded := appendFolded(buffer[:0], key)
	position, ok := n.byCase[string(folded)]
	if ok && position < 0 {
		position, ok = n.exact[strings.TrimSpace(string(key))]
	}
	if ok {
		return position, caseMatch
	}
	if position, ok = n.byWords[string(joinWords(folded))]; ok && position >= 0 {
		return position, wordsMatch
	}
	return 0, noMatch
}

// FoldName is the same for all names that can be taken for each other, such as user_id, userId and "User ID".
func FoldName(name string) string { return string(joinWords(appendFolded(nil, []byte(name)))) }

// SameName reports whether a key or a header could stand for a field of this name.
func SameName(key, name string) bool { return FoldName(key) == FoldName(name) }

func appendFolded(dst, name []byte) []byte {
	for _, c := range string(bytes.TrimSpace(name)) {
		dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(c)))
	}
	return dst
}

// joinWords removes, in place, the separators between words. Those at the ends stay, since _id is not id.
func joinWords(name []byte) []byte {
	isSeparator := func(c rune) bool { return c == '_' || c == '-' || c == '.' || unicode.IsSpace(c) }
	end := len(bytes.TrimRightFunc(name, isSeparator))
	start := end - len(bytes.TrimLeftFunc(name[:end], isSeparator))
	joined := name[:start]
	for at := start; at < end; {
		c, size := utf8.DecodeRune(name[at:])
		if !isSeparator(c) {
			joined = append(joined, name[at:at+size]...)
		}
		at += size
	}
	return append(joined, name[end:]...)
}

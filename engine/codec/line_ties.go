package codec

import (
	"bytes"
	"errors"
)

// Ties says how a line, seen alone, may belong with others. It is for those who read a text's lines in no order.
type Ties struct {
	// RunsOn says that its record may take in later lines, and Continues that such a record may take in this one.
	RunsOn, Continues bool
}

// JSONTies returns the ties of a line that is not blank.
func JSONTies(line []byte) Ties {
	depth, least, quoted := 0, 0, false
	for at := 0; at < len(line); at++ {
		switch c := line[at]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			at++
		case quoted:
		case isOpener(c):
			depth++
		case c == '}' || c == ']':
			depth--
			least = min(least, depth)
		}
	}
	_, malformed := wholeValue(line, len(line))
	unended := malformed != nil && bytes.ContainsAny(line, "{[") && !bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
	return Ties{RunsOn: depth > least || unended, Continues: least < 0 || isSpace(line[0])}
}

// OpensQuote reports whether a line of comma-separated cells ends inside a quoted one.
func OpensQuote(line []byte) bool {
	_, err := (&rowSplitter{separator: ','}).split(line, 0)
	return errors.Is(err, errOpenQuote)
}

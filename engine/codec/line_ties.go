package codec

import (
	"bytes"
	"errors"
)

// Ties says whether a line may be part of a record of several lines. A remote engine hands over single lines in no order, so it
// cannot read such a record, and must tell its lines from invalid tuples.
type Ties struct {
	// RunsOn says that the line may start such a record, and Continues that it may be a later line of one.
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

package app

import (
	"bytes"
	"io"
)

// strayAnswer starts what net/http writes to Go's standard log when a server sends more than it has announced.
const strayAnswer = "Unsolicited response received on idle HTTP channel"

// withoutAnswers is an output for Go's standard log. It cuts off the bytes that net/http quotes after strayAnswer, since a
// webhook's receiver may have put a secret in them.
type withoutAnswers struct{ to io.Writer }

func (w withoutAnswers) Write(line []byte) (int, error) {
	before, _, found := bytes.Cut(line, []byte(strayAnswer))
	if !found {
		return w.to.Write(line)
	}
	_, err := io.WriteString(w.to, string(before)+strayAnswer+"\n")
	return len(line), err
}

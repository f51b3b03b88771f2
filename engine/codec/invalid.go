package codec

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

const (
	// mostReported is how many invalid tuples are gathered before a body is refused.
	mostReported = 10
	longestRaw   = 64 << 10
)

// Invalid is a tuple that could not be read or, in an InvalidError, an error of the body as a whole.
type Invalid struct {
	Source string
	// Line is where the tuple starts, from 1, or 0 if the error has no place.
	Line int
	// Item is the tuple's place in a JSON array, from 1, or 0 if it is in none.
	Item int
	// Field is empty if no one field is to blame.
	Field, Cause string
	// Clues suggest that the input was read in the wrong encoding or format. Most invalid tuples have none.
	Clues []Clue
	// Raw is the start of the tuple's text, as valid UTF-8 with no NUL.
	Raw []byte
	// Syntax is all else that Rereader needs to read Raw again, or Unrepeatable.
	Syntax string
}

// Message is Explain with the advice for a push.
func (i Invalid) Message() string { return i.Explain(pushAdvice) }

// Explain names the place, the field and the cause, and adds the advice for each of the clues.
func (i Invalid) Explain(advice Advice) string {
	clauses := []string{i.Cause}
	for _, clue := range i.Clues {
		if clause, ok := advice[clue]; ok {
			clauses = append(clauses, clause)
		}
	}
	cause := strings.Join(clauses, "; ")
	var place []string
	if i.Line > 0 {
		place = append(place, fmt.Sprintf("line %d", i.Line))
	}
	if i.Item > 0 {
		place = append(place, fmt.Sprintf("tuple %d", i.Item))
	}
	if i.Field != "" {
		place = append(place, fmt.Sprintf("field %q", i.Field))
	}
	if len(place) == 0 {
		return cause
	}
	return strings.Join(place, ", ") + ": " + cause
}

// InvalidError refuses a body for its content.
type InvalidError struct {
	// Tuples has the first few errors, and at least one.
	Tuples []Invalid
}

func (e *InvalidError) Error() string { return e.Explain(pushAdvice) }

// Explain is [Invalid.Explain] for the first of the tuples.
func (e *InvalidError) Explain(advice Advice) string {
	if len(e.Tuples) > 1 {
		return e.Tuples[0].Explain(advice) + " (and more tuples are invalid)"
	}
	return e.Tuples[0].Explain(advice)
}

// storable returns a copy of at most longest bytes of text, with U+FFFD for what Postgres would refuse.
func storable(text []byte, longest int) []byte {
	replacement := []byte("\ufffd")
	return bytes.ReplaceAll(bytes.ToValidUTF8(text[:min(len(text), longest)], replacement), []byte{0}, replacement)
}

// quote shows the start of a user's text in a message, with anything unprintable escaped.
func quote[T string | []byte](text T) string {
	const longest = 64
	if len(text) > longest {
		return strconv.Quote(string(text[:longest])) + "..."
	}
	return strconv.Quote(string(text))
}

// quoteSome lists the first few of a user's texts.
func quoteSome[T string | []byte](texts []T) string {
	const most = 8
	var quoted []string
	for _, text := range texts[:min(len(texts), most)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

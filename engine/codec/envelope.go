package codec

import (
	"fmt"
	"strings"

	"github.com/go-faster/jx"
)

// Envelope is a position in the JSON that surrounds a source's tuples, as in {"Records": [...]}. It is enough to go on from
// between any two values, so an envelope of any size is read in pieces. The zero value is outside any envelope.
type Envelope struct {
	// Open has a letter for each object and array around the position, the outermost first.
	Open string `json:"open,omitempty"`
	// AfterValue says that the innermost has had a value, so that a comma or its end comes next.
	AfterValue bool `json:"after_value,omitempty"`
}

// The letters of Envelope.Open, which are stored.
const (
	// An object on the path is seeking until it has had its key, and then found.
	seeking, found = "s", "f"
	// envelopeList is an array on the path, and tupleList the one at its end.
	envelopeList, tupleList = "e", "t"
	// otherObject and otherArray are off the path.
	otherObject, otherArray = "o", "a"
)

// step goes over one bracket, or one value with its comma and key. If the value is a tuple, it stops at its start, and the
// caller goes over it. With an error, it returns the position of that, and the Envelope is spoilt.
func (e *Envelope) step(text []byte, at int, path []PathStep) (next int, isTuple bool, err error) {
	outer, inner := e.Open[:max(len(e.Open)-1, 0)], e.Open[max(len(e.Open)-1, 0):]
	inObject := inner == seeking || inner == found || inner == otherObject
	closer := byte(']')
	if inObject {
		closer = '}'
	}
	switch at = skipSpace(text, at); {
	case inner == "" && skipMark(text, at) > at:
		return at + len(ByteOrderMark), false, nil
	case inner == "":
	case byteAt(text, at) == closer && inner == seeking && e.AfterValue:
		return at, false, fmt.Errorf("the object that ends here has no key %s, where the source's path says that the tuples are", quote(keyAfter(outer, path)))
	case byteAt(text, at) == closer:
		e.Open, e.AfterValue = outer, true
		return at + 1, false, nil
	case e.AfterValue && byteAt(text, at) != ',':
		return at, false, unexpected(text, at, fmt.Sprintf(`"," or "%c"`, closer))
	case e.AfterValue:
		at = skipSpace(text, at+1)
	}
	onPath := inner == "" || inner == envelopeList
	if inObject {
		var key []byte
		if key, at, err = keyAt(text, at); err != nil {
			return at, false, err
		}
		if onPath = inner != otherObject && SameName(string(key), keyAfter(outer, path)); onPath {
			e.Open = outer + found
		}
	}
	if e.AfterValue = true; inner == tupleList {
		return at, true, nil
	}
	return e.enterValue(text, at, onPath, strings.Count(e.Open, found) >= len(path))
}

// enterValue is the end of a step. atEnd says that a value on the path is at its end.
func (e *Envelope) enterValue(text []byte, at int, onPath, atEnd bool) (next int, isTuple bool, err error) {
	object, array := otherObject, otherArray
	if onPath && atEnd {
		object, array = "", tupleList
	} else if onPath {
		object, array = seeking, envelopeList
	}
	switch first := byteAt(text, at); {
	case first == '{' && object == "":
		return at, true, nil
	case isOpener(first) && len(e.Open) == DefaultMaxDepth:
		return at, false, fmt.Errorf("the envelope's nesting is deeper than the limit of %d levels", DefaultMaxDepth)
	case first == '{':
		e.Open, e.AfterValue = e.Open+object, false
		return at + 1, false, nil
	case first == '[':
		e.Open, e.AfterValue = e.Open+array, false
		return at + 1, false, nil
	}
	value := valueAt(text, at)
	switch {
	case value == nil:
		at, err = syntaxError(text, at, DefaultMaxDepth)
		return at, false, err
	case onPath && value[0] != 'n':
		return at, false, fmt.Errorf("the source's path leads through objects and arrays, but here is a JSON %s", jx.Raw(value).Type())
	}
	return at + len(value), false, nil
}

// keyAfter returns the key of the path that an object within these must have.
func keyAfter(outer string, path []PathStep) string {
	return path[min(strings.Count(outer, found), len(path)-1)].Key // The path may have changed since a file's last piece.
}

// keyAt returns a member's key, and the position of its value or of the error.
func keyAt(text []byte, at int) (key []byte, next int, err error) {
	if byteAt(text, at) != '"' {
		return nil, at, unexpected(text, at, "a key in double quotes")
	}
	quoted := valueAt(text, at)
	if quoted == nil {
		at, err = syntaxError(text, at, DefaultMaxDepth)
		return nil, at, err
	}
	if at = skipSpace(text, at+len(quoted)); byteAt(text, at) != ':' {
		return nil, at, unexpected(text, at, `":" after a key`)
	}
	return unquote(quoted), skipSpace(text, at+1), nil
}

func unexpected(text []byte, at int, expected string) error {
	if at == len(text) {
		return errCutShort
	}
	return fmt.Errorf("malformed JSON: expected %s, found %s", expected, quote(text[at:]))
}

// readEnvelopes reads the tuples of one envelope after another. Bad syntax refuses the body, as it does in an array.
func (r *reader) readEnvelopes() {
	e, item := r.options.Carry.Envelope, r.options.TupleOffset
	for at := 0; !r.refused && (skipSpace(r.body, at) < len(r.body) || e.Open != "" && !r.options.IsPiece); {
		next, isTuple, err := e.step(r.body, at, r.settings.Path)
		if at = next; err != nil {
			r.refuse(Invalid{Source: r.source, Line: r.lineOf(at), Cause: err.Error()})
		} else if isTuple {
			item++
			var ok bool
			if at, ok = r.readValue(r.body, next, item); !ok {
				r.refuseMalformed(r.source, next, item)
			}
		}
	}
	r.result.Carry.Envelope = e
}

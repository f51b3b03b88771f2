package codec

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
)

// DecodeSources reads a body of the form {"SOURCE": [tuple, ...], ...}. Its errors are those of Decode.
func DecodeSources(decoders []*Decoder, body []byte, options Options) (*Decoded, error) {
	s := sourcesReader{decoders: decoders}
	if s.open(&Decoded{Tables: make([]*column.Table, len(decoders)), decoders: decoders}, body, options) {
		s.read()
	}
	return s.finish()
}

type sourcesReader struct {
	bodyState
	decoders []*Decoder
	at       int
}

// accept steps over c and the space after it, if c is next.
func (s *sourcesReader) accept(c byte) bool {
	if byteAt(s.body, s.at) != c {
		return false
	}
	s.at = skipSpace(s.body, s.at+1)
	return true
}

// expect refuses the body unless ok, and reports whether reading goes on.
func (s *sourcesReader) expect(ok bool, what string) bool {
	if !ok && !s.refused {
		s.refuseAt("", s.at, what)
	}
	return !s.refused
}

func (s *sourcesReader) read() {
	s.at = skipSpace(s.body, 0)
	if s.at == len(s.body) {
		return
	}
	if s.options.Format != JSON {
		s.refuse(Invalid{Cause: `a push to several sources must be JSON of the form {"SOURCE": [tuple, ...]}`})
		return
	}
	if s.accept('[') && s.accept(']') && s.at == len(s.body) {
		return
	}
	s.at = skipSpace(s.body, 0)
	if !s.expect(s.accept('{'), `an object of the form {"SOURCE": [tuple, ...]}`) {
		return
	}
	for more := byteAt(s.body, s.at) != '}'; more && !s.refused; more = s.accept(',') {
		s.readMember()
	}
	s.expect(s.accept('}'), `"," or "}" after a source's tuples`)
	s.expect(s.at == len(s.body), "the end of the body after the object")
}

func (s *sourcesReader) readMember() {
	key := valueAt(s.body, s.at)
	if !s.expect(byteAt(key, 0) == '"', "a source's name in double quotes") {
		return
	}
	position, err := s.find(unquote(key))
	if err != nil {
		s.refuse(Invalid{Line: s.lineOf(s.at), Cause: err.Error()})
		return
	}
	s.at = skipSpace(s.body, s.at+len(key))
	if !s.expect(s.accept(':'), `":" after a source's name`) {
		return
	}
	if isOpener(byteAt(s.body, s.at)) {
		s.readTuples(position)
	} else if s.expect(string(valueAt(s.body, s.at)) == "null", "an array of tuples") {
		s.at += len("null")
	}
	s.at = skipSpace(s.body, s.at)
}

func (s *sourcesReader) find(name []byte) (int, error) {
	known := make([]string, len(s.decoders))
	for i, decoder := range s.decoders {
		known[i] = decoder.source
	}
	position := slices.Index(known, string(name))
	if position < 0 {
		var match match
		position, match = newNames(known).find(name)
		if match == noMatch {
			return 0, fmt.Errorf("unknown source %s%s", quote(name), nearest.Hint(string(name), known))
		}
	}
	// Keeping the last, as for a tuple's keys, would drop tuples without a word.
	if s.result.Tables[position] != nil {
		return 0, fmt.Errorf("the source %s is named twice: put its tuples in one array", quote(name))
	}
	return position, nil
}

// readTuples reads an array of tuples, or a single one.
func (s *sourcesReader) readTuples(position int) {
	r := s.decoders[position].newReader(s.options)
	defer r.close()
	r.bodyState = s.bodyState
	r.start(position)
	if s.body[s.at] == '[' {
		s.at = r.readArray(s.at)
	} else if end, ok := r.readValue(s.body, s.at, 0); ok {
		s.at = end
	} else {
		r.refuseMalformed(r.source, s.at, 0)
	}
	s.bodyState = r.bodyState
	s.otherBytes += r.table.Size()
}

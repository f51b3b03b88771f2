package codec

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark is that of UTF-8.
const ByteOrderMark = "\ufeff"

// ToUTF8 decodes a body by its byte-order mark or, failing that, by the charset. UTF-8 is the default, and is
// neither copied nor checked: a bad byte spoils only the value that has it.
func ToUTF8(body []byte, charset string) ([]byte, error) {
	transcoder, err := Transcoder(body, charset)
	if transcoder == nil {
		return bytes.TrimPrefix(body, []byte(ByteOrderMark)), err
	}
	text, _, err := transform.Bytes(transcoder, body)
	return text, err
}

// Transcoder returns x/text's decoder for input that starts with these bytes, or nil if the input is UTF-8. That must
// not pass through a decoder, which would copy every push, hide a bad byte as U+FFFD, and drop a file's byte-order mark
// from the offsets that loads have stored.
func Transcoder(start []byte, charset string) (transform.Transformer, error) {
	if bytes.HasPrefix(start, []byte(ByteOrderMark)) {
		return nil, nil
	}
	from := unicode.UTF8
	// Browsers, and so htmlindex, take us-ascii for windows-1252, which would garble UTF-8 that is labelled so.
	if charset != "" && !strings.EqualFold(charset, "us-ascii") {
		var err error
		from, err = htmlindex.Get(charset)
		if err != nil || from == encoding.Replacement {
			return nil, fmt.Errorf("unknown charset %s: name one such as utf-8, utf-16le or windows-1252", quote(charset))
		}
	}
	if from == unicode.UTF8 && byteAt(start, 0) < 0xFE { // The marks of UTF-16 start with bytes that UTF-8 never has.
		return nil, nil
	}
	return unicode.BOMOverride(from.NewDecoder()), nil
}

// skipMark steps over the byte-order mark of a file that follows another, and any space after it.
func skipMark(text []byte, at int) int {
	if bytes.HasPrefix(text[at:], []byte(ByteOrderMark)) {
		return skipSpace(text, at+len(ByteOrderMark))
	}
	return at
}

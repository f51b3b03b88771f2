package codec

import (
	"bytes"
	"fmt"
	"mime"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is the syntax of a body.
type Format int

// The formats.
const (
	// JSON is an object, an array of objects, or objects one after another.
	JSON Format = iota
	// CSV is a header and rows, with any of four separators.
	CSV
	// TSV is CSV in which tab is the separator that wins a tie.
	TSV
	// Lines is one value a line.
	Lines
)

var formatsByType = map[string]Format{
	"":                                  JSON,
	"application/json":                  JSON,
	"application/x-ndjson":              JSON,
	"application/x-www-form-urlencoded": JSON, // what curl sends unless told otherwise
	"text/csv":                          CSV,
	"application/csv":                   CSV,
	"text/tab-separated-values":         TSV,
	"text/plain":                        Lines,
}

// FormatOf returns the format and the charset parameter of a Content-Type, which may be empty.
func FormatOf(contentType string) (format Format, charset string, err error) {
	if format, ok := formatsByType[contentType]; ok {
		return format, "", nil
	}
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return 0, "", fmt.Errorf("malformed content type %s: %w", quote(contentType), err)
	}
	format, ok := formatsByType[mediaType]
	if !ok && !strings.Contains(mediaType, "json") {
		return 0, "", fmt.Errorf("unsupported content type %s: use application/json, application/x-ndjson, text/csv, "+
			"text/tab-separated-values or text/plain", quote(mediaType))
	}
	return format, parameters["charset"], nil
}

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

// Transcoder returns what turns a body that starts with these bytes into UTF-8, or nil if it is that already.
func Transcoder(start []byte, charset string) (transform.Transformer, error) {
	if bytes.HasPrefix(start, []byte(ByteOrderMark)) {
		return nil, nil
	}
	from := unicode.UTF8
	// Browsers, and so htmlindex, take us-ascii for windows-1252, which would garble UTF-8 that is labelled so.
	if charset != "" && !strings.EqualFold(charset, "us-ascii") {
		var err error
		if from, err = htmlindex.Get(charset); err != nil || from == encoding.Replacement {
			return nil, fmt.Errorf("unknown charset %s", quote(charset))
		}
	}
	if from == unicode.UTF8 && !bytes.HasPrefix(start, []byte("\xff\xfe")) && !bytes.HasPrefix(start, []byte("\xfe\xff")) {
		return nil, nil
	}
	return unicode.BOMOverride(from.NewDecoder()), nil
}

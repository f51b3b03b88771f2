package codec

import (
	"fmt"
	"mime"
	"strings"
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

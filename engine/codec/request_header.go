package codec

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// longestHeader bounds a value that each tuple of a push gets a copy of.
const longestHeader = 16 << 10

var (
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	wordStart  = regexp.MustCompile(`(^|-)[a-z]`)
)

// ParseHeaderName returns the name of a request's header as net/http spells it.
func ParseHeaderName(text string) (string, error) {
	name := wordStart.ReplaceAllStringFunc(strings.ToLower(text), strings.ToUpper)
	switch {
	case !headerName.MatchString(text):
		return "", fmt.Errorf("%s is not the name of a header, such as X-GitHub-Event or ce-id", quote(text))
	case name == "Authorization" || name == "Proxy-Authorization" || name == "Cookie":
		return "", fmt.Errorf("the header %s has the sender's credentials, which tine does not store", name)
	case name == "Host" || name == "Transfer-Encoding":
		return "", fmt.Errorf("the header %s is the HTTP server's own, and no field can have it", name)
	}
	return name, nil
}

// withHeadersUnread returns the fields by which a request's body is read, or nil if none comes from a header.
func withHeadersUnread(fields []Field) []Field {
	if !slices.ContainsFunc(fields, func(f Field) bool { return f.Header != "" }) {
		return nil
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Unread = fields[i].Unread || fields[i].Header != ""
	}
	return fields
}

// takeHeaders makes each header's value the default of its field, for this body.
func (r *reader) takeHeaders(options Options) {
	r.fields = slices.Clone(r.Decoder.fields)
	for i := range r.fields {
		field := &r.fields[i]
		if field.Header == "" {
			continue
		}
		switch text := strings.Join(options.Header[field.Header], ", "); {
		case text != "":
			if err := field.takeHeader(text, options.withDefaults().MaxDepth); err != nil {
				field.unavailable = fmt.Errorf("in the header %s, %w", field.Header, err)
			}
		case field.required():
			field.unavailable = fmt.Errorf("is required, but the request has no header %s", field.Header)
		}
	}
}

func (f *Field) takeHeader(text string, maxDepth int) (err error) {
	if len(text) > longestHeader {
		return fmt.Errorf("the value has %d bytes, past the limit of %d", len(text), longestHeader)
	}
	if strings.HasPrefix(f.Header, "Ce-") {
		if text, err = decodeCloudEventAttribute(text); err != nil {
			return err
		}
	}
	value := column.NewVector(f.Type)
	if err := f.appendText(value, []byte(text), maxDepth); err != nil {
		return err
	}
	f.Default = value
	return nil
}

var (
	quotedString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	escapedByte  = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// decodeCloudEventAttribute follows the HTTP binding of CloudEvents: quotes are taken off, and then one round of percent-encoding.
func decodeCloudEventAttribute(text string) (string, error) {
	text = quotedString.ReplaceAllStringFunc(text, func(quoted string) string {
		return quotedPair.ReplaceAllString(quoted[1:len(quoted)-1], "$1")
	})
	if strings.Count(text, "%") != len(escapedByte.FindAllStringIndex(text, -1)) {
		return "", errors.New("a % starts no escape; CloudEvents writes a percent sign as %25")
	}
	return escapedByte.ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := hex.DecodeString(escape[1:]) // The pattern has checked it.
		return string(plain)
	}), nil
}

package api

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	jsonType   = "application/json"
	ndjsonType = "application/x-ndjson"
	csvType    = "text/csv"
	textType   = "text/plain; charset=utf-8"

	// flushBytes is about how much of a long answer is held at a time.
	flushBytes = 64 << 10
)

func writeJSON(w http.ResponseWriter, status int, value any) error {
	var body bytes.Buffer
	if err := newEncoder(&body).Encode(value); err != nil {
		return err
	}
	writeBody(w, status, jsonType, body.Bytes())
	return nil
}

func writeText(w http.ResponseWriter, text string) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(text))) // Over HTTP/1.0, nothing else shows that text was cut short.
	writeBody(w, http.StatusOK, textType, []byte(text))
	return nil
}

func writeBody(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // A write fails only when the client has left.
}

// newEncoder leaves < and > as they are, since expressions are full of them.
func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// answerBuffer sends a long answer as it is made, so that its text is never held whole.
// Its errors say only that the client has left.
type answerBuffer struct {
	w     http.ResponseWriter
	bytes []byte
}

func (b *answerBuffer) sendIfFull() error {
	if len(b.bytes) < flushBytes {
		return nil
	}
	return b.send()
}

func (b *answerBuffer) send() error {
	_, err := b.w.Write(b.bytes)
	b.bytes = b.bytes[:0]
	return err
}

func (b *answerBuffer) addText(text string) { b.bytes = append(b.bytes, text...) }

// addJSON encodes a value that cannot fail to encode: strings, numbers, and tuples in the codec's own JSON.
func (b *answerBuffer) addJSON(value any) {
	text := bytes.NewBuffer(b.bytes)
	_ = newEncoder(text).Encode(value)
	b.bytes = bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// addList adds a JSON array of so many elements.
func (b *answerBuffer) addList(length int, addElement func(i int)) error {
	b.addText("[")
	for i := range length {
		b.bytes = appendComma(b.bytes, i)
		addElement(i)
		if err := b.sendIfFull(); err != nil {
			return err
		}
	}
	b.addText("]")
	return nil
}

// startObject begins an answer of 200 that is one JSON object.
func startObject(w http.ResponseWriter) *answerBuffer {
	w.Header().Set("Content-Type", jsonType)
	return &answerBuffer{w: w, bytes: []byte("{")}
}

func (b *answerBuffer) endObject() {
	b.addText("}\n")
	_ = b.send()
}

// appendComma goes before the element of a list that has this position.
func appendComma(dst []byte, position int) []byte {
	if position == 0 {
		return dst
	}
	return append(dst, ',')
}

// negotiate returns the offer that a request's Accept likes best. Among equals, one that it names beats one that a
// wildcard covers, and then the first wins.
func negotiate(r *http.Request, offers ...string) (string, error) {
	accept := strings.Join(r.Header["Accept"], ",")
	if accept == "" || accept == "*/*" {
		return offers[0], nil
	}
	best, bestQuality, bestPrecision := "", 0.0, 0
	for _, offer := range offers {
		quality, precision := qualityOf(accept, offer)
		if quality > bestQuality || quality > 0 && quality == bestQuality && precision > bestPrecision {
			best, bestQuality, bestPrecision = offer, quality, precision
		}
	}
	if best == "" {
		return "", refuse(http.StatusNotAcceptable, "Accept: %q is not supported: this route answers in %s", accept, strings.Join(offers, " or "))
	}
	return best, nil
}

// qualityOf returns the quality of the most precise range in an Accept that covers a media type.
func qualityOf(accept, mediaType string) (quality float64, precision int) {
	kind, _, _ := strings.Cut(mediaType, "/")
	for mediaRange := range strings.SplitSeq(accept, ",") {
		name, parameters, _ := mime.ParseMediaType(mediaRange) // A malformed range covers nothing.
		if match := 1 + slices.Index([]string{"*/*", kind + "/*", mediaType}, name); match > precision {
			precision, quality = match, 1
			if q, err := strconv.ParseFloat(parameters["q"], 64); err == nil {
				quality = q
			}
		}
	}
	return quality, precision
}

// convert maps a slice to one that is never nil, so that it is a list in JSON.
func convert[From, To any](all []From, one func(From) To) []To {
	converted := make([]To, len(all))
	for i, element := range all {
		converted[i] = one(element)
	}
	return converted
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

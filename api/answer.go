package api

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body := newBuffer()
	defer release(body)
	if err := newEncoder(body).Encode(value); err != nil {
		return err
	}
	writeBody(w, status, jsonType, body.Bytes())
	return nil
}

func writeText(w http.ResponseWriter, text string) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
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

// requireJSON refuses a request that will take nothing but another form of the rows, such as CSV.
func requireJSON(r *http.Request) error {
	accept := strings.Join(r.Header["Accept"], ",")
	for mediaRange := range strings.SplitSeq(strings.ToLower(accept), ",") {
		name, _, _ := strings.Cut(mediaRange, ";")
		switch strings.TrimSpace(name) {
		case "", "*/*", "application/*", jsonType:
			return nil
		}
	}
	return refuse(http.StatusNotAcceptable, "Accept: %q is not supported: this route answers in %s", accept, jsonType)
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

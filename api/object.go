package api

import (
	"bytes"
	"encoding/json"
	"net/http"
)

// readObject reads a body that is one JSON object like the example. A key that into lacks is refused, since a
// misspelt one must not leave a default in force.
func (s *server) readObject(w http.ResponseWriter, r *http.Request, kind bodyKind, into any, example string) error {
	body, err := s.readBody(w, r, kind)
	if err != nil {
		return err
	}
	defer body.release()
	decoder := json.NewDecoder(bytes.NewReader(body.bytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "the body must be JSON such as %s: %v", example, err)
	}
	if decoder.More() {
		return refuse(http.StatusBadRequest, "the body must hold one JSON object")
	}
	return nil
}

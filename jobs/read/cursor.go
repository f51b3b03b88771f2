package read

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const cursorFormat = 1

// cursor is a place in a state or a feed. Clients get it as JSON in base64, and any server can take it back.
type cursor struct {
	Format int         `json:"f"`
	Job    store.JobID `json:"j"`
	// Scope names what is being read, and in which order.
	Scope string `json:"s"`

	// In a state: the last row given, by its values in the order's fields and its stored key.
	Values []json.RawMessage `json:"v,omitempty"`
	Key    []byte            `json:"k,omitempty"`

	// In a feed: the next tuple or, when it is read newest first, the last one that was looked at.
	BatchID store.BatchID `json:"b,omitempty"`
	Offset  int64         `json:"o,omitempty"`
	// WrittenAt is when the tuple before that was written, in microseconds since 1970, or 0 if that is not known.
	// A restored database gives batch ids out again, and this tells the batch that was read from its namesake.
	WrittenAt int64 `json:"w,omitempty"`
}

var errMalformedCursor = joberr.Errorf(joberr.ErrBadParameter, "cursor: not one that this server gave; pass it back unchanged")

func encodeCursor(j *registry.Job, c cursor) string {
	c.Format, c.Job = cursorFormat, j.ID
	text, _ := json.Marshal(c) // Values are the codec's own JSON
	return base64.RawURLEncoding.EncodeToString(text)
}

func decodeCursor(j *registry.Job, encoded, scope string) (c cursor, err error) {
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	switch {
	case err != nil || json.Unmarshal(text, &c) != nil || c.Format != cursorFormat || c.Offset < 0:
		return c, errMalformedCursor
	case c.Job != j.ID:
		return c, joberr.Errorf(joberr.ErrBadParameter, "cursor: it belongs to another topology, or to a deleted one of this name")
	case c.Scope != scope:
		return c, joberr.Errorf(joberr.ErrBadParameter, "cursor: it belongs to another state, feed or order_by, or to a state that an update has replaced")
	}
	return c, nil
}

func stateScope(s store.Selection) string {
	// Fields go by name and type, so that a cursor outlasts an update which keeps them.
	scope := fmt.Append(nil, s.Table.Name, s.Table.Columns[:s.Table.KeyCount])
	for _, term := range s.Order {
		scope = fmt.Appendf(scope, " %v:%t", s.Table.Columns[term.Field], term.Descending)
	}
	return string(scope)
}

func stateCursor(j *registry.Job, s store.Selection, rows *column.StateRows, last int) string {
	c := cursor{Scope: stateScope(s), Key: rows.Keys.Text(last)}
	for _, term := range s.Order {
		c.Values = append(c.Values, codec.AppendValue(nil, rows.Cols[term.Field], last))
	}
	return encodeCursor(j, c)
}

func parseStateCursor(j *registry.Job, encoded string, s store.Selection) (*store.Bookmark, error) {
	c, err := decodeCursor(j, encoded, stateScope(s))
	if err != nil {
		return nil, err
	}
	if len(c.Values) != len(s.Order) {
		return nil, errMalformedCursor
	}
	bookmark := &store.Bookmark{Key: c.Key}
	for i, term := range s.Order {
		field := s.Table.Columns[term.Field]
		value := column.NewVector(field.Type)
		if string(c.Values[i]) == "null" {
			value.AppendNull()
		} else if codec.ParseJSONValue(codec.Field{Field: field}, c.Values[i], value) != nil {
			return nil, errMalformedCursor
		}
		bookmark.Values = append(bookmark.Values, value)
	}
	return bookmark, nil
}

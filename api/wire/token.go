package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"
)

// TokenRequest asks for a new token.
type TokenRequest struct {
	Name   string   `json:"name"`
	Scopes []string `json:"scopes"`
	// Topology binds the token to the topology of this name.
	Topology *string `json:"topology,omitempty"`
	// Where limits the token to the rows that have all these values.
	Where FieldValues `json:"where,omitzero"`
	// If any of these lists is not nil, the token reads only what they name. Sources also limits its pushes.
	States  []string `json:"states,omitzero"`
	Outputs []string `json:"outputs,omitzero"`
	Sources []string `json:"sources,omitzero"`
	// ExpiresIn is empty for a token that lasts until it is revoked.
	ExpiresIn Lifetime `json:"expires_in,omitempty"`
}

// FieldValues has a string, a number or a bool for each of some fields. A decoded number is a json.Number, with every digit.
type FieldValues map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (v *FieldValues) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	// A null is most likely a tenant that a backend has failed to find, and must not become a token for all rows.
	if decoder.Decode((*map[string]any)(v)) != nil || *v == nil {
		return errors.New(`where must be an object, such as {"tenant": "acme"}; for a token that reads all rows, leave it out`)
	}
	return nil
}

// Lifetime is a duration such as 90s, 15m or 7d. In JSON it may also be a number of seconds.
type Lifetime string

// UnmarshalJSON implements json.Unmarshaler. It refuses an empty string, which would make a token that never expires.
func (l *Lifetime) UnmarshalJSON(text []byte) error {
	var seconds json.Number
	switch {
	case string(text) == "null":
	case json.Unmarshal(text, &seconds) == nil:
		*l = Lifetime(seconds + "s")
	case json.Unmarshal(text, (*string)(l)) != nil || *l == "":
		return errors.New(`expires_in must be a duration such as "15m", or a number of seconds`)
	}
	return nil
}

// Token gives its bearer some scopes.
type Token struct {
	ID string `json:"id"`
	// The secret. Only the answer to a POST has it.
	Token  string   `json:"token,omitempty" validate:"optional"`
	Name   string   `json:"name"`
	Scopes []string `json:"scopes" enums:"push,read,admin"`
	// The one topology that the token is for, or null.
	Topology *string `json:"topology" extensions:"x-nullable"`
	// The values that its rows must have. Absent if it is for all rows.
	Where FieldValues `json:"where,omitzero" validate:"optional" swaggertype:"object"`
	// The states that it may read. Each list is absent unless it was given.
	States []string `json:"states,omitzero" validate:"optional"`
	// The outputs that it may read.
	Outputs []string `json:"outputs,omitzero" validate:"optional"`
	// The sources that it may push to, and whose tuples it may read.
	Sources   []string  `json:"sources,omitzero" validate:"optional"`
	CreatedAt time.Time `json:"created_at" format:"date-time"`
	// When it stops working, or null.
	ExpiresAt *time.Time `json:"expires_at" format:"date-time" extensions:"x-nullable"`
}

// Tokens lists the tokens that have not expired, oldest first.
type Tokens struct {
	Tokens []Token `json:"tokens"`
	// With limit, it leads to the next page, and is null on the last.
	Cursor *string `json:"cursor,omitempty" validate:"optional" extensions:"x-nullable"`
}

// Access says what a request's own token allows.
type Access struct {
	Scopes []string `json:"scopes" enums:"push,read,admin"`
	// The one topology that the token is for, or null.
	Topology *string `json:"topology" extensions:"x-nullable"`
	// Whether it is only for a tenant's rows, or for some states, outputs or sources.
	Limited bool `json:"limited"`
}

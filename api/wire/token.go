package wire

import "time"

// TokenRequest asks for a new token.
type TokenRequest struct {
	Name   string   `json:"name"`
	Scopes []string `json:"scopes"`
	// Topology binds the token to the topology of this name.
	Topology *string `json:"topology,omitempty"`
}

// Token gives its bearer some scopes.
type Token struct {
	ID string `json:"id"`
	// The secret. Only the answer to a POST has it.
	Token  string   `json:"token,omitempty" validate:"optional"`
	Name   string   `json:"name"`
	Scopes []string `json:"scopes" enums:"push,read,admin"`
	// The one topology that the token is for, or null.
	Topology  *string   `json:"topology" extensions:"x-nullable"`
	CreatedAt time.Time `json:"created_at" format:"date-time"`
}

// Tokens lists every token, oldest first.
type Tokens struct {
	Tokens []Token `json:"tokens"`
}

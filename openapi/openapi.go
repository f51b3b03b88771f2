// Package openapi holds the API reference, which is generated from the comments on package api's handlers.
package openapi

import _ "embed" // for the document

//go:generate go run ./generate

// Document is the reference as OpenAPI 3, in JSON.
//
//go:embed openapi.json
var Document []byte

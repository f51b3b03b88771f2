// Package web holds the server's pages.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
)

// Files has the console's index.html, what that loads under console/, and the API reference's page under docs/.
//
//go:embed index.html console docs
var Files embed.FS

//go:embed index.html
var index string

// ImportMapHash names the console's one inline script, its import map, for a content security policy.
func ImportMapHash() string {
	_, rest, _ := strings.Cut(index, `<script type="importmap">`)
	importMap, _, _ := strings.Cut(rest, "</script>")
	hash := sha256.Sum256([]byte(importMap))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

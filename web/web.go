// Package web holds the server's pages.
package web

import "embed"

// Files has, under docs/, the API reference's page and the script that starts Swagger UI on it.
//
//go:embed docs
var Files embed.FS

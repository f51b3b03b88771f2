// Package migrations holds the SQL that builds tine's schema. A file that has been released never changes.
package migrations

import "embed"

// Files are named as golang-migrate expects. There is no way down: restore a backup instead.
//
//go:embed *.sql
var Files embed.FS

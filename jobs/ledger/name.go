package ledger

import (
	"regexp"
	"slices"
	"strings"
)

// NameOf returns what tells a file from others of the same content: its own name, after the KEY=VALUE folders of its path.
func NameOf(path string) string {
	names := strings.Split(path, "/")
	folders := slices.DeleteFunc(slices.Clone(names[:len(names)-1]), func(name string) bool { return !strings.Contains(name, "=") })
	return strings.Join(append(folders, names[len(names)-1]), "/")
}

// name is a file's name in parts. A log's rotation adds a number or a date to its stem, and then perhaps compresses it.
type name struct{ stem, number, date string }

var nameParts = regexp.MustCompile(`(?s)^(.*?)(?:(\.\d{1,3}|\.old)|([-._](?:(?:19|20)\d\d-?\d\d-?\d\d(?:[-._T]?\d+)*|\d{10})))?(?:\.gz|\.zst)?$`)

func parseName(text string) name {
	parts := nameParts.FindStringSubmatch(text)
	return name{parts[1], parts[2], parts[3]}
}

func (n name) isRotated() bool { return n.number+n.date != "" }

// Unrotated returns the name or path that a file had before any rotation and compression, and whether it was rotated.
func Unrotated(path string) (string, bool) {
	parsed := parseName(path)
	return parsed.stem, parsed.isRotated()
}

// MayBeOneFile reports whether compression or rotation can lead from one name to the other. It never changes a date.
func MayBeOneFile(first, second string) bool {
	a, b := parseName(first), parseName(second)
	return a.stem == b.stem && (a.date == b.date || !a.isRotated() || !b.isRotated())
}

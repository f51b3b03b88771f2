// Package erasetest searches all that tine has stored in a database, for the tests of erasure.
package erasetest

import (
	"bytes"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/views/viewtest"
	"github.com/tine-stream/tine/store/pgtest"
)

var numbers = regexp.MustCompile(`^job_\d+_(generation_\d+_)?|_\d+`)

// Find returns the kinds of table that have a text anywhere, such as "feeds log state". It decodes chunks by itself, and knows
// nothing of what a record of the log means, so that it cannot overlook the same as an erasure does.
func Find(tb testing.TB, databaseURL, text string) string {
	tb.Helper()
	found := map[string]bool{}
	pgtest.EachCell(tb, databaseURL, func(table, _ string, value []byte) {
		if kind := numbers.ReplaceAllString(table, ""); !found[kind] && has(value, []byte(text)) {
			found[kind] = true
		}
	})
	return strings.Join(slices.Sorted(maps.Keys(found)), " ")
}

// has also looks in a chunk that is all of a value, or that is anywhere in it after its length in four bytes.
func has(value, text []byte) bool {
	if viewtest.Has(value, text) || chunkHas(value, text) {
		return true
	}
	for start := 4; start < len(value); start++ {
		length := int(binary.BigEndian.Uint32(value[start-4:]))
		// A retry's chunk comes after the byte that says what kind of entry it is.
		if length > 1 && length <= len(value)-start && (chunkHas(value[start:][:length], text) || chunkHas(value[start:][1:length], text)) {
			return true
		}
	}
	return false
}

func chunkHas(chunk, text []byte) bool {
	schema, table, err := codec.DecodeChunk(chunk)
	for row := 0; err == nil && row < table.Len; row++ {
		if bytes.Contains(codec.AppendTuple(nil, schema, table.Cols, row), text) {
			return true
		}
	}
	return false
}

package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestGetJoinsPagesThatTheServerCutsShort(t *testing.T) {
	sh := newShellWithMemory(t, 8<<20)
	var tuples strings.Builder
	for n := range 300 {
		fmt.Fprintf(&tuples, `{"k": "%03d%s", "n": %[1]d}`+"\n", n, strings.Repeat("x", 20_000))
	}
	sh.write("wide.ndjson", tuples.String())
	sh.ok("push t s wide.ndjson --wait")

	var page wire.StatePage
	if err := json.Unmarshal([]byte(sh.ok("get t totals --limit 290 --json")), &page); err != nil || len(page.Rows) != 290 || page.Cursor == nil {
		t.Fatalf("got %d rows and the cursor %v: %v", len(page.Rows), page.Cursor, err)
	}
	if rest := sh.ok("get t totals --limit 290 --json --cursor "+*page.Cursor, `"cursor":null`, `"k":"290x`); strings.Count(rest, `"k"`) != 10 {
		t.Errorf("the rest has %d rows", strings.Count(rest, `"k"`))
	}
}

// Package docs tests the manual: that its commands print what it shows, and that its links lead somewhere.
package docs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

func TestCommandsDoWhatThePagesShow(t *testing.T) {
	tine := apptest.Build(t, "../cmd/tine")
	for _, page := range []string{"../README.md", "concepts.md", "tutorial.md", "tutorial-tables.md", "tutorial-tenants.md", "views.md", "events.md", "cases.md", "webhooks.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			r := tine.NewReader(t, "..")
			if r.Follow(read(t, page)); r.Compared == 0 {
				t.Error("the page shows no command")
			}
		})
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

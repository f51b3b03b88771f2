package app

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var module = os.DirFS("../../..")

// goFiles returns the text of each Go file of the module, by its path from the module's root.
func goFiles(t *testing.T) map[string]string {
	texts := map[string]string{}
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".go" {
			return err
		}
		text, err := fs.ReadFile(module, name)
		texts[name] = string(text)
		return err
	})
	if err != nil || texts["cmd/tine/app/app.go"] == "" {
		t.Fatalf("cannot read the module's source: %v", err)
	}
	return texts
}

func startsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func TestOnlyItsConnectorAndThoseWhoOfferItNameSpark(t *testing.T) {
	mention := regexp.MustCompile(`(?i).*spark.*`)
	for name, text := range goFiles(t) {
		if startsWithAny(name, "jobs/source/spark/", "cmd/", "api/wire/", "api/client/loads.go", "api/loads", "api/topologies.go") {
			continue
		}
		if line := mention.FindString(name + "\n" + text); line != "" {
			t.Errorf("%s names Spark: %s", name, strings.TrimSpace(line))
		}
	}
}

func TestOnlyThisPackageImportsTheConnectors(t *testing.T) {
	connector := regexp.MustCompile(`^"github.com/tine-stream/tine/(jobs/(?:source|sink)/[^/"]+)`)
	for name, text := range goFiles(t) {
		if strings.HasSuffix(name, "_test.go") || startsWithAny(name, "cmd/tine/app/", "cmd/bench/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range file.Imports {
			match := connector.FindStringSubmatch(imported.Path.Value)
			if match != nil && !strings.HasPrefix(name, match[1]+"/") {
				t.Errorf("%s imports the connector %s", name, match[1])
			}
		}
	}
}

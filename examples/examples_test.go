// Package examples holds topologies to start from. Each has a file of cases of the same name in tests.
package examples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tine-stream/tine/engine/cases"
)

func TestEachTopologyPassesItsCases(t *testing.T) {
	files, err := filepath.Glob("*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v, %v", files, err)
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			text, err := readFromTests(file)
			if err != nil {
				t.Fatal(err)
			}
			all, err := cases.Parse(text, readFromTests)
			if err != nil || len(all) == 0 {
				t.Fatalf("got %d cases, %v", len(all), err)
			}
			for _, c := range all {
				check(t, c)
			}
		})
	}
}

func readFromTests(path string) ([]byte, error) {
	return os.ReadFile(filepath.Join("tests", path))
}

func check(t *testing.T, c *cases.Case) {
	t.Helper()
	result, err := cases.Run(t.Context(), c, cases.Options{})
	if err != nil {
		t.Fatalf("%s: %v", c.Name, err)
	}
	differences, err := cases.Check(t.Context(), c, result)
	if err != nil {
		t.Fatalf("%s: %v", c.Name, err)
	}
	for _, difference := range differences {
		t.Errorf("%s: %s", c.Name, difference)
	}
	for _, warning := range result.Warnings {
		t.Errorf("%s: warning: %s", c.Name, warning.Message)
	}
}

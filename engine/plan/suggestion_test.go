package plan_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

var suggestedSelect = regexp.MustCompile(`write views: \{\w+: ("(?:[^"\\]|\\.)*")\}`)

// A user will paste the SELECT that a refusal shows, so the planner must take it.
func TestSuggestedViewsAreAccepted(t *testing.T) {
	tried := 0
	for _, e := range readExamples(t)["testdata/versions.txt"] {
		for _, refusal := range diagnosticsOf(e.document) {
			// A suggestion that comes with a renaming does not fit the document as it stands.
			suggested := suggestedSelect.FindStringSubmatch(refusal.Message)
			if suggested == nil || strings.Contains(refusal.Message, "and rename") {
				continue
			}
			tried++
			for _, d := range diagnosticsOf(fmt.Sprintf("%sviews: {suggested: %s}\n", e.document, suggested[1])) {
				// The refused steps are still there. Any other complaint is about the view.
				if !strings.Contains(d.Message, "this step would take each version") {
					t.Errorf("%s: %s\nis refused: %s", e.name, suggested[1], d.Message)
				}
			}
		}
	}
	if tried == 0 {
		t.Fatal("found no suggestion")
	}
}

func diagnosticsOf(document string) []topology.Diagnostic {
	_, err := steps.Build([]byte(document), testOptions())
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		return refusal.Diagnostics
	}
	return nil
}

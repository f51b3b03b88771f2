package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/topology"
)

// outcome is how one case ended, or why a file could not be read.
type outcome struct {
	File        string              `json:"file"`
	Line        int                 `json:"line,omitempty"`
	Name        string              `json:"name,omitempty"`
	Passed      bool                `json:"passed"`
	Differences []cases.Difference  `json:"differences,omitempty"`
	Errors      []locatedDiagnostic `json:"errors,omitempty"`
	Warnings    []locatedDiagnostic `json:"warnings,omitempty"`
}

// locatedDiagnostic says which file an error is in, since a case and its topology may have one each.
type locatedDiagnostic struct {
	File string `json:"file"`
	topology.Diagnostic
	text []byte
}

func (d *document) diagnosticsOf(err error) []locatedDiagnostic {
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		return d.locate(refusal.Diagnostics)
	}
	return d.locate([]topology.Diagnostic{{Message: err.Error()}})
}

func (d *document) locate(diagnostics []topology.Diagnostic) []locatedDiagnostic {
	located := make([]locatedDiagnostic, len(diagnostics))
	for i, diagnostic := range diagnostics {
		located[i] = locatedDiagnostic{d.name, diagnostic, d.text}
	}
	return located
}

func (o *outcome) print(w io.Writer) {
	verdict, place := "FAIL", o.File
	if o.Passed {
		verdict = "ok"
	}
	if o.Line > 0 {
		place += fmt.Sprintf(":%d", o.Line)
	}
	say(w, "%-5s %s", verdict, strings.TrimSuffix(place+": "+o.Name, ": "))

	var details strings.Builder
	printLocated(&details, "error", o.Errors)
	printLocated(&details, "warning", o.Warnings)
	for _, difference := range o.Differences {
		fmt.Fprintf(&details, "%s:%d: %s\n", o.File, difference.Line, difference.Text)
	}
	for line := range strings.Lines(details.String()) {
		say(w, "      %s", strings.TrimSuffix(line, "\n"))
	}
}

// printLocated takes errors that are all in one file.
func printLocated(w io.Writer, kind string, located []locatedDiagnostic) {
	var diagnostics []topology.Diagnostic
	for _, diagnostic := range located {
		diagnostics = append(diagnostics, diagnostic.Diagnostic)
	}
	if len(located) > 0 {
		printDiagnostics(w, kind, located[0].File, located[0].text, diagnostics)
	}
}

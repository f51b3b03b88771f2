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
	File        string             `json:"file"`
	Line        int                `json:"line,omitempty"`
	Name        string             `json:"name,omitempty"`
	Passed      bool               `json:"passed"`
	Differences []cases.Difference `json:"differences,omitempty"`
	Errors      []locatedFault     `json:"errors,omitempty"`
	Warnings    []locatedFault     `json:"warnings,omitempty"`
}

// locatedFault says which file an error is in, since a case and its topology may have one each.
type locatedFault struct {
	File string `json:"file"`
	topology.Fault
	text []byte
}

func (d *document) faultsOf(err error) []locatedFault {
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		return d.locate(refusal.Faults)
	}
	return d.locate([]topology.Fault{{Message: err.Error()}})
}

func (d *document) locate(faults []topology.Fault) []locatedFault {
	located := make([]locatedFault, len(faults))
	for i, fault := range faults {
		located[i] = locatedFault{d.name, fault, d.text}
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
func printLocated(w io.Writer, kind string, located []locatedFault) {
	var faults []topology.Fault
	for _, fault := range located {
		faults = append(faults, fault.Fault)
	}
	if len(located) > 0 {
		printFaults(w, kind, located[0].File, located[0].text, faults)
	}
}

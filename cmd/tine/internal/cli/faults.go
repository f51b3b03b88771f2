package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

// quotedAround is how many characters of a line are quoted on each side of an error.
const quotedAround = 80

// printFaults prints each error as a compiler would, and quotes its line of the document. kind is "error" or "warning".
func printFaults[F wire.Fault | topology.Fault](w io.Writer, kind, file string, document []byte, faults []F) {
	text, _ := codec.ToUTF8(document, "") // Only a named charset can be refused.
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ").Replace(string(text)), "\n")
	for _, f := range faults {
		fault, place := wire.Fault(f), file
		for _, number := range []int{fault.Line, fault.Column} {
			if number > 0 {
				place += fmt.Sprintf(":%d", number)
			}
		}
		if fault.Path != "" {
			fault.Message += " (at " + fault.Path + ")"
		}
		say(w, "%s: %s: %s", place, kind, fault.Message)
		if fault.Line > 0 && fault.Line <= len(lines) {
			quoteLine(w, []rune(lines[fault.Line-1]), fault)
		}
	}
}

func quoteLine(w io.Writer, line []rune, fault wire.Fault) {
	at := min(max(fault.Column-1, 0), len(line))
	before, after := string(line[max(0, at-quotedAround):at]), string(line[at:min(len(line), at+quotedAround)])
	say(w, "%5d | %s%s", fault.Line, before, after)
	if fault.Column > 0 {
		say(w, "      | %*s^", runewidth.StringWidth(printable(before)), "")
	}
}

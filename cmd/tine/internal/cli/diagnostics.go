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

// printDiagnostics prints each error as a compiler would, and quotes its line of the document. kind is "error" or "warning".
func printDiagnostics[F wire.Fault | topology.Diagnostic](w io.Writer, kind, file string, document []byte, diagnostics []F) {
	text, _ := codec.ToUTF8(document, "") // Only a named charset can be refused.
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ").Replace(string(text)), "\n")
	for _, f := range diagnostics {
		diagnostic, place := wire.Fault(f), file
		for _, number := range []int{diagnostic.Line, diagnostic.Column} {
			if number > 0 {
				place += fmt.Sprintf(":%d", number)
			}
		}
		if diagnostic.Path != "" {
			diagnostic.Message += " (at " + diagnostic.Path + ")"
		}
		say(w, "%s: %s: %s", place, kind, diagnostic.Message)
		if diagnostic.Line > 0 && diagnostic.Line <= len(lines) {
			quoteLine(w, []rune(lines[diagnostic.Line-1]), diagnostic)
		}
	}
}

func quoteLine(w io.Writer, line []rune, diagnostic wire.Fault) {
	at := min(max(diagnostic.Column-1, 0), len(line))
	before, after := string(line[max(0, at-quotedAround):at]), string(line[at:min(len(line), at+quotedAround)])
	say(w, "%5d | %s%s", diagnostic.Line, before, after)
	if diagnostic.Column > 0 {
		say(w, "      | %*s^", runewidth.StringWidth(printable(before)), "")
	}
}

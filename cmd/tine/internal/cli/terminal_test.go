package cli

import (
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs a command whose standard input is a terminal, on which this has been typed.
func (sh *shell) onTerminal(line, typed string) (notes string, err error) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		sh.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	if _, err := keyboard.WriteString(typed); err != nil {
		sh.Fatal(err)
	}
	var printed strings.Builder
	err = execute(sh.Context(), line, terminal, &printed, &printed)
	return printed.String(), err
}

func TestRemoveAsksOnATerminal(t *testing.T) {
	sh := newShell(t)
	const endOfInput = "\x04"
	for _, typed := range []string{"\n", "n\n", "yep\n", endOfInput} {
		if printed, err := sh.onTerminal("rm t", typed); err == nil || !strings.Contains(printed, "[y/N]") {
			t.Fatalf("after %q: got %q, %v", typed, printed, err)
		}
		sh.ok("status t")
	}
	for line, typed := range map[string]string{"rm t": "Y\n", "rm t --yes": "n\n"} {
		printed, err := sh.onTerminal(line, typed)
		if asked := strings.Contains(printed, "[y/N]"); err != nil || asked == strings.Contains(line, "--yes") {
			t.Fatalf("tine %s: got %q, %v", line, printed, err)
		}
		sh.ok("apply t.yaml", "created t")
	}
}

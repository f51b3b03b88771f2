package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"golang.org/x/term"
)

// progress is a line that is written over and over on a terminal, and nowhere else.
type progress struct {
	out        io.Writer
	onTerminal bool
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newProgress(out io.Writer) progress { return progress{out, isTerminal(out)} }

func (p progress) show(format string, args ...any) {
	if p.onTerminal {
		fmt.Fprintf(p.out, "\r%s\x1b[K", fmt.Sprintf(format, args...))
	}
}

func (p progress) clear() { p.show("") }

// note prints a line that stays.
func (p progress) note(format string, args ...any) {
	p.clear()
	say(p.out, format, args...)
}

// retry is for client.Options.OnRetry.
func (p progress) retry(cause error) {
	if failed, ok := errors.AsType[*url.Error](cause); ok {
		cause = failed.Err
	}
	p.note("trying again: %v", cause)
}

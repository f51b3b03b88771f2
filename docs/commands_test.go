// Package docs tests the manual: that its commands print what it shows, and that its links lead somewhere.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

// A page's code blocks are acted on in order, by what follows their opening fence:
//
//	LANGUAGE file=NAME  is saved under that name.
//	diff file=NAME      is applied to that file.
//	console             has commands after "$ ", each followed by all that it prints.
//	sh                  has commands for the root of the repository, which must succeed.
var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+))?\n(.*?)^```$")

func TestCommandsDoWhatThePagesShow(t *testing.T) {
	tine := apptest.Build(t, "../cmd/tine")
	for _, page := range []string{"../README.md", "concepts.md", "tutorial.md", "tutorial-tables.md", "views.md", "events.md", "cases.md", "webhooks.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			r := newReader(t, tine)
			for _, block := range codeBlock.FindAllStringSubmatch(read(t, page), -1) {
				switch language, file, text := block[1], block[2], block[3]; {
				case language == "diff":
					r.edit(file, text)
				case file != "":
					r.save(file, text)
				case language == "console":
					r.replay(text)
				case language == "sh":
					r.setUp(text)
				}
			}
			if r.compared == 0 {
				t.Error("the page shows no command")
			}
		})
	}
}

// reader follows a page in a folder that has what an archive has, beside a server of its own.
type reader struct {
	*testing.T
	dir, address string
	env          []string
	compared     int
}

var socketFolder = regexp.MustCompile(`psql -h '([^']+)'`)

func newReader(t *testing.T, tine apptest.Binary) *reader {
	tine.Env = []string{"TINE_DATA_DIR=" + t.TempDir(), "TINE_CONNECTION_BILLING=secret:whsec_example"}
	server := tine.Serve(t, "--connection", "app=self")
	r := &reader{T: t, dir: t.TempDir(), address: strings.TrimPrefix(server.URL, "http://")}
	tine.Env = []string{
		"TINE_URL=" + server.URL,
		"PATH=" + filepath.Dir(tine.Path) + ":" + os.Getenv("PATH"),
		"PGHOST=" + socketFolder.FindStringSubmatch(server.Log())[1], "PGUSER=postgres",
		"GOBIN=" + t.TempDir(),
		"MAKEFLAGS=-n", // make test is what is running, and make demo has a test of its own.
	}
	r.env = tine.Command().Env
	if err := os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *reader) save(file, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *reader) edit(file, diff string) {
	var before, after strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		if line[0] != '-' {
			after.WriteString(line[1:])
		}
	}
	text := read(r.T, filepath.Join(r.dir, file))
	if n := strings.Count(text, before.String()); n != 1 {
		r.Fatalf("%s has this %d times:\n%s", file, n, &before)
	}
	r.save(file, strings.Replace(text, before.String(), after.String(), 1))
}

func (r *reader) setUp(commands string) {
	for command := range strings.Lines(commands) {
		if command, _, _ = strings.Cut(command, "#"); strings.HasPrefix(command, "tine serve") {
			continue // It is running.
		}
		if output, err := r.run("..", command); err != nil {
			r.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
}

func (r *reader) replay(session string) {
	for _, exchange := range strings.Split("\n"+strings.ReplaceAll(session, "\\\n", ""), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(exchange, "\n")
		shown = strings.TrimSpace(shown)
		output, err := r.run(r.dir, command, "XDG_CACHE_HOME="+r.dir) // tine push keeps journals there.
		if output != shown {
			r.Errorf("$ %s\n%s\n\nThe page shows:\n%s", command, output, shown)
		}
		if showsFailure := strings.Contains("\n"+shown, "\ntine: "); showsFailure != (err != nil) {
			r.Errorf("$ %s\nended with the error %v", command, err)
		}
		r.compared++
	}
}

func (r *reader) run(dir, command string, env ...string) (string, error) {
	cmd := exec.CommandContext(r.Context(), "sh", "-c", strings.ReplaceAll(command, "127.0.0.1:8080", r.address))
	cmd.Dir, cmd.Env = dir, slices.Concat(r.env, env)
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(strings.ReplaceAll(string(output), r.address, "127.0.0.1:8080")), err
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

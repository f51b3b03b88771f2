package apptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// CodeBlock matches a code block of the manual. A Reader acts on them in order, by what follows their opening fence:
//
//	LANGUAGE file=NAME  is saved under that name.
//	diff file=NAME      is applied to that file.
//	console             has commands after "$ ", each followed by all that it prints.
//	sh                  has commands for the root of the repository, which must succeed. One may start the server.
var CodeBlock = regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+))?\n(.*?)^```$")

var (
	socketFolder = regexp.MustCompile(`psql -h '([^']+)'`)
	export       = regexp.MustCompile(`^export (\w+)=`)
)

// shownAddress is the server's in the manual and in the examples.
const shownAddress = "127.0.0.1:8080"

// A Reader follows a page of the manual in a folder that has what an archive has, beside a server of its own.
type Reader struct {
	// Server is nil until the page has started it, or has run a command.
	Server *Server
	// Compared counts the commands whose output has been compared with the page.
	Compared int

	t                  *testing.T
	tine               Binary
	root, dir, address string
}

// NewReader takes the path of the repository's root.
func (b Binary) NewReader(t *testing.T, root string) *Reader {
	t.Helper()
	b.Env = []string{
		"PATH=" + filepath.Dir(b.Path) + ":" + os.Getenv("PATH"),
		"GOBIN=" + t.TempDir(),
		"MAKEFLAGS=-n", // make test is what is running, and make demo has a test of its own.
	}
	r := &Reader{t: t, tine: b, root: root, dir: t.TempDir(), address: shownAddress}
	if err := os.CopyFS(filepath.Join(r.dir, "examples"), os.DirFS(filepath.Join(root, "examples"))); err != nil {
		t.Fatal(err)
	}
	return r
}

// Follow acts on the code blocks of a page, or of its next part.
func (r *Reader) Follow(page string) {
	for _, block := range CodeBlock.FindAllStringSubmatch(page, -1) {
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
}

// Command prepares a line for the reader's shell, in its folder.
func (r *Reader) Command(line string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", strings.ReplaceAll(line, shownAddress, r.address))
	cmd.Dir, cmd.Env = r.dir, r.tine.Command().Env
	return cmd
}

// PointAtServer puts the server's address in a file of the reader's that has the manual's.
func (r *Reader) PointAtServer(file string) {
	r.save(file, strings.ReplaceAll(r.read(file), shownAddress, r.address))
}

func (r *Reader) serve(flags ...string) {
	if r.Server != nil {
		return
	}
	tine := r.tine
	tine.Env = slices.Concat(tine.Env, []string{"TINE_DATA_DIR=" + r.t.TempDir(), "TINE_CONNECTION_BILLING=secret:whsec_example"})
	r.Server = tine.Serve(r.t, flags...)
	r.address = strings.TrimPrefix(r.Server.URL, "http://")
	r.tine.Env = append(r.tine.Env, "TINE_URL="+r.Server.URL, "PGHOST="+socketFolder.FindStringSubmatch(r.Server.Log())[1], "PGUSER=postgres")
}

func (r *Reader) read(file string) string {
	text, err := os.ReadFile(filepath.Join(r.dir, file))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

func (r *Reader) save(file, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *Reader) edit(file, diff string) {
	var before, after strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		if line[0] != '-' {
			after.WriteString(line[1:])
		}
	}
	text := r.read(file)
	if n := strings.Count(text, before.String()); n != 1 {
		r.t.Fatalf("%s has this %d times:\n%s", file, n, &before)
	}
	r.save(file, strings.Replace(text, before.String(), after.String(), 1))
}

func (r *Reader) setUp(commands string) {
	for command := range strings.Lines(strings.ReplaceAll(commands, "\\\n", "")) {
		command, _, _ = strings.Cut(command, "#")
		if flags, serves := strings.CutPrefix(command, "tine serve"); serves {
			r.serve(strings.Fields(flags)...)
		} else if variable := export.FindStringSubmatch(command); variable != nil {
			r.export(variable[1], command)
		} else {
			cmd := r.Command(command)
			cmd.Dir, cmd.Env = r.root, r.tine.Command().Env // Go's build cache stays where it is.
			if output, err := cmd.CombinedOutput(); err != nil {
				r.t.Fatalf("%s: %v\n%s", command, err, output)
			}
		}
	}
}

// export keeps a variable for the later commands, each of which has a shell of its own.
func (r *Reader) export(name, command string) {
	var notes strings.Builder
	cmd := r.Command(strings.TrimPrefix(command, "export ") + "\nprintf %s \"$" + name + `"`)
	cmd.Stderr = &notes
	value, err := cmd.Output()
	if err != nil || len(value) == 0 {
		r.t.Fatalf("%s gave %q, %v\n%s", command, value, err, &notes)
	}
	r.tine.Env = append(r.tine.Env, name+"="+string(value))
}

func (r *Reader) replay(session string) {
	r.serve()
	for _, exchange := range strings.Split("\n"+strings.ReplaceAll(session, "\\\n", ""), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(exchange, "\n")
		shown = strings.TrimSpace(shown)
		printed, err := r.Command(command).CombinedOutput()
		if output := strings.TrimSpace(strings.ReplaceAll(string(printed), r.address, shownAddress)); output != shown {
			r.t.Errorf("$ %s\n%s\n\nThe page shows:\n%s", command, output, shown)
		}
		if showsFailure := strings.Contains("\n"+shown, "\ntine: "); showsFailure != (err != nil) {
			r.t.Errorf("$ %s\nended with the error %v", command, err)
		}
		r.Compared++
	}
}

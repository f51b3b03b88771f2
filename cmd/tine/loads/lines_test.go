package loads

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

const lineCounts = `
sources: {in: {fields: {n: int, padding: text}}}
views:
  lines: select count(*) as lines, count(distinct n) as different, max(n) as last from "in"
`

// rotatingLog writes numbered lines to app.csv, and treats it as logrotate and people do.
type rotatingLog struct {
	*fixture
	random *rand.Rand
	// written counts the lines that have been begun. unwritten is the rest of the last.
	written   int
	unwritten string
	rotated   []string
}

func (l *rotatingLog) path(name string) string { return filepath.Join(l.folder, name) }

func (l *rotatingLog) add(text string) {
	file, err := os.OpenFile(l.path("app.csv"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	l.must(err)
	_, err = file.WriteString(text)
	l.must(err)
	l.must(file.Close())
}

// grow may stop in the middle of a line.
func (l *rotatingLog) grow(mayStopShort bool) {
	text := l.unwritten
	for range 1 + l.random.IntN(300) {
		l.written++
		text += fmt.Sprintf("%s,%d\n", strings.Repeat("x", l.random.IntN(40)), l.written)
	}
	end := len(text)
	if mayStopShort {
		end -= l.random.IntN(3)
	}
	l.add(text[:end])
	l.unwritten = text[end:]
}

func (l *rotatingLog) read(name string) []byte {
	text, err := os.ReadFile(l.path(name))
	l.must(err)
	return text
}

func (l *rotatingLog) rotate() {
	l.grow(false)
	for i := len(l.rotated) - 1; i >= 0; i-- {
		older := strings.Replace(l.rotated[i], fmt.Sprint(".", i+1), fmt.Sprint(".", i+2), 1)
		l.must(os.Rename(l.path(l.rotated[i]), l.path(older)))
		l.rotated[i] = older
	}
	l.rotated = append([]string{"app.csv.1"}, l.rotated...)
	if l.random.IntN(2) == 0 {
		l.must(os.Rename(l.path("app.csv"), l.path("app.csv.1")))
	} else {
		l.must(os.WriteFile(l.path("app.csv.1"), l.read("app.csv"), 0o644))
		l.must(os.Truncate(l.path("app.csv"), 0))
	}
	l.add("padding,n\n")
}

func (l *rotatingLog) compress() {
	for i, name := range l.rotated {
		if !strings.HasSuffix(name, ".gz") && l.random.IntN(2) == 0 {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write(l.read(name))
			l.must(packer.Close())
			l.must(os.WriteFile(l.path(".new"), packed.Bytes(), 0o644))
			l.must(os.Rename(l.path(".new"), l.path(name+".gz")))
			l.must(os.Remove(l.path(name)))
			l.rotated[i] += ".gz"
		}
	}
}

// copyElsewhere copies the log to a folder of its own, and returns the copy's path.
func (l *rotatingLog) copyElsewhere(root string) string {
	l.grow(false)
	folder, err := os.MkdirTemp(root, "copy")
	l.must(err)
	l.must(os.WriteFile(filepath.Join(folder, "app.csv"), l.read("app.csv"), 0o644))
	return filepath.Join(folder, "app.csv")
}

// push runs tine push, which is killed after a while unless that is 0.
func (l *rotatingLog) push(path string, lifetime time.Duration) {
	command := l.tine.Command("push", "t", "in", path, "--piece-kib", "1", "--url", l.server.URL)
	if lifetime == 0 {
		if said, err := command.CombinedOutput(); err != nil {
			l.Fatalf("%s: %v\n%s", path, err, said)
		}
		return
	}
	l.must(command.Start())
	time.Sleep(lifetime)
	if l.random.IntN(3) == 0 {
		l.kill()
	}
	_ = command.Process.Kill() // It may have ended.
	_ = command.Wait()
}

func (l *rotatingLog) kill() {
	l.server.Kill(l.T)
	l.serve()
}

func TestEachLineCountsOnceWhateverBefallsItsFile(t *testing.T) {
	s := newFixture(t)
	for seed, watches := range []bool{true, false} {
		l := &rotatingLog{fixture: s, random: rand.New(rand.NewPCG(uint64(seed), 19))}
		l.must(os.RemoveAll(l.folder))
		l.must(os.Mkdir(l.folder, 0o755))
		l.create("t", lineCounts)
		l.add("padding,n\n")
		if watches {
			_, err := l.StartLoad(t.Context(), "t", "in", wire.LoadRequest{Path: l.folder, Format: "csv", Every: "100ms"})
			l.must(err)
		}
		for range 40 {
			pause := time.Duration(1+l.random.IntN(150)) * time.Millisecond
			switch choice := l.random.IntN(12); {
			case choice < 3:
				l.grow(true)
			case choice < 5:
				l.rotate()
			case choice < 6:
				l.compress()
			case choice < 7 && watches:
				l.copyElsewhere(l.folder)
			case choice < 10 || len(l.rotated) == 0:
				l.push(l.copyElsewhere(t.TempDir()), pause)
			case choice < 11:
				l.push(l.path(l.rotated[l.random.IntN(len(l.rotated))]), pause)
			default:
				l.kill()
			}
			time.Sleep(pause / 2)
		}
		l.grow(false)
		for _, name := range append(l.rotated, "app.csv") {
			if !watches {
				l.push(l.path(name), 0)
			}
		}
		l.wantEachOnce()
		l.server.Do(t, http.StatusNoContent, http.MethodDelete, "/v1/topologies/t", "")
	}
}

func (l *rotatingLog) wantEachOnce() {
	all := fmt.Sprintf(",%[1]d,%[1]d", l.written)
	l.await("every line", func() bool {
		for load, err := range l.Loads(l.Context(), "t") {
			if l.must(err); load.Error != nil {
				l.Fatal(*load.Error)
			}
		}
		return strings.Contains(l.state("t", "lines"), all)
	})
	// Whatever a load that watches has yet to look at, this one does.
	l.ended("t", l.start("t", "local"), "done")
	if got, want := l.state("t", "lines"), fmt.Sprint("\n", l.written, all); !strings.Contains(got, want) {
		l.Errorf("got %q, want %q", got, want)
	}
	if job := l.server.Do(l.T, http.StatusOK, http.MethodGet, "/v1/topologies/t/job", ""); strings.Contains(job, "invalid") {
		l.Errorf("there are dead letters: %s", job)
	}
}

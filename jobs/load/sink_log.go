package load

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// SinkLogFolder is where the file sink of Spark's Structured Streaming records the files that it has committed.
// The other files beside it are still being written, or are left from an attempt that failed and was made again.
const SinkLogFolder = "_spark_metadata"

// SinkLog has the committed files of one sink.
type SinkLog struct {
	root string
	// paths has them as the writer saw them, by their names.
	paths map[string][]string
}

// NewSinkLog returns the empty log of the sink in a folder. Here and in Has, a path has no scheme and no host.
func NewSinkLog(root string) *SinkLog { return &SinkLog{root, map[string][]string{}} }

// Add takes a file's URI as the log has it.
func (s *SinkLog) Add(uri string) {
	written := pathOfURI(uri)
	s.paths[path.Base(written)] = append(s.paths[path.Base(written)], written)
}

// remove is for the action "delete", which older versions of Spark define.
func (s *SinkLog) remove(uri string) {
	written := pathOfURI(uri)
	s.paths[path.Base(written)] = slices.DeleteFunc(s.paths[path.Base(written)], func(other string) bool { return other == written })
}

func pathOfURI(uri string) string {
	if parsed, err := url.Parse(uri); err == nil {
		return parsed.Path
	}
	return uri
}

// Has reports whether a file in the sink's folder is committed. The writer may have seen that folder elsewhere,
// as in a container or before it was copied, so then only the part below it must agree.
func (s *SinkLog) Has(file string) bool {
	below := strings.TrimPrefix(file, s.root)
	return slices.ContainsFunc(s.paths[path.Base(file)], func(written string) bool {
		writersRoot, agrees := strings.CutSuffix(written, below)
		// If what is left ends in a partition of this very sink, the log means another file of the same name.
		return agrees && (writersRoot == s.root || !within(s.root, writersRoot) || !strings.Contains(path.Base(writersRoot), "="))
	})
}

// isCommitted is false of a file that lies in a sink's folder, at any depth, and is not in its log.
func (l *lister) isCommitted(file string) (bool, error) {
	log, err := l.sinkLogOver(filepath.Dir(file))
	return err == nil && (log == nil || log.Has(file)), err
}

// sinkLogOver returns the log of a folder, or of the nearest above it within the places, or nil.
func (l *lister) sinkLogOver(folder string) (log *SinkLog, err error) {
	log, known := l.sinkLogs[folder]
	switch {
	case known:
		return log, nil
	case !l.places.Has(folder):
	case !isAbsent(filepath.Join(folder, SinkLogFolder)):
		log, err = l.readSinkLog(folder)
	case folder != filepath.Dir(folder):
		log, err = l.sinkLogOver(filepath.Dir(folder))
	}
	l.sinkLogs[folder] = log
	return log, err
}

// readSinkLog reads the last compacted batch, which repeats all before it, and the batches after that.
func (l *lister) readSinkLog(root string) (*SinkLog, error) {
	folder := filepath.Join(root, SinkLogFolder)
	names, err := l.namesIn(folder, false)
	if err != nil {
		return nil, err
	}
	first, last, compacted := 0, -1, ""
	for _, name := range names {
		number, isCompacted := strings.CutSuffix(name, ".compact")
		id, err := strconv.Atoi(number)
		if err != nil {
			continue // It is a temporary file.
		}
		if last = max(last, id); isCompacted && id >= first {
			first, compacted = id, name
		}
	}
	log := NewSinkLog(root)
	for id := first; id <= last; id++ {
		name := strconv.Itoa(id)
		if id == first && compacted != "" {
			name = compacted
		}
		if err := l.readSinkBatch(filepath.Join(folder, name), log); err != nil {
			// The cause is not wrapped, or a batch that is missing would pass for a file that has just been removed.
			return nil, fmt.Errorf("cannot tell which files Spark has committed in %q: batch %d of its log: %s", root, id, err.Error())
		}
	}
	return log, nil
}

// readSinkBatch reads a line with the version, and then a JSON object for each file.
func (l *lister) readSinkBatch(batch string, log *SinkLog) error {
	resolved, err := l.resolve(batch)
	if err != nil {
		return err
	}
	if info, err := os.Stat(resolved); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	opened, err := os.Open(resolved)
	if err != nil {
		return explain(batch, err)
	}
	defer opened.Close()
	lines := bufio.NewScanner(opened)
	if !lines.Scan() || lines.Text() != "v1" {
		return errors.Join(lines.Err(), errors.New("it does not start with the version v1"))
	}
	for number := 2; lines.Scan(); number++ {
		var entry struct{ Path, Action string }
		if len(lines.Bytes()) == 0 {
			continue
		}
		if json.Unmarshal(lines.Bytes(), &entry) != nil || entry.Path == "" {
			return fmt.Errorf("line %d does not describe a file", number)
		}
		if entry.Action == "delete" {
			log.remove(entry.Path)
		} else {
			log.Add(entry.Path)
		}
	}
	return lines.Err()
}

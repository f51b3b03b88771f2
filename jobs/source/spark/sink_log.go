package spark

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/jobs/load"
)

// sinkLogFolder is where the file sink of Spark's Structured Streaming records the files that it has committed.
// The other files beside it are still being written, or are left from an attempt that failed and was made again.
const sinkLogFolder = "_spark_metadata"

// sinkLog has the committed files of one sink.
type sinkLog struct {
	root string
	// paths has them as the writer saw them, by their names.
	paths map[string][]string
}

// newSinkLog returns the empty log of the sink in a folder. Here and in Has, a path has no scheme and no host.
func newSinkLog(root string) *sinkLog { return &sinkLog{root, map[string][]string{}} }

// add takes a file's URI as the log has it.
func (s *sinkLog) add(uri string) {
	written := pathOfURI(uri)
	s.paths[path.Base(written)] = append(s.paths[path.Base(written)], written)
}

// remove is for the action "delete", which older versions of Spark define.
func (s *sinkLog) remove(uri string) {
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
func (s *sinkLog) Has(file string) bool {
	below := strings.TrimPrefix(file, s.root)
	return slices.ContainsFunc(s.paths[path.Base(file)], func(written string) bool {
		writersRoot, agrees := strings.CutSuffix(written, below)
		// If what is left ends in a partition of this very sink, the log means another file of the same name.
		return agrees && (writersRoot == s.root || !load.Places{s.root}.Has(writersRoot) || !strings.Contains(path.Base(writersRoot), "="))
	})
}

// SinkLogs is the load.ManifestFormat of those logs. It needs no cluster.
type SinkLogs struct{}

// Folder implements load.ManifestFormat.
func (SinkLogs) Folder() string { return sinkLogFolder }

// Read implements load.ManifestFormat. It reads the last compacted batch, which repeats all before it, and the batches after that.
func (SinkLogs) Read(root string, names []string, open func(string) (io.ReadCloser, error)) (load.Manifest, error) {
	first, last, compacted := 0, -1, ""
	for _, name := range names {
		number, isCompacted := strings.CutSuffix(name, ".compact")
		id, err := strconv.Atoi(number)
		if err != nil {
			continue // It is a temporary file.
		}
		last = max(last, id)
		if isCompacted && id >= first {
			first, compacted = id, name
		}
	}
	log := newSinkLog(root)
	for id := first; id <= last; id++ {
		name := strconv.Itoa(id)
		if id == first && compacted != "" {
			name = compacted
		}
		if err := log.readBatch(name, open); err != nil {
			// The cause is not wrapped, or a batch that is missing would pass for a file that has just been removed.
			return nil, fmt.Errorf("cannot tell which files Spark has committed in %q: batch %d of its log: %s", root, id, err.Error())
		}
	}
	return log, nil
}

// readBatch reads a line with the version, and then a JSON object for each file.
func (s *sinkLog) readBatch(name string, open func(string) (io.ReadCloser, error)) error {
	opened, err := open(name)
	if err != nil {
		return err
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
			s.remove(entry.Path)
		} else {
			s.add(entry.Path)
		}
	}
	return lines.Err()
}

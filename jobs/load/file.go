package load

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

// File is one version of a file.
type File struct {
	// Path is absolute with no symbolic link in it, or a URL.
	Path string
	// ModifiedAt is in milliseconds since 1970.
	Size, ModifiedAt int64
	// RootDepth is how many of the names between Path's slashes belong to the load's own path. The folders below that
	// depth can decide the values of fields: see PartitionValue.
	RootDepth int
	// IsBeside says that the load's path does not name the file, but one that may have been rotated to it.
	IsBeside bool
}

// Age is how long the file has been left alone.
func (f File) Age() time.Duration { return time.Since(time.UnixMilli(f.ModifiedAt)).Abs() }

// SameVersion reports whether two listings have found the same file, unchanged.
func (f File) SameVersion(other File) bool {
	return f.Path == other.Path && f.Size == other.Size && f.ModifiedAt == other.ModifiedAt
}

func pathsOf(files []File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// Format is the syntax of a load's files.
type Format string

// The formats.
const (
	NDJSON  Format = "ndjson"
	CSV     Format = "csv"
	Parquet Format = "parquet"
)

// Formats lists them.
var Formats = []Format{NDJSON, CSV, Parquet}

// FormatOf returns the one format that the names of these files or globs stand for.
func FormatOf(names ...string) (Format, error) {
	var formats []Format
	for _, name := range names {
		switch format, known := split.FormatOf(name); {
		case strings.EqualFold(path.Ext(name), ".parquet"):
			formats = append(formats, Parquet)
		case known && format == codec.JSON:
			formats = append(formats, NDJSON)
		case known && format != codec.Lines:
			formats = append(formats, CSV)
		}
	}
	slices.Sort(formats)
	formats = slices.Compact(formats)
	switch len(formats) {
	case 0:
		return "", fmt.Errorf("the files' names do not tell their format: give one of %s", Formats)
	case 1:
		return formats[0], nil
	default:
		return "", fmt.Errorf("the files have several formats, %s: load each by a glob, such as *.%s", formats, formats[0])
	}
}

// IsHidden reports whether a folder's file or folder of this name is passed over, as are Hadoop's _SUCCESS and the
// files that rsync or hadoop fs -put are still writing.
func IsHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "._COPYING_")
}

// IsHiddenFolder is IsHidden, but for the folders of a partition column whose name starts with an underscore.
func IsHiddenFolder(name string) bool {
	return IsHidden(name) && (name[0] == '.' || !strings.Contains(name, "="))
}

// IsURL reports whether a path names an object store, or some other file system that only a remote engine can read.
func IsURL(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && !strings.Contains(scheme, "/")
}

var passwordInURL = regexp.MustCompile(`^[^/]*://[^/@]*:[^/]*@`)

// hasPassword reports whether a path is a URL of the form scheme://user:password@host.
func hasPassword(path string) bool { return passwordInURL.MatchString(path) }

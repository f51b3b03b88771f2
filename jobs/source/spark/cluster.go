package spark

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// Cluster is a Spark Connect server. It is safe for concurrent use.
type Cluster struct{ server *connect.Server }

// NewCluster checks a URL, and does not connect.
func NewCluster(url string) (*Cluster, error) {
	server, err := connect.NewServer(url)
	if err != nil {
		return nil, err
	}
	return &Cluster{server}, nil
}

// open starts a session whose answers do not depend on how the cluster is set up.
func (c *Cluster) open(ctx context.Context, partBytes int64) (*connect.Session, error) {
	const rules = "org.apache.spark.sql.catalyst.optimizer."
	settings := map[string]string{
		"spark.sql.caseSensitive":                           "true",
		"spark.sql.variable.substitute":                     "false",
		"spark.sql.files.ignoreMissingFiles":                "false",
		"spark.sql.files.ignoreCorruptFiles":                "false",
		"spark.sql.variant.allowDuplicateKeys":              "true",
		nanosAsLong:                                         "false",
		"spark.sql.parquet.inferTimestampNTZ.enabled":       "true",
		"spark.sql.parquet.int96TimestampConversion":        "false",
		"spark.sql.timestampType":                           "TIMESTAMP_LTZ",
		"spark.sql.execution.arrow.useLargeVarTypes":        "false",
		"spark.sql.streaming.fileStreamSink.ignoreMetadata": "false",
		// With these three, no task reads two files.
		"spark.sql.files.maxPartitionBytes": fmt.Sprint(partBytes),
		"spark.sql.files.openCostInBytes":   fmt.Sprint(partBytes),
		"spark.sql.files.maxPartitionNum":   "2147483647",
		// Java never compiles a longer method, so past this Spark must generate several.
		"spark.sql.codegen.hugeMethodLimit": "8000",
		// Spark resolves a query in passes, a few for each of its tables. The default of 100 runs out at some ten views.
		"spark.sql.analyzer.maxIterations": "10000",
		// These rules would copy the parsing of a line into each condition that depends on it.
		"spark.sql.optimizer.excludedRules": rules + "PushDownPredicates," + rules + "InferFiltersFromGenerate",
	}
	maps.Copy(settings, sparksql.Settings())
	return c.server.Open(ctx, settings)
}

// The bounds on the part of a file that one task reads.
const (
	leastPartBytes = 4 << 20
	mostPartBytes  = 128 << 20
)

// matching describes what some globs stand for, at any depth.
func matching(format string, globs ...string) connect.Files {
	return connect.Files{Format: format, Paths: globs, Options: map[string]string{
		"recursiveFileLookup": "true", "mergeSchema": "true",
		// Hadoop's usual local file system looks for a file of checksums, and fails on a name with a colon.
		"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true",
	}}
}

var globCharacters = regexp.MustCompile(`[*?\[\]{}\\]`)

// exactly describes these files and no others.
func exactly(format string, files []load.File) connect.Files {
	globs := make([]string, len(files))
	for i, file := range files {
		globs[i] = globCharacters.ReplaceAllString(file.Path, `\$0`)
		if !load.IsURL(file.Path) {
			globs[i] = "file://" + globs[i]
		}
	}
	return matching(format, globs...)
}

// List returns the files that a URL stands for, by name. It leaves out empty ones, and those that a streaming sink
// within the places has not committed.
func (c *Cluster) List(ctx context.Context, places load.Places, url string) ([]load.File, error) {
	session, err := c.open(ctx, mostPartBytes)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	// Given a sink's folder alone, Spark would list what its log names, which may since have been moved or removed.
	described := matching("binaryFile", url, url)
	described.Options["ignoreMissingFiles"] = "true" // Other programs may remove files meanwhile.
	files, err := list(ctx, session, described)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file load.File) bool { return hides(url, file.Path) })
	load.MarkRoot(url, files)
	return dropUncommitted(ctx, session, places, files)
}

// hides reports whether a file has a hidden name on its way that the URL does not ask for.
func hides(url, file string) bool {
	asked, names := strings.Split(url, "/"), strings.Split(file, "/")
	for i, name := range names {
		hidden := load.IsHiddenFolder(name) || i == len(names)-1 && load.IsHidden(name)
		if hidden && (i >= len(asked) || !load.IsHidden(asked[i])) {
			return true
		}
	}
	return false
}

// Verify returns an error unless each of these files, which List gave, is still as it was.
func (c *Cluster) Verify(ctx context.Context, files []load.File) error {
	if len(files) == 0 {
		return nil
	}
	session, err := c.open(ctx, mostPartBytes)
	if err != nil {
		return err
	}
	defer session.Close()
	found, err := list(ctx, session, exactly("binaryFile", files))
	if err != nil {
		return err
	}
	for _, file := range files {
		if at, ok := slices.BinarySearchFunc(found, file, byPath); !ok || !found[at].SameVersion(file) {
			return fmt.Errorf("%q %w", file.Path, load.ErrChanged)
		}
	}
	return nil
}

func byPath(a, b load.File) int { return strings.Compare(a.Path, b.Path) }

func list(ctx context.Context, session *connect.Session, described connect.Files) (files []load.File, err error) {
	if err := session.DefineView(ctx, "files", described); err != nil {
		return nil, err
	}
	err = session.Query(ctx, "SELECT /*+ COALESCE(8) */ path, length, unix_millis(modificationTime) FROM files", func(batch arrow.Record) error {
		for row := range int(batch.NumRows()) {
			files = append(files, load.File{Path: withSlashes(string(bytesAt(batch.Column(0), row))), Size: intAt(batch.Column(1), row), ModifiedAt: intAt(batch.Column(2), row)})
		}
		if len(files) > load.MaxFiles {
			return load.ErrTooManyFiles
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, byPath)
	return slices.Compact(files), nil
}

// withSlashes puts back the // that Hadoop leaves out of a URL with no host.
func withSlashes(url string) string {
	if scheme, rest, _ := strings.Cut(url, ":"); !strings.HasPrefix(rest, "//") {
		return scheme + "://" + rest
	}
	return url
}

// listedName returns an input_file_name() as a listing has it.
func listedName(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return strings.TrimPrefix(withSlashes(name), "file://")
}

// checkName refuses a file that Spark would pass over in silence.
func checkName(file load.File) error {
	if load.IsHidden(path.Base(file.Path)) {
		return notForSpark(file.Path, errors.New("its name is that of a hidden file"))
	}
	return nil
}

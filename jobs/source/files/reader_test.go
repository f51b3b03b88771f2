package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
)

func TestSegmentsShrinkToFitAndEachCanBeResumedFrom(t *testing.T) {
	const invalid = 20_000
	fields := []codec.Field{{Field: column.Field{Name: "n", Type: column.Int.Type()}}}
	for format, text := range map[load.Format]string{
		load.NDJSON: codec.ByteOrderMark + "{\"n\":1}\n" + strings.Repeat("x\n", invalid) + "{\"n\":2}\n",
		load.CSV:    codec.ByteOrderMark + "n\r\n1\r\n" + strings.Repeat("x\r\n", invalid) + "2\r\n",
	} {
		places := load.Places{tree(t, "a")}
		check(t, os.WriteFile(places[0]+"/a", []byte(text), 0o644))
		files, err := places.List(places[0])
		check(t, err)
		var segment load.Segment
		var segments, accepted, rejected int
		for segments == 0 || segment.Next != nil {
			reader, err := Open(places, files[0], format, segment.Next, fields, codec.Options{MaxDecodedBytes: 4 << 20})
			check(t, err)
			segment, err = reader.Next()
			check(t, err)
			check(t, reader.Close())
			segments, accepted, rejected = segments+1, accepted+segment.Tables[0].Len, rejected+len(segment.Rejected)
		}
		if segments < 2 || accepted != 2 || rejected != invalid {
			t.Errorf("%s: %d segments have %d valid and %d invalid tuples", format, segments, accepted, rejected)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes files that each hold an empty object, and returns their folder with its links resolved.
func tree(t *testing.T, names ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range names {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("{}"), 0o644))
	}
	check(t, err)
	return root
}

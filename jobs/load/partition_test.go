package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/column"
)

func TestFoldersGiveFieldsTheirValues(t *testing.T) {
	fields := []codec.Field{
		{Field: column.Field{Name: "k", Type: column.Text.Type()}},
		{Field: column.Field{Name: "_n", Type: column.Int.Type()}, Nullable: true},
		{Field: column.Field{Name: "day", Type: column.Timestamp.Type()}, Nullable: true},
	}
	for _, test := range []struct{ file, path, text, want string }{
		{"t/day=2026-01-01/_n=07/a.json", "t", `{"k":"a"}`, `{"k":"a","_n":7,"day":"2026-01-01T00:00:00Z"}`},
		{"t/day=2026-01-01 10%3A30%3A00/deeper/K=a%2Fb%3D%25+%é/a.csv", "t", "_n\n1", `{"k":"a/b=%+%é","_n":1,"day":"2026-01-01T10:30:00Z"}`},
		{"t/k=a/_n=1/day=__HIVE_DEFAULT_PARTITION__/a.csv", "t", "other\nx", `{"k":"a","_n":1,"day":null}`},
		{"t/k=far/k=near/other=1/a.json", "t", `{"k":["own"]}`, `{"k":"near","_n":null,"day":null}`},
		{"t/k=a/a.csv", "t*", "k,_n\nown,2", `{"k":"a","_n":2,"day":null}`},
		{"t/_n=__HIVE_DEFAULT_PARTITION__/a.json", "t", `{"k":"a","_n":1}`, `{"k":"a","_n":null,"day":null}`},
		{"t/k=__HIVE_DEFAULT_PARTITION__/a.json", "t", `{"k":"own"}`, `field "k"`},
		{"t/k=__HIVE_DEFAULT_PARTITION__/a.csv", "t", "_n\n1", `field "k"`},
		{"t/day=soon/a.json", "t", `{"k":"a"}`, `its folder "day=soon" gives field "day" an invalid value`},

		// The load's own path names these folders, so they only fill in.
		{"t/k=a/_n=1/a.json", "t/k=a/_n=1", `{"_n":2}`, `{"k":"a","_n":2,"day":null}`},
		{"t/k=a/a.csv", "t/*/*.csv", "_n\n2", `{"k":"a","_n":2,"day":null}`},
		{"day=soon/a.json", "day=soon/a.json", `{"k":"a"}`, `{"k":"a","_n":null,"day":null}`},
		{"_n=1/t/a.json", "_n=1/t", `{"k":"a"}`, `{"k":"a","_n":null,"day":null}`},
	} {
		root := tree(t, test.file)
		check(t, os.WriteFile(filepath.Join(root, test.file), []byte(test.text), 0o644))
		files, err := Places{root}.List(filepath.Join(root, test.path))
		check(t, err)
		format, err := FormatOf(test.file)
		check(t, err)
		if got := firstTuple(test.text, files[0], format, fields); !strings.Contains(got, test.want) {
			t.Errorf("%s, loaded as %s, gives %s; want %s", test.file, test.path, got, test.want)
		}
	}
}

func TestAFolderNamesAFieldAsAHeaderDoes(t *testing.T) {
	fields := []codec.Field{{Field: column.Field{Name: "user_id", Type: column.Int.Type()}}}
	if got := firstTuple("{}", File{Path: "/t/userId=7/a.json"}, NDJSON, fields); got != `{"user_id":7}` {
		t.Errorf("got %s", got)
	}
}

// firstTuple returns it as JSON, or why there is none.
func firstTuple(text string, file File, format Format, fields []codec.Field) string {
	partition, err := file.Partition(format, fields)
	if err != nil {
		return err.Error()
	}
	syntax, _ := split.FormatOf(file.Path)
	decoded, err := codec.NewDecoder("", partition.Apply(fields)).Decode([]byte(text), codec.Options{Format: syntax})
	if err != nil {
		return err.Error()
	}
	return string(codec.AppendTuple(nil, codec.Schema(fields), decoded.Tables[0].Cols, 0))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

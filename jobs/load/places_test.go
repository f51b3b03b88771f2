package load

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree makes files, and links for the entries of the form "name -> target". It returns their real folder.
func tree(t *testing.T, entries ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		name = filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755))
		if isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte("{}"), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestListStaysWithinThePlaces(t *testing.T) {
	root := tree(t, "secret/s.json", "data-other/o.json", "alias -> data",
		"data/in/a.json", "data/in/deep/b.json", "data/in/_SUCCESS", "data/in/.a.json.tmp", "data/in/again.json -> a.json", "data/in/loop -> .",
		"data/odd/x[1].json", "data/odd/x1.json", "data/out/file.json -> ../../secret/s.json", "data/door -> ../secret",
		"data/[y]/c.json", "data/knot -> knot", "data/broken/link.json -> nowhere")
	places := Places{root + "/alias"}
	const outside = "leads outside"
	for path, want := range map[string]string{
		"/data/in":                   "/data/in/a.json /data/in/deep/b.json",
		"/alias/in/":                 "/data/in/a.json /data/in/deep/b.json",
		"/data/in/*":                 "/data/in/a.json /data/in/deep/b.json",
		"/data/in/_*":                "/data/in/_SUCCESS",
		"/data/odd/../in/again.json": "/data/in/a.json",
		"/data/odd/x[1].json":        "/data/odd/x[1].json",
		"/data/odd/x[0-9].json":      "/data/odd/x1.json",
		"/data/in/*.csv":             "",
		"/data/i*/*/b.json":          "/data/in/deep/b.json",
		"/data/in/d*/a.json":         "",
		"/data/in/a*/*":              "",
		"/data/later/*":              "",
		"/data/[y]/*":                "/data/[y]/c.json",
		"/data/k*/*.json":            "too many links",
		"/data/broken":               "no such file",
		"/data/**/*.json":            "any depth",
		"/data/door/*.csv":           outside,
		"/data/missing":              "no such file",
		"/data/[":                    "syntax error",
		"/data/../secret/s.json":     outside,
		"/data-other":                outside,
		"/data*":                     outside,
		"/*/s.json":                  outside,
		"/data/*/../../secret":       outside,
		"/data/out":                  outside,
		"/data/out/file.json":        outside,
		"/data/door/s.json":          outside,
		"/data/d*/*.json":            outside,
	} {
		checked, err := places.Check(root + path)
		var files []File
		if err == nil {
			files, err = places.List(checked)
		}
		var got []string
		for _, file := range files {
			got = append(got, strings.TrimPrefix(file.Path, root))
		}
		isError := want != "" && want[0] != '/'
		if isError != (err != nil) || isError && !strings.Contains(err.Error(), want) || !isError && strings.Join(got, " ") != want {
			t.Errorf("%s gives %q and %v, want %q", path, got, err, want)
		}
	}
}

func TestCheckHoldsURLsToTheirPrefix(t *testing.T) {
	for path, allowed := range map[string]bool{
		"s3a://bucket/logs": true, "s3a://bucket/logs/2026/*.gz": true, "file:///srv/in/a.csv": true,
		"s3a://bucket/logs-private/a": false, "s3a://bucket/logs/../a": false, "s3a://other/logs/a": false, "file:///etc": false, "srv/in": false,
	} {
		if _, err := (Places{"s3a://bucket/logs/", "/srv/in"}).Check(path); allowed != (err == nil) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestALinkThatReplacesAListedFileIsNotFollowed(t *testing.T) {
	root := tree(t, "data/a.json", "secret/a.json")
	places := Places{root + "/data"}
	files, err := places.List(root + "/data")
	if err := errors.Join(err, os.Rename(root+"/data/a.json", root+"/secret/a.json"), os.Symlink("../secret/a.json", root+"/data/a.json")); err != nil {
		t.Fatal(err)
	}
	if err := places.Verify(files[0]); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("got %v", err)
	}
}

func TestAListedFileThatIsGoneHasChanged(t *testing.T) {
	places := Places{tree(t, "a.json")}
	files, err := places.List(places[0])
	if err := errors.Join(err, os.Remove(places[0]+"/a.json")); err != nil {
		t.Fatal(err)
	}
	if err := places.Verify(files[0]); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestFormatOfAsksForWhatTheNamesLeaveOpen(t *testing.T) {
	for names, want := range map[string]string{
		"a.CSV.gz b.tsv README.md": "csv", "a.jsonl.zst b": "ndjson", "a.log": "give one of", "a.json b.csv c.json": "[csv ndjson]: load each by a glob",
	} {
		if format, err := FormatOf(strings.Fields(names)...); string(format) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gives %q and %v, want %q", names, format, err, want)
		}
	}
}

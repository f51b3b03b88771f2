package spark

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/load"
)

func listed(t *testing.T, root, path string) (string, error) {
	t.Helper()
	files, err := load.Places{root}.List(root+path, SinkLogs{})
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimPrefix(file.Path, root+"/"))
	}
	return strings.Join(names, " "), err
}

func TestOnlyWhatASinkHasCommittedIsListed(t *testing.T) {
	root := tree(t, "plain/a.json", "plain/b.json._COPYING_", "fresh/half.json", "fresh/_spark_metadata/.0.tmp", "out/_spark_metadata/.4.tmp",
		"out/old.json", "out/deleted.json", "out/half.json", "out/same.json", "out/d=a%3Ab/same.json", "out/d=a%3Ab/half.json", "out/d=é/moved.json")
	batch := func(name string, lines ...string) {
		check(t, os.WriteFile(root+"/out/_spark_metadata/"+name, []byte(strings.Join(append([]string{"v1"}, lines...), "\n")), 0o644))
	}
	entry := func(uri, action string) string { return `{"path":"` + uri + `","size":2,"action":"` + action + `"}` }
	batch("0", "no longer read")
	batch("1.compact", "no longer read")
	batch("9.compact", entry("file://"+root+"/out/old.json", "add"), entry("file:"+root+"/out/deleted.json", "add"), entry("file://"+root+"/out/gone.json", "add"))
	batch("10", entry("file://"+root+"/out/d=a%253Ab/same.json", "add"), entry("file:"+root+"/out/deleted.json", "delete"))
	batch("11")
	batch("12", entry("s3a://bucket/elsewhere/d=é/moved.json", "add"))

	const committed = "out/d=a%3Ab/same.json out/d=é/moved.json out/old.json"
	for path, want := range map[string]string{
		"/out": committed, "": committed + " plain/a.json", "/o*/*": committed, "/out/*.json": "out/old.json",
		"/out/d=a%3Ab": "out/d=a%3Ab/same.json", "/out/half.json": "", "/fresh": "",
	} {
		if got, err := listed(t, root, path); got != want || err != nil {
			t.Errorf("%s gives %q and %v, want %q", path, got, err, want)
		}
	}

	for _, damage := range []struct {
		do   func()
		want string
	}{
		{func() { batch("14") }, "batch 13 of its log"},
		{func() { batch("13", `{"path":"file:///cut`) }, "line 2"},
		{func() { check(t, os.WriteFile(root+"/out/_spark_metadata/13", []byte("v2"), 0o644)) }, "version"},
	} {
		damage.do()
		for _, path := range []string{"", "/out", "/out/*.json"} {
			if got, err := listed(t, root, path); err == nil || !strings.Contains(err.Error(), damage.want) {
				t.Errorf("%s gives %q and %v, want an error with %q", path, got, err, damage.want)
			}
		}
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

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

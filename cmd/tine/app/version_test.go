package app

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheVersionClaimsOnlyWhatIsKnown(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	git := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.modified", Value: modified}}
	}
	tine := func(version string) debug.Module { return debug.Module{Path: modulePath, Version: version} }
	importer := debug.Module{Path: "example.com/mine", Version: "v9.0.0"}
	released, replaced := tine("v1.2.3"), tine("v1.2.3")
	replaced.Replace = &debug.Module{Path: "../tine", Version: "(devel)"}

	for name, test := range map[string]struct {
		build debug.BuildInfo
		want  string
	}{
		"a tag":              {debug.BuildInfo{Main: released, Settings: git("false")}, "v1.2.3 (commit 0123456789ab)"},
		"a dirty tree":       {debug.BuildInfo{Main: tine("v1.2.3+dirty"), Settings: git("true")}, "v1.2.3+dirty (commit 0123456789ab, with changes)"},
		"go install":         {debug.BuildInfo{Main: released}, "v1.2.3"},
		"no git":             {debug.BuildInfo{Main: tine("(devel)")}, "(unknown version)"},
		"no record":          {debug.BuildInfo{}, "(unknown version)"},
		"a dependency":       {debug.BuildInfo{Main: importer, Deps: []*debug.Module{&released}, Settings: git("true")}, "v1.2.3"},
		"replaced by a path": {debug.BuildInfo{Main: importer, Deps: []*debug.Module{&replaced}, Settings: git("false")}, "(unknown version)"},
	} {
		if got := provenanceOf(&test.build).String(); !strings.HasPrefix(got, test.want+" "+runtime.Version()) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

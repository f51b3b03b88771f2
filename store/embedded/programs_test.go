package embedded

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// install writes programs that do nothing but tell their version.
func install(t *testing.T, binDir string, major int) string {
	t.Helper()
	must(t, os.MkdirAll(binDir, 0o755))
	for _, name := range []string{"initdb", "pg_ctl", "postgres"} {
		script := fmt.Sprintf("#!/bin/sh\necho '%s (PostgreSQL) %d.4 (Debian)'\n", name, major)
		must(t, os.WriteFile(filepath.Join(binDir, name), []byte(script), 0o755))
	}
	binDir, err := filepath.EvalSymlinks(binDir)
	must(t, err)
	return binDir
}

// emptyFinder finds nothing installed, and its mirror has only that answer.
func emptyFinder(t *testing.T, mirror http.HandlerFunc) finder {
	t.Helper()
	server := httptest.NewServer(mirror)
	t.Cleanup(server.Close)
	runAs, err := accountFor("", false)
	must(t, err)
	cacheDir := filepath.Join(openTempDir(t), "cache")
	return finder{
		account:   runAs,
		logger:    testOptions(t, "").Logger,
		downloads: embeddedpostgres.DownloadProvider{CacheDir: cacheDir, BaseURL: server.URL},
		cacheDir:  cacheDir,
	}
}

// These tests are not parallel: a script cannot run while another test's fork still has it open for writing.

func TestFindPrefersTheSettingThenThePathThenTheNewest(t *testing.T) {
	root := openTempDir(t)
	installed := map[int]string{}
	for _, major := range []int{12, 15, 16, 17} {
		installed[major] = install(t, filepath.Join(root, fmt.Sprint("v", major), "bin"), major)
	}
	links := filepath.Join(root, "links")
	must(t, os.Mkdir(links, 0o755))
	must(t, os.Symlink(filepath.Join(installed[15], "postgres"), filepath.Join(links, "postgres")))

	for _, test := range []struct {
		name, chosen string
		path         []string
		data, want   int
		wantError    string
	}{
		{name: "the newest", want: 17},
		{name: "a link on the path", path: []string{root, links}, want: 15},
		{name: "too old for new data", path: []string{installed[12]}, want: 17},
		{name: "the data's version", path: []string{links}, data: 16, want: 16},
		{name: "the setting", chosen: installed[16], path: []string{links}, want: 16},
		{name: "the setting has another version", chosen: installed[16], data: 15, wantError: "the data needs PostgreSQL 15, but"},
		{name: "the setting has no programs", chosen: root, wantError: "no postgres in " + root},
		{name: "nothing has the data's version", data: 18, wantError: "the data needs PostgreSQL 18, which is not installed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := emptyFinder(t, http.NotFound)
			f.chosen, f.path, f.usual = test.chosen, test.path, []string{filepath.Join(root, "v*", "bin")}
			got, err := f.find(t.Context(), test.data)
			if test.wantError != "" {
				wantError(t, err, test.wantError)
			} else if err != nil || got != installed[test.want] {
				t.Errorf("got %q, %v; want version %d", got, err, test.want)
			}
		})
	}
}

func TestDownloadRefusesAnArchiveWithAnotherChecksum(t *testing.T) {
	asked := make(chan string, 1)
	f := emptyFinder(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path
		_, _ = io.WriteString(w, "not the pinned release")
	})
	_, err := f.find(t.Context(), 16)
	wantError(t, err, "SHA-256 mismatch")
	if path, want := <-asked, fmt.Sprintf("/%s/postgresql-%[1]s-", embeddedpostgres.V16); !strings.HasPrefix(path, want) {
		t.Errorf("asked the mirror for %s, want %s...", path, want)
	}
}

// The checksums are pinned, so no archive made here can pass for a release: a provider stands in for the unpacking.
func TestDownloadIsOpenedToTheAccount(t *testing.T) {
	f := emptyFinder(t, http.NotFound)
	entry := filepath.Join(f.cacheDir, "entry")
	must(t, os.MkdirAll(entry, 0o700))
	want := install(t, filepath.Join(entry, "release", "bin"), 18)
	f.downloads = embeddedpostgres.ProviderFunc(func(context.Context, embeddedpostgres.BinaryRequest) (*embeddedpostgres.Installation, error) {
		return &embeddedpostgres.Installation{Dir: filepath.Join(entry, "release"), Release: func() error { return nil }}, nil
	})
	if got, err := f.find(t.Context(), anyVersion); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

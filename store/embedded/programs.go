package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	// anyVersion stands for the major version of data that does not exist yet.
	anyVersion = 0
	// oldestVersion is the oldest major version that new data is created with.
	oldestVersion = 14
)

// usualFolders are where Debian, Red Hat, Homebrew and Postgres.app put the programs, off the PATH.
var usualFolders = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// releases are what can be downloaded, by major version.
var releases = map[int]embeddedpostgres.PostgresVersion{
	anyVersion: embeddedpostgres.V18,
	15:         embeddedpostgres.V15,
	16:         embeddedpostgres.V16,
	17:         embeddedpostgres.V17,
	18:         embeddedpostgres.V18,
}

// A finder locates the Postgres programs.
type finder struct {
	account account
	logger  *slog.Logger
	// chosen is the user's folder. If it is set, no other is tried.
	chosen string
	// The first folder in path that fits wins, or else the newest that matches a pattern in usual.
	path, usual []string
	downloads   embeddedpostgres.BinaryProvider
	cacheDir    string
	mirror      string
}

func newFinder(options Options, runAs account) finder {
	// Root's own cache folder is closed to the account.
	cacheDir := "/var/cache/tine"
	if runAs.other == nil {
		cacheDir = filepath.Join(cmp.Or(userCacheDir(), options.Dir), "tine")
	}
	return finder{
		account:   runAs,
		logger:    options.Logger,
		chosen:    options.BinDir,
		path:      filepath.SplitList(os.Getenv("PATH")),
		usual:     usualFolders,
		downloads: embeddedpostgres.DownloadProvider{CacheDir: cacheDir, BaseURL: options.Mirror},
		cacheDir:  cacheDir,
		mirror:    options.Mirror,
	}
}

// userCacheDir is empty for a user who has no home to write to. Docker gives a user id with no name the home "/".
func userCacheDir() string {
	const writable = 2 // W_OK
	dir, _ := os.UserCacheDir()
	for above := dir; above != ""; above = filepath.Dir(above) {
		if err := syscall.Access(above, writable); err == nil {
			return dir
		} else if !errors.Is(err, os.ErrNotExist) || above == filepath.Dir(above) {
			break
		}
	}
	return ""
}

// An installation is a folder with initdb, pg_ctl and postgres.
type installation struct {
	binDir string
	major  int
}

func (i installation) fits(major int) bool {
	return i.major == major || major == anyVersion && i.major >= oldestVersion
}

// find returns the folder of programs that can run data of this major version.
func (f finder) find(ctx context.Context, major int) (string, error) {
	need := fmt.Sprintf("the data needs PostgreSQL %d", major)
	if major == anyVersion {
		need = fmt.Sprintf("it needs PostgreSQL %d or later", oldestVersion)
	}
	if f.chosen != "" {
		chosen, err := f.inspect(ctx, f.chosen)
		if err == nil && !chosen.fits(major) {
			err = fmt.Errorf("%s, but %s has PostgreSQL %d", need, f.chosen, chosen.major)
		}
		return chosen.binDir, err
	}
	if installed, ok := f.search(ctx, major); ok {
		return installed.binDir, nil
	}
	downloaded, err := f.download(ctx, major)
	if err != nil {
		return "", fmt.Errorf("%s, which is not installed and could not be downloaded: %w; install it, or give --postgres-bin", need, err)
	}
	return downloaded.binDir, nil
}

func (f finder) search(ctx context.Context, major int) (installation, bool) {
	for _, dir := range f.path {
		if !filepath.IsAbs(dir) {
			continue // As in exec.LookPath, nothing is run from the current folder.
		}
		if found, err := f.inspect(ctx, dir); err == nil && found.fits(major) {
			return found, true
		}
	}
	var fitting []installation
	for _, pattern := range f.usual {
		dirs, _ := filepath.Glob(pattern) // Fails only on a malformed pattern.
		for _, dir := range dirs {
			if found, err := f.inspect(ctx, dir); err == nil && found.fits(major) {
				fitting = append(fitting, found)
			}
		}
	}
	if len(fitting) == 0 {
		return installation{}, false
	}
	return slices.MaxFunc(fitting, func(a, b installation) int { return a.major - b.major }), true
}

// inspect follows dir's postgres to its real folder, and asks it for its version, as the account.
func (f finder) inspect(ctx context.Context, dir string) (installation, error) {
	postgres, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err != nil {
		return installation{}, err
	}
	postgres, err = filepath.EvalSymlinks(postgres)
	if err != nil {
		return installation{}, fmt.Errorf("no postgres in %s: %w", dir, err)
	}
	found := installation{binDir: filepath.Dir(postgres)}
	for _, name := range []string{"initdb", "pg_ctl"} {
		if _, err := exec.LookPath(filepath.Join(found.binDir, name)); err != nil {
			return installation{}, err
		}
	}
	output, err := f.account.command(ctx, postgres, "--version").CombinedOutput()
	if err == nil {
		_, err = fmt.Sscanf(string(output), "postgres (PostgreSQL) %d", &found.major)
	}
	if err != nil {
		if closed := f.account.closedParent(postgres); closed != "" {
			return installation{}, fmt.Errorf("%s cannot run as root, and other users cannot enter %s", postgres, closed)
		}
		return installation{}, fmt.Errorf("%s --version: %w: %s", postgres, err, output)
	}
	return found, nil
}

// download fetches a release once, checks it against a pinned checksum, and keeps it in the cache folder.
func (f finder) download(ctx context.Context, major int) (installation, error) {
	release, ok := releases[major]
	if !ok {
		return installation{}, errors.New("there is no download of that version")
	}
	if _, err := url.Parse(f.mirror); err != nil {
		// The parser's error would quote the URL, and the part of a password that it took for a port.
		return installation{}, errors.New("the mirror is not a URL; in a password, escape any of / ? # and %")
	}
	f.logger.Info("no installed Postgres fits; using a download", "version", release, "cache", f.cacheDir)
	request := embeddedpostgres.BinaryRequest{Version: release, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	unpacked, err := f.downloads.Acquire(ctx, request)
	if err != nil {
		return installation{}, err
	}
	// The lease guards only against pruning the cache, which nothing does.
	if err := unpacked.Release(); err != nil {
		return installation{}, err
	}
	// The download is unpacked for its owner alone, and root's Postgres is another user.
	if err := errors.Join(os.Chmod(f.cacheDir, 0o755), os.Chmod(filepath.Dir(unpacked.Dir), 0o755)); err != nil {
		return installation{}, err
	}
	return f.inspect(ctx, filepath.Join(unpacked.Dir, "bin"))
}

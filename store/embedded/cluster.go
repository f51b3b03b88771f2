package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// The names in Options.Dir.
const (
	dataFolder    = "postgres"
	stagingFolder = "postgres.init"
	logFile       = "postgres.log"
	passwdFile    = "postgres.passwd"
)

// A cluster is a locked folder of data, with what it takes to run Postgres on it.
type cluster struct {
	settings []string
	dir      string
	logger   *slog.Logger
	locks    *locks
	account  account
	binDir   string
	// socketDir is the path by which clients reach the data folder, where the socket is.
	socketDir string
}

func openCluster(ctx context.Context, dir string, logger *slog.Logger) (*cluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// Others may pass through, since root's Postgres is another user. What lies inside is closed to them.
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	held, err := lockFolder(ctx, dir, logger)
	if err != nil {
		return nil, err
	}
	return &cluster{dir: dir, logger: logger, locks: held}, nil
}

func (c *cluster) close() error {
	return errors.Join(c.unlinkSocketDir(), c.locks.release())
}

func (c *cluster) dataDir() string { return filepath.Join(c.dir, dataFolder) }

// prepare chooses the account and the programs, and creates the data if there is none.
func (c *cluster) prepare(ctx context.Context, options Options) error {
	major, err := c.majorVersion()
	if err != nil {
		return err
	}
	c.account, err = accountFor(c.dataDir(), major != anyVersion)
	if err != nil {
		return err
	}
	c.binDir, err = newFinder(options, c.account).find(ctx, major)
	if err != nil {
		return err
	}
	if major == anyVersion {
		if err := c.initialize(ctx); err != nil {
			return err
		}
	}
	return c.linkSocketDir()
}

// majorVersion returns the version of Postgres that wrote the data, or anyVersion if there is no data yet.
func (c *cluster) majorVersion() (int, error) {
	text, err := os.ReadFile(filepath.Join(c.dataDir(), "PG_VERSION"))
	if errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(c.dataDir()); len(entries) > 0 {
			return 0, fmt.Errorf("%s has files but no PG_VERSION: restore it, or move the folder away", c.dataDir())
		}
		return anyVersion, nil
	}
	if err != nil {
		return 0, err
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major <= 0 {
		return 0, fmt.Errorf("PG_VERSION in %s holds %.20q, which is not a major version", c.dataDir(), text)
	}
	return major, nil
}

// initialize runs initdb in a folder of its own and renames that when it is whole,
// so a run that was cut short is never taken for data.
func (c *cluster) initialize(ctx context.Context) error {
	c.logger.Info("creating the private Postgres", "dir", c.dataDir(), "programs", c.binDir)
	staging := filepath.Join(c.dir, stagingFolder)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := c.account.mkdir(staging); err != nil {
		return err
	}
	initdb := program{
		command: []string{
			filepath.Join(c.binDir, "initdb"), "--username=" + superuser, "--auth-local=trust", "--auth-host=reject",
			"--encoding=UTF8", "--locale=C", "--lc-ctype=" + unicodeLocale(),
		},
		blocksNextStart: true,
	}
	err := c.run(ctx, staging, initdb)
	if wantsUserName(err) {
		err = c.runWithBorrowedName(ctx, staging, initdb)
	}
	if err != nil {
		return fmt.Errorf("initdb: %w", err)
	}
	// Unlike os.Rename, this replaces an empty folder.
	if err := syscall.Rename(staging, c.dataDir()); err != nil {
		return fmt.Errorf("rename %s: %w", staging, err)
	}
	return syncDir(c.dir)
}

// restrictDataDir takes away the rights that others have been given to the data folder. Postgres refuses a folder that
// its group can write to, and Kubernetes makes it one each time that it mounts a volume with an fsGroup.
// The files inside can keep their modes, since no one else reaches them.
func (c *cluster) restrictDataDir() error {
	var stat syscall.Stat_t
	if err := syscall.Stat(c.dataDir(), &stat); err != nil {
		return fmt.Errorf("stat %s: %w", c.dataDir(), err)
	}
	if user := os.Geteuid(); user != 0 && user != int(stat.Uid) {
		return fmt.Errorf("%s belongs to user %d, and Postgres runs only on its own files: run as that user, or chown -R the folder to %d",
			c.dataDir(), stat.Uid, user)
	}
	// Postgres also takes 0750, by which a group may read the data for backups.
	if stat.Mode&0o027 == 0 {
		return nil
	}
	return os.Chmod(c.dataDir(), 0o700)
}

// unicodeLocale names a locale in which lower() and upper() know more than ASCII.
func unicodeLocale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

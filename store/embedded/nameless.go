package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// wantsUserName recognises initdb's refusal to run under a user id that has no name, as is usual in containers.
// It looks the name up even when it is told what to call the superuser. The server itself needs none.
// initdb has one exit status for all failures, so its output is the only sign. It runs with LC_ALL=C, in English.
func wantsUserName(err error) bool {
	return err != nil && strings.Contains(err.Error(), "could not look up effective user ID")
}

// runWithBorrowedName runs a program so that its user id seems to have a name. There are two ways, since nss_wrapper
// may not be installed, and Docker forbids user namespaces by default.
func (c *cluster) runWithBorrowedName(ctx context.Context, dataDir string, p program) error {
	if err := c.runWithNSSWrapper(ctx, dataDir, p); !wantsUserName(err) {
		return err
	}
	err := c.runInUserNamespace(ctx, dataDir, p)
	if errors.Is(err, errNoNamespace) {
		return fmt.Errorf("it needs a name for the user id %d: install nss_wrapper (libnss-wrapper in Debian), or add the id to /etc/passwd; %w", os.Geteuid(), err)
	}
	return err
}

var errNoNamespace = errors.New("a user namespace cannot lend it one")

// runWithNSSWrapper gives the program a passwd file of its own. If the library is missing, the program runs without.
func (c *cluster) runWithNSSWrapper(ctx context.Context, dataDir string, p program) error {
	passwd := filepath.Join(c.dir, passwdFile)
	entry := fmt.Appendf(nil, "tine:x:%d:%d::/:/bin/false\n", os.Geteuid(), os.Getegid())
	if err := os.WriteFile(passwd, entry, 0o600); err != nil {
		return err
	}
	defer os.Remove(passwd)
	p.env = slices.Concat(p.env, []string{"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_PASSWD=" + passwd, "NSS_WRAPPER_GROUP=" + os.DevNull})
	return c.run(ctx, dataDir, p)
}

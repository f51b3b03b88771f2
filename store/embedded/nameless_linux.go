package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// runInUserNamespace runs a program where this user id appears as that of postgres or nobody. It gains no rights by
// that, and its files belong to this user.
func (c *cluster) runInUserNamespace(ctx context.Context, dataDir string, p program) error {
	named, err := unprivilegedAccount()
	if err != nil {
		return fmt.Errorf("%w: there is no user postgres or nobody", errNoNamespace)
	}
	p.adjust = func(attributes *syscall.SysProcAttr) {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(named.other.Uid), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: int(named.other.Gid), HostID: os.Getegid(), Size: 1}}
	}
	err = c.run(ctx, dataDir, p)
	if refused, ok := errors.AsType[*fs.PathError](err); ok && refused.Op == "fork/exec" {
		return fmt.Errorf("%w: %w", errNoNamespace, refused.Err)
	}
	return err
}

package embedded

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lockTimeout lets a server that was just killed finish dying.
const lockTimeout = time.Second

var errInUse = errors.New("another tine is using this folder: stop it, or give another --data-dir")

// locks keep two servers out of one folder. The kernel frees them, so none is ever stale.
type locks struct {
	// owner is held by the server alone.
	owner *os.File
	// children is shared with initdb and the watchdog, which outlive a server that is killed. The next server waits
	// for it, or it could adopt a Postgres that the old watchdog is about to stop.
	children *os.File
}

func lockFolder(ctx context.Context, dir string, logger *slog.Logger) (*locks, error) {
	limited, cancel := context.WithTimeoutCause(ctx, lockTimeout, errInUse)
	defer cancel()
	owner, err := lockFile(limited, filepath.Join(dir, "owner.lock"))
	if err != nil {
		return nil, err
	}
	notice := time.AfterFunc(lockTimeout, func() { logger.Info("waiting for the last run's Postgres to stop") })
	defer notice.Stop()
	children, err := lockFile(ctx, filepath.Join(dir, "children.lock"))
	if err != nil {
		return nil, errors.Join(err, owner.Close())
	}
	return &locks{owner: owner, children: children}, nil
}

func (l *locks) release() error {
	return errors.Join(l.children.Close(), l.owner.Close())
}

func lockFile(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = pause(ctx, pollInterval)
		}
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
}

package embedded

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// An account is the user that Postgres runs as.
type account struct {
	// other is nil for this process's own user. Postgres refuses to run as root, so root has one.
	other *syscall.Credential
}

// accountFor returns this process's user or, for root, the owner of the data. New data goes to postgres or nobody.
func accountFor(dataDir string, hasData bool) (account, error) {
	switch {
	case os.Geteuid() != 0:
		return account{}, nil
	case hasData:
		return ownerOf(dataDir)
	default:
		return unprivilegedAccount()
	}
}

func ownerOf(dataDir string) (account, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(dataDir, &stat); err != nil {
		return account{}, fmt.Errorf("stat %s: %w", dataDir, err)
	}
	if stat.Uid == 0 {
		return account{}, fmt.Errorf("%s belongs to root, and Postgres will not run as root: chown -R it to another user", dataDir)
	}
	return account{&syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}}, nil
}

func unprivilegedAccount() (account, error) {
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(found.Uid)
		gid, gidErr := strconv.Atoi(found.Gid)
		return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
	}
	return account{}, errors.New("there is no user postgres or nobody to run it as, and it will not run as root")
}

// mkdir creates a folder that only the account can enter.
func (a account) mkdir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil || a.other == nil {
		return err
	}
	return os.Chown(path, int(a.other.Uid), int(a.other.Gid))
}

// closedParent returns a folder above path that is closed to other users, and so may keep the account out, or "".
func (a account) closedParent(path string) string {
	for a.other != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil && stat.Uid != a.other.Uid && stat.Mode&syscall.S_IXOTH == 0 {
			return path
		}
	}
	return ""
}

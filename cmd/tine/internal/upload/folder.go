package upload

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// openJournalFile opens or creates a file in the user's cache folder or, since a service or a container often has none,
// in the temporary one.
func openJournalFile(name string, note func(format string, args ...any)) (*os.File, error) {
	file, cacheErr := openIn(cacheFolder, name)
	if cacheErr == nil {
		return file, nil
	}
	file, err := openIn(temporaryFolder, name)
	if err != nil {
		return nil, fmt.Errorf("%w; %w", cacheErr, err)
	}
	note("the journal is in %s, which may not last: %v", filepath.Dir(file.Name()), cacheErr)
	return file, nil
}

func openIn(makeFolder func() (string, error), name string) (*os.File, error) {
	folder, err := makeFolder()
	if err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(folder, name), os.O_RDWR|os.O_CREATE, 0o600)
}

func cacheFolder() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "tine", "pushes")
	return folder, os.MkdirAll(folder, 0o700)
}

// temporaryFolder refuses one that another user could have filled, since a journal decides what is skipped.
func temporaryFolder() (string, error) {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("tine-pushes-", os.Geteuid()))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(folder)
	if err != nil {
		return "", err
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	if !known || int(stat.Uid) != os.Geteuid() || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return "", fmt.Errorf("%s must be a folder of mode 0700 that this user owns", folder)
	}
	return folder, nil
}

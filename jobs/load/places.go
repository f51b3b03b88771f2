package load

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrChanged ends the reading of a file that is no longer as it was listed, or is gone.
var ErrChanged = errors.New("has changed")

// OutsideError refuses a path that leads out of the places where loads may read.
type OutsideError struct{ Path string }

func (e *OutsideError) Error() string {
	return fmt.Sprintf("%q leads outside the places where this server may load from (--load-from)", e.Path)
}

// Places are where loads may read: absolute folders, and prefixes of URLs.
type Places []string

// Check refuses a path that, as it is written, is outside the places. It returns its plain form, and reads no folder
// outside them.
func (p Places) Check(path string) (string, error) {
	path = strings.TrimPrefix(path, "file://")
	switch {
	case !utf8.ValidString(path) || strings.ContainsRune(path, 0):
		return "", fmt.Errorf("the path %q is not text", path)
	case slices.Contains(strings.Split(path, "/"), "**"):
		// It would match one level, and leave out the files at the others.
		return "", fmt.Errorf("the path %q has **, which globs here lack: name the folder, which is read at any depth", path)
	case IsURL(path):
		// A glob can spell ".." in many ways, so the files that it finds are checked too.
		if slices.Contains(strings.Split(path, "/"), "..") || !p.Has(path) {
			return "", &OutsideError{path}
		}
		return path, nil
	case !filepath.IsAbs(path):
		return "", fmt.Errorf("the path %q must be absolute, as the server sees it", path)
	}
	path = filepath.Clean(path)
	if !p.Has(path) && !Places(p.resolved()).Has(path) {
		return "", &OutsideError{path}
	}
	return path, nil
}

// Has reports whether a path, as it is written, lies in one of the places.
func (p Places) Has(path string) bool {
	return slices.ContainsFunc(p, func(place string) bool { return within(place, path) })
}

func within(place, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(place, "/")+"/")
}

// resolved returns the local places that exist, with their symbolic links followed.
func (p Places) resolved() (resolved []string) {
	for _, place := range p {
		if target, err := filepath.EvalSymlinks(place); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

func fileOf(path string, info fs.FileInfo) File {
	return File{Path: path, Size: info.Size(), ModifiedAt: info.ModTime().UnixMilli()}
}

// Open opens a listed file, and returns it as it now is. A link that has taken its place since cannot lead it elsewhere.
func (p Places) Open(file File) (*os.File, File, error) {
	places := p.resolved()
	i := slices.IndexFunc(places, func(place string) bool { return within(place, file.Path) })
	if i < 0 {
		return nil, file, &OutsideError{file.Path}
	}
	folder := places[i]
	if folder == file.Path {
		folder = filepath.Dir(folder)
	}
	opened, err := os.OpenInRoot(folder, "./"+strings.TrimPrefix(file.Path, folder))
	if meansAbsent(err) {
		return nil, file, fmt.Errorf("%q %w: it is gone", file.Path, ErrChanged)
	}
	if err != nil {
		return nil, file, InFile(file.Path, err)
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, file, errors.Join(InFile(file.Path, err), opened.Close())
	}
	file.Size, file.ModifiedAt = info.Size(), info.ModTime().UnixMilli()
	return opened, file, nil
}

// open is Open for a file that must be as it was listed.
func (p Places) open(file File) (*os.File, error) {
	opened, _, err := p.Open(file)
	if err != nil {
		return nil, err
	}
	if err := file.CheckUnchanged(opened); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened, nil
}

// Verify returns an error unless a local file can be read, and is as it was listed.
func (p Places) Verify(file File) error {
	opened, err := p.open(file)
	if err != nil {
		return err
	}
	return opened.Close()
}

// CheckUnchanged returns an error that is ErrChanged unless the opened file is still as it was listed.
func (f File) CheckUnchanged(opened *os.File) error {
	info, err := opened.Stat()
	if err == nil && !f.SameVersion(fileOf(f.Path, info)) {
		return fmt.Errorf("%q %w", f.Path, ErrChanged)
	}
	return err
}

// CheckNotRewritten is CheckUnchanged for a file that may grow.
func (f File) CheckNotRewritten(opened *os.File) error {
	if info, err := opened.Stat(); err == nil && info.Size() > f.Size {
		return nil
	}
	if err := f.CheckUnchanged(opened); err != nil {
		return fmt.Errorf("%w while it was being read: move files into place once they are whole", err)
	}
	return nil
}

// InFile says in which file an error was met. It names the path as the user knows it, and no system call.
func InFile(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%q: %w", path, WithAdvice(err))
}

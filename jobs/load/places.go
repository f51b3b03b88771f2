package load

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxFiles is the most files that a load's path may stand for.
const MaxFiles = 100_000

// ErrTooManyFiles refuses a path that stands for more than MaxFiles.
var ErrTooManyFiles = fmt.Errorf("the path has more than the limit of %d files: load its folders one by one", MaxFiles)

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
	case IsURL(path):
		// A glob can spell ".." in many ways, so the files that it finds are checked too.
		if slices.Contains(strings.Split(path, "/"), "..") || !slices.ContainsFunc(p, func(place string) bool { return within(place, path) }) {
			return "", &OutsideError{path}
		}
		return path, nil
	case !filepath.IsAbs(path):
		return "", fmt.Errorf("the path %q must be absolute, as the server sees it", path)
	}
	path = filepath.Clean(path)
	if !slices.ContainsFunc(slices.Concat(p, p.real()), func(place string) bool { return within(place, path) }) {
		return "", &OutsideError{path}
	}
	return path, nil
}

func within(place, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(place, "/")+"/")
}

// real returns the local places that exist, with their symbolic links followed.
func (p Places) real() (real []string) {
	for _, place := range p {
		if resolved, err := filepath.EvalSymlinks(place); err == nil {
			real = append(real, resolved)
		}
	}
	return real
}

// List returns the files that a checked local path stands for, by name: itself, what is in the folder at any depth,
// or the same for each match of a glob. It follows symbolic links, and gives a file that several lead to once.
func (p Places) List(path string) ([]File, error) {
	l := lister{places: p.real(), files: map[string]File{}, folders: map[string]bool{}}
	matches := []string{path}
	if _, err := os.Lstat(path); err != nil && strings.ContainsAny(path, "*?[") {
		if matches, err = filepath.Glob(path); err != nil {
			return nil, fmt.Errorf("the path %q: %w", path, err)
		}
		matches = slices.DeleteFunc(matches, func(match string) bool { return hidesFrom(path, match) })
	}
	for _, match := range matches {
		if err := l.add(match); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(l.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) }), nil
}

// hidesFrom reports whether a match has a hidden name where the glob does not ask for one.
func hidesFrom(glob, match string) bool {
	asked := strings.Split(glob, "/")
	for i, name := range strings.Split(match, "/") {
		if IsHidden(name) && !IsHidden(asked[i]) {
			return true
		}
	}
	return false
}

type lister struct {
	places  []string
	files   map[string]File
	folders map[string]bool
}

func (l *lister) add(path string) error {
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return explain(path, err)
	}
	if !slices.ContainsFunc(l.places, func(place string) bool { return within(place, real) }) {
		return &OutsideError{path}
	}
	info, err := os.Stat(real)
	switch {
	case err != nil:
		return explain(path, err)
	case info.IsDir():
		return l.addFolder(real)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is neither a file nor a folder", path)
	case !utf8.ValidString(real):
		return fmt.Errorf("the name %q is not UTF-8", real)
	case len(l.files) == MaxFiles:
		return ErrTooManyFiles
	}
	l.files[real] = fileOf(real, info)
	return nil
}

func (l *lister) addFolder(path string) error {
	if l.folders[path] {
		return nil
	}
	l.folders[path] = true
	entries, err := os.ReadDir(path)
	if err != nil {
		return explain(path, err)
	}
	for _, entry := range entries {
		if IsHidden(entry.Name()) {
			continue
		}
		if err := l.add(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func fileOf(path string, info fs.FileInfo) File {
	return File{path, info.Size(), info.ModTime().UnixMilli()}
}

// open opens a listed file, unless it has changed. A link that has taken its place since cannot lead it elsewhere.
func (p Places) open(file File) (*os.File, error) {
	places := p.real()
	i := slices.IndexFunc(places, func(place string) bool { return within(place, file.Path) })
	if i < 0 {
		return nil, &OutsideError{file.Path}
	}
	folder := places[i]
	if folder == file.Path {
		folder = filepath.Dir(folder)
	}
	opened, err := os.OpenInRoot(folder, "./"+strings.TrimPrefix(file.Path, folder))
	if err != nil {
		return nil, explain(file.Path, err)
	}
	if err := file.unchanged(opened); err != nil {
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

func (f File) unchanged(opened *os.File) error {
	info, err := opened.Stat()
	if err == nil && fileOf(f.Path, info) != f {
		return fmt.Errorf("%q has changed", f.Path)
	}
	return err
}

// explain names the path as the user knows it, and not the system call.
func explain(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%q: %w", path, err)
}

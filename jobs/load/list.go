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
	"syscall"
	"unicode/utf8"
)

// MaxFiles is the most files that a load's path may stand for.
const MaxFiles = 100_000

// ErrTooManyFiles refuses a path that stands for more than MaxFiles.
var ErrTooManyFiles = fmt.Errorf("the path has more than the limit of %d files: load its folders one by one", MaxFiles)

// List returns the files that a checked local path stands for, by name: itself, what is in the folder at any depth,
// or the same for each match of a glob. It follows symbolic links, and gives a file that several lead to once.
// In a folder that has a manifest of one of these formats, it gives only the files that the manifest has.
func (p Places) List(path string, formats ...ManifestFormat) (files []File, err error) {
	l := lister{places: p.resolved(), files: map[string]File{}, folders: map[string]bool{}, formats: formats, manifests: map[string]Manifest{}}
	if isGlob(path) {
		err = l.addMatches("/", strings.Split(path, "/"))
	} else {
		err = l.add(path)
	}
	if err != nil {
		return nil, err
	}
	files = slices.SortedFunc(maps.Values(l.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	MarkRoot(path, files)
	return files, nil
}

// isGlob is false of a path that exists as it is written.
func isGlob(path string) bool { return strings.ContainsAny(path, "*?[") && isAbsent(path) }

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return meansAbsent(err)
}

func meansAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

type lister struct {
	places  Places
	files   map[string]File
	folders map[string]bool
	formats []ManifestFormat
	// manifests has, by folder, the manifest that decides which of its files count. It is nil for most.
	manifests map[string]Manifest
}

// addMatches adds what the rest of a glob matches under a folder. filepath.Glob would pass over a folder that it
// cannot read, and would read those outside the places.
func (l *lister) addMatches(folder string, rest []string) error {
	if len(rest) == 0 {
		return l.addIfThere(folder)
	}
	glob := rest[0]
	if path := filepath.Join(folder, glob); !strings.ContainsAny(glob, `*?[\`) || !isAbsent(path) {
		return l.addMatches(path, rest[1:])
	}
	names, err := l.namesIn(folder, IsHidden(glob))
	if err != nil && !meansAbsent(err) {
		return err
	}
	for _, name := range names {
		matches, err := filepath.Match(glob, name)
		if err != nil {
			return InFile(glob, err)
		}
		if !matches {
			continue
		}
		if err := l.addMatches(filepath.Join(folder, name), rest[1:]); err != nil {
			return err
		}
	}
	return nil
}

// addIfThere allows for the files that other programs rename or remove while a folder is listed.
func (l *lister) addIfThere(path string) error {
	err := l.add(path)
	if meansAbsent(err) && isAbsent(path) {
		return nil
	}
	return err
}

func (l *lister) add(path string) error {
	resolved, err := l.resolve(path)
	if err != nil {
		return err
	}
	// The manifest is read first, so that a file's size is taken after it was committed.
	committed, err := l.isCommitted(resolved)
	if err != nil {
		return err
	}
	info, err := os.Stat(resolved)
	switch {
	case err != nil:
		return InFile(path, err)
	case info.IsDir():
		return l.addFolder(resolved)
	case !committed:
		return nil
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is neither a file nor a folder", path)
	case !utf8.ValidString(resolved):
		return fmt.Errorf("the name %q is not UTF-8", resolved)
	}
	l.files[resolved] = fileOf(resolved, info)
	if len(l.files) > MaxFiles {
		return ErrTooManyFiles
	}
	return nil
}

func (l *lister) addFolder(path string) error {
	if l.folders[path] {
		return nil
	}
	l.folders[path] = true
	names, err := l.namesIn(path, false)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := l.addIfThere(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) namesIn(folder string, withHidden bool) (names []string, err error) {
	resolved, err := l.resolve(folder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(resolved)
	if err != nil {
		return nil, InFile(folder, err)
	}
	for _, entry := range entries {
		if withHidden || !IsHidden(entry.Name()) || entry.IsDir() && !IsHiddenFolder(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// resolve follows a path's symbolic links, and refuses it if they lead outside the places.
func (l *lister) resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", InFile(path, err)
	}
	if !l.places.Has(resolved) {
		return "", &OutsideError{path}
	}
	return resolved, nil
}

package load

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// ManifestFormat reads the manifests of one kind of program. Such a program writes files into a folder, and records in a
// subfolder which of them it has committed. The others are half written, or are left from an attempt that failed and was
// made again, so loading them would count tuples twice.
type ManifestFormat interface {
	// Folder is the name of the subfolder.
	Folder() string
	// Read reads the manifest of the folder root. It is given the names in the subfolder, and the means to open them.
	Read(root string, names []string, open func(name string) (io.ReadCloser, error)) (Manifest, error)
}

// Manifest is the record of the committed files under one folder.
type Manifest interface {
	Has(path string) bool
}

// isCommitted is false of a file that lies, at any depth, in a folder whose manifest does not have it.
func (l *lister) isCommitted(file string) (bool, error) {
	manifest, err := l.manifestOver(filepath.Dir(file))
	return err == nil && (manifest == nil || manifest.Has(file)), err
}

// manifestOver returns the manifest of a folder, or else of the nearest above it within the places, or nil.
func (l *lister) manifestOver(folder string) (Manifest, error) {
	manifest, known := l.manifests[folder]
	if known || !l.places.Has(folder) {
		return manifest, nil
	}
	manifest, err := l.readManifest(folder)
	if err == nil && manifest == nil && folder != filepath.Dir(folder) {
		manifest, err = l.manifestOver(filepath.Dir(folder))
	}
	if err != nil {
		return nil, err
	}
	l.manifests[folder] = manifest
	return manifest, nil
}

// readManifest returns nil if the folder has none of its own.
func (l *lister) readManifest(root string) (Manifest, error) {
	for _, format := range l.formats {
		folder := filepath.Join(root, format.Folder())
		if isAbsent(folder) {
			continue
		}
		names, err := l.namesIn(folder, false)
		if err != nil {
			return nil, err
		}
		return format.Read(root, names, func(name string) (io.ReadCloser, error) { return l.openRegular(filepath.Join(folder, name)) })
	}
	return nil, nil
}

// openRegular refuses a link that leads out of the places, and a pipe, whose opening could block for ever.
func (l *lister) openRegular(path string) (io.ReadCloser, error) {
	resolved, err := l.resolve(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(resolved)
	if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	opened, err := os.Open(resolved)
	if err != nil {
		return nil, InFile(path, err)
	}
	return opened, nil
}

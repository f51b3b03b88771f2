package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/store"
)

const (
	// restTime is how long a file must have been left alone before a load that watches takes it.
	restTime = time.Second
	// reportedChanges is how many changed files a load names.
	reportedChanges = 100
)

func (l *loader) list(ctx context.Context) ([]load.File, error) {
	files, err := l.manager.listFiles(ctx, l.Path)
	if err == nil && len(files) == 0 && l.Every == 0 {
		err = fmt.Errorf("%q has no file to load", l.Path)
	}
	return files, err
}

// listFiles checks a path afresh, since it may have been checked by another node, or before a link was changed.
func (m *Manager) listFiles(ctx context.Context, path string) ([]load.File, error) {
	places := m.config.LoadFrom
	switch _, err := places.Check(path); {
	case err != nil:
		return nil, err
	case !load.IsURL(path):
		return places.List(path)
	case m.config.Spark == nil:
		return nil, errNoCluster
	}
	files, err := m.config.Spark.List(ctx, places, path)
	for _, file := range files {
		if _, err := places.Check(file.Path); err != nil {
			return nil, err
		}
	}
	return files, err
}

// wantedFile is one that the source lacks from this place on, or all of if that is nil.
type wantedFile struct {
	load.File
	place *string
}

func (l *loader) survey(ctx context.Context, files []load.File) (wanted []wantedFile, found store.Survey, err error) {
	entries, err := l.manager.store.Ledger(ctx, l.Job, l.Source, pathsOf(files))
	if err != nil {
		return nil, found, err
	}
	ledger := make(map[string]store.LedgerFile, len(entries))
	l.awaited = 0
	for _, entry := range entries {
		ledger[entry.Path], l.awaited = entry, max(l.awaited, entry.Through)
	}
	for _, file := range files {
		entry, known := ledger[file.Path]
		whole := known && entry.Place == nil
		if !whole && l.Every > 0 && time.Since(time.UnixMilli(file.ModifiedAt)).Abs() < restTime {
			continue
		}
		switch changed, err := l.hasChanged(file, entry); {
		case err != nil:
			return nil, found, err
		case changed:
			if found.Skipped++; len(found.Changed) < reportedChanges {
				found.Changed = append(found.Changed, file.Path)
			}
		case !whole:
			wanted = append(wanted, wantedFile{file, entry.Place})
			found.TotalBytes += file.Size - file.BytesBefore(entry.Place)
		case entry.Load != l.ID:
			found.Skipped++
		}
	}
	return wanted, found, nil
}

// hasChanged is false of a new file, and of one that was left unfinished if the part that was taken is as it was.
func (l *loader) hasChanged(file load.File, entry store.LedgerFile) (bool, error) {
	switch {
	case entry.Path == "" || entry.Size == file.Size && entry.ModifiedAt == file.ModifiedAt:
		return false, nil
	case entry.Place == nil || l.diverged[file.Path] == file:
		return true, nil
	}
	continues, err := l.manager.config.LoadFrom.Continues(file, entry.Place)
	if err == nil && !continues {
		l.diverged[file.Path] = file
	}
	return !continues, err
}

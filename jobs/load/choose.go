package load

import (
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	// restTime is how long a file must have been left alone before a load that watches takes it.
	restTime = time.Second
	// reportedChanges is how many changed files a load names.
	reportedChanges = 100
)

// chooseFiles gives a round those of the listed files that the source lacks, in whole or in part.
func (w *worker) chooseFiles(round *Round, listed []File) (found store.RoundFindings, err error) {
	for _, file := range listed {
		entry, known := round.ledger.entries[file.Path]
		whole := known && entry.Resume == nil
		if !whole && w.load.Every > 0 && time.Since(time.UnixMilli(file.ModifiedAt)).Abs() < restTime {
			continue
		}
		changed := false
		if known {
			changed, err = w.hasChanged(file, entry)
		}
		switch {
		case err != nil:
			return found, err
		case changed:
			found.Skipped++
			if len(found.Changed) < reportedChanges {
				found.Changed = append(found.Changed, file.Path)
			}
		case !whole:
			round.Files = append(round.Files, file)
			found.TotalBytes += file.Size - file.BytesBefore(entry.Resume)
		case entry.Load != w.load.ID:
			found.Skipped++
		}
	}
	return found, nil
}

// hasChanged reports whether what the source has taken from a file is no longer what the file holds. An unfinished file
// that has grown, or has been fixed after the point where its load stopped, has not changed in this sense.
func (w *worker) hasChanged(file File, entry ledgerEntry) (bool, error) {
	switch {
	case entry.Size == file.Size && entry.ModifiedAt == file.ModifiedAt:
		return false, nil
	case entry.Resume == nil || w.diverged[file.Path] == file:
		return true, nil
	}
	resumable, err := w.loads.config.Places.canResume(file, entry.Resume)
	if err == nil && !resumable {
		w.diverged[file.Path] = file
	}
	return !resumable, err
}

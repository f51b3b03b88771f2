package load

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// ledgerFormat is the version of a ledgerEntry's stored form, which is JSON.
const ledgerFormat = 1

// ledger says which files a source has taken, and how far. It is stored as a checkpoint for each file, named by its
// path. All the loads of a source share it, whatever their engine, so that no file counts twice.
type ledger struct {
	scope   string
	entries map[string]ledgerEntry
	// stored has the entries as they are stored, for the next move to start from.
	stored map[string]string
}

// ledgerEntry is the value of one file's checkpoint.
type ledgerEntry struct {
	Format int `json:"format"`
	// Size and ModifiedAt are those of the file when it was last read.
	Size       int64 `json:"size"`
	ModifiedAt int64 `json:"modified_at"`
	// Load is the last that took from the file.
	Load ID `json:"load"`
	// Resume is nil once the source has all of the file.
	Resume *ResumePoint `json:"resume"`
}

// readLedger reads the part of a source's ledger that concerns some files.
func readLedger(ctx context.Context, from *log.Log, source string, files []File) (l ledger, err error) {
	l.scope, l.entries = "files/"+source, map[string]ledgerEntry{}
	l.stored, err = from.Checkpoints(ctx, l.scope, pathsOf(files))
	if err != nil {
		return l, err
	}
	for path, value := range l.stored {
		var entry ledgerEntry
		err := json.Unmarshal([]byte(value), &entry)
		if err != nil || entry.Format != ledgerFormat || entry.Resume != nil && entry.Resume.Format != ResumeFormat {
			return l, fmt.Errorf("%q: this version of tine cannot read its record of how much of the file has been loaded", path)
		}
		l.entries[path] = entry
	}
	return l, nil
}

// loads returns those that were the last to take from any of the files.
func (l ledger) loads() (ids []ID) {
	for _, entry := range l.entries {
		ids = append(ids, entry.Load)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// advance returns the move which records that a load has taken a file up to a point, or all of it if that is nil.
// The next move of that file starts from there, so the ledger must be read again if this one is not committed.
func (l ledger) advance(file File, load ID, to *ResumePoint) store.CheckpointMove {
	value, _ := json.Marshal(ledgerEntry{ledgerFormat, file.Size, file.ModifiedAt, load, to}) // It always marshals.
	move := store.CheckpointMove{Name: file.Path, From: l.stored[file.Path], To: string(value)}
	l.stored[file.Path] = move.To
	return move
}

package load

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/store"
)

// entryFormat is the version of an Entry's stored form, which is JSON. The first had no Record.
const entryFormat = 2

// entries say what a source's loads last found at each path, so that a file which has not changed need not be opened.
// Each is a checkpoint, named by its path. A remote engine knows files by these alone.
type entries struct {
	byPath map[string]Entry
	// stored has the entries as they are stored, for the next move to start from.
	stored map[string]string
}

// Entry is what a load last found at a path. Its Format is 0 if none has been there.
type Entry struct {
	Format int `json:"format"`
	// Size and ModifiedAt are those of the file when it was last read.
	Size       int64 `json:"size"`
	ModifiedAt int64 `json:"modified_at"`
	// Load is the last that took from the file, or 0 if the source had it all from elsewhere.
	Load ID `json:"load"`
	// Record is the key of the file's content in the source's ledger, if it is there.
	Record string `json:"record,omitempty"`
	// Rest is nil once the source has all of the file.
	Rest *Rest `json:"resume"`
	// HasGrown says that a load has seen the file grow, and IsEmpty that it has given no valid tuple.
	HasGrown bool `json:"has_grown,omitempty"`
	IsEmpty  bool `json:"is_empty,omitempty"`
}

// Rest is where a load has stopped in a file.
type Rest struct {
	// Bytes is how much of the file itself had been read.
	Bytes int64 `json:"bytes"`
	// Only the first format has these: how much of the file's text is stored, and the CRC-32 of that.
	Offset int64  `json:"offset,omitempty"`
	Sum    uint32 `json:"sum,omitempty"`
}

// Describes reports whether a file is still as it was when it was last read.
func (e Entry) Describes(file File) bool {
	return e.Format > 0 && e.Size == file.Size && e.ModifiedAt == file.ModifiedAt
}

// LacksRecord reports whether the source has taken from the file before loads recorded content.
func (e Entry) LacksRecord() bool { return e.Format == 1 }

// BytesRead returns how much of a file earlier rounds have accounted for.
func (e Entry) BytesRead(file File) int64 {
	switch {
	case e.Rest != nil:
		return min(e.Rest.Bytes, file.Size)
	case e.Size > file.Size || e.IsEmpty:
		return 0
	}
	return e.Size
}

// readEntries reads those of some files.
func readEntries(ctx context.Context, from ledger.Ledger, files []File) (all entries, err error) {
	all.byPath = map[string]Entry{}
	all.stored, err = from.Store.Checkpoints(ctx, from.Job, from.Scope, pathsOf(files))
	for path, value := range all.stored {
		var entry Entry
		if json.Unmarshal([]byte(value), &entry) != nil || entry.Format < 1 || entry.Format > entryFormat {
			return all, fmt.Errorf("%q: this version of tine cannot read its record of how much of the file has been loaded", path)
		}
		all.byPath[path] = entry
	}
	return all, err
}

// loads returns those that were the last to take from any of the files.
func (all entries) loads() (ids []ID) {
	for _, entry := range all.byPath {
		ids = append(ids, entry.Load)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// set returns the move which stores an entry for a version of a file.
// The next move of that path starts from there, so the entries must be read again if this one is not committed.
func (all entries) set(file File, entry Entry) store.CheckpointMove {
	entry.Format, entry.Size, entry.ModifiedAt = entryFormat, file.Size, file.ModifiedAt
	value, _ := json.Marshal(entry) // It always marshals.
	move := store.CheckpointMove{Name: file.Path, From: all.stored[file.Path], To: string(value)}
	all.stored[file.Path] = move.To
	return move
}

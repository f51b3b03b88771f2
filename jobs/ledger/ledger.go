// Package ledger is the one way in for files, whether a client uploads them or a load reads them. It cuts a file into
// pieces, and keeps a record of how much of it a source has, which moves in the transaction that appends each piece.
//
// A record is found by its file's opening, which is the text up to the end of the first tuple, and by its name. So a
// file is known wherever it comes from, and after it has been copied, grown, compressed or rotated.
package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const (
	// recordFormat is the version of a Record's stored form, which is JSON.
	recordFormat = 1
	// A file is compared with at most so many of the records that open like it: of any name, and the latest of its own.
	mostOfAnyName, mostOfOwnName = 32, 1000
)

// Ledger is the records of one source. Scope is that of its checkpoints, which loads share for the paths that they have read.
type Ledger struct {
	Store *store.Store
	Job   store.JobID
	Scope string
}

// Of returns the ledger of a source.
func Of(db *store.Store, job store.JobID, source string) Ledger {
	return Ledger{db, job, "files/" + source}
}

// Record says how much of one file a source has.
type Record struct {
	Format int `json:"format"`
	// Name is what NameOf made of the name under which the file first came.
	Name   string       `json:"name"`
	Syntax codec.Format `json:"syntax"`
	// Marks are some places in the stored text, in order. The last is its end.
	Marks []mark `json:"marks"`
	// Place and Carry are what it takes to go on reading from that end.
	Place split.Place `json:"place"`
	Carry codec.Carry `json:"carry"`
	// Ending is the digest of the last few stored lines, which start at the offset EndingAt.
	Ending   digest `json:"ending"`
	EndingAt int64  `json:"ending_at"`
	// Landmarks are a few lines near the start and a few near the end, by which to know the file once it has been edited.
	Landmarks [2]digest `json:"landmarks"`
	// HasTuples is false until one has been valid. Rotated says that the file has been seen under a log's later name.
	HasTuples bool `json:"has_tuples"`
	Rotated   bool `json:"rotated,omitempty"`
	// Home is where a load last took from the file.
	Home Version `json:"home,omitzero"`
	// Attempt is the last that stored any of it.
	Attempt Attempt `json:"attempt"`

	// Key names its checkpoint, and stored is that checkpoint's value.
	Key    string `json:"-"`
	stored string
}

// Version is a file on the server as it was at one time, with ModifiedAt in milliseconds since 1970.
type Version struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	ModifiedAt int64  `json:"modified_at"`
}

// Attempt is one upload or load of a file, over all its requests or rounds.
type Attempt struct {
	ID string `json:"id"`
	// Again marks one that stores the file anew on purpose. It is continued by the next such one, unless it has Finished.
	Again    bool `json:"again,omitempty"`
	Finished bool `json:"finished,omitempty"`
	// Accepted and Rejected count its own tuples. Earlier attempts had stored Skipped more, up to SkippedLine.
	Accepted    int64 `json:"accepted"`
	Rejected    int64 `json:"rejected"`
	Skipped     int64 `json:"skipped"`
	SkippedLine int   `json:"skipped_line"`
}

func (r *Record) end() mark { return r.Marks[len(r.Marks)-1] }

// Get returns the record with this key, or nil.
func (l Ledger) Get(ctx context.Context, key string) (*Record, error) {
	if key == "" {
		return nil, nil
	}
	records, err := decode(l.Store.Checkpoints(ctx, l.Job, l.Scope, []string{key}))
	if len(records) == 0 {
		return nil, err
	}
	return records[0], nil
}

// lookUp reads the records of the files that open as this one does. However many they are, it includes the one with the key own.
func (l Ledger) lookUp(ctx context.Context, f *File, own string) error {
	values, err := l.Store.CheckpointsUnder(ctx, l.Job, l.Scope, []string{f.at.Opening}, mostOfAnyName)
	if err == nil && len(values) == mostOfAnyName {
		prefixes := []string{f.keyPrefix()}
		if strings.HasPrefix(own, f.at.Opening) {
			prefixes = append(prefixes, own)
		}
		var more map[string]string
		more, err = l.Store.CheckpointsUnder(ctx, l.Job, l.Scope, prefixes, mostOfOwnName)
		maps.Copy(values, more)
	}
	f.known, err = decode(values, err)
	return err
}

// keyPrefix starts the keys of the files that open like this one and have its name, but for rotation. A number follows.
func (f *File) keyPrefix() string { return f.at.Opening + shortHash(parseName(f.Name).stem) }

// newKey returns a key after those of the known records. Two writers who choose the same one cannot both store it.
func (f *File) newKey() string {
	last := 0
	for _, r := range f.known {
		if suffix, found := strings.CutPrefix(r.Key, f.keyPrefix()); found {
			number, _ := strconv.Atoi(suffix) // Only this function writes them.
			last = max(last, number)
		}
	}
	return fmt.Sprintf("%s%09d", f.keyPrefix(), last+1)
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x/", sum[:12])
}

// decode returns the longest record first.
func decode(values map[string]string, err error) ([]*Record, error) {
	var records []*Record
	for key, value := range values {
		r := &Record{Key: key, stored: value}
		if json.Unmarshal([]byte(value), r) != nil || r.Format != recordFormat || len(r.Marks) == 0 {
			return nil, joberr.Errorf(joberr.ErrCorrupt, "this version of tine cannot read its record of how much of a file is stored")
		}
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(cmp.Compare(b.end().Length, a.end().Length), cmp.Compare(b.Key, a.Key))
	})
	return records, err
}

// move stores the record as it now is. The next move starts from there, so after any failure the record must be read again.
func (r *Record) move() store.CheckpointMove {
	value, _ := json.Marshal(r) // It always marshals.
	move := store.CheckpointMove{Name: r.Key, From: r.stored, To: string(value)}
	r.stored = move.To
	return move
}

// Move makes a change that has no tuples to go with it. It returns a batch that is no earlier than any with the file's.
func (l Ledger) Move(ctx context.Context, change store.CheckpointChange) (store.BatchID, error) {
	if err := l.Store.MoveCheckpoints(ctx, l.Job, change); err != nil {
		return 0, err
	}
	return l.Store.LastAccepted(ctx, l.Job)
}

// Change returns the change that makes these moves.
func (l Ledger) Change(moves ...store.CheckpointMove) store.CheckpointChange {
	return store.CheckpointChange{Scope: l.Scope, Moves: moves}
}

package ledger

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/joberr"
)

// cursorFormat is the version of a cursor, which is JSON in base64.
const cursorFormat = 1

type cursor struct {
	Format int `json:"f"`
	position
}

// Upload is a client's attempt to send a file, in one request or in several.
type Upload struct {
	Input
	Attempt Attempt
	// Cursor is empty for the request that starts at the start of the file.
	Cursor string
	// IsPipe says that the name is used for one input after another, so that only the last one's record is kept.
	IsPipe bool
}

// OpenUpload returns an uploaded file, ready for Next. Its errors include those of Open, and *ChangedError.
func (l Ledger) OpenUpload(ctx context.Context, u Upload) (f *File, err error) {
	var match *Record
	if u.Cursor != "" {
		f, match, err = l.reopen(ctx, u)
	} else {
		f, match, err = l.identify(ctx, u)
	}
	if err != nil || f.Record != nil {
		return f, err
	}
	splitsLine, err := f.Resume(match, u.Attempt)
	if splitsLine {
		err = &ChangedError{Record: match, FirstLine: match.end().Line, LastLine: match.end().Line}
	}
	if _, changed := errors.AsType[*ChangedError](err); changed && match.Attempt.Again {
		// Otherwise the next attempt on purpose would continue this one, and stop at the same place.
		match.Attempt.Finished = true
		if _, err := l.Move(ctx, l.Change(match.move())); err != nil {
			return nil, err
		}
	}
	return f, err
}

// identify returns the record to resume, unless it has restarted the file.
func (l Ledger) identify(ctx context.Context, u Upload) (f *File, match *Record, err error) {
	f, err = l.Open(ctx, u.Input, "")
	if err != nil {
		return nil, nil, err
	}
	isSame := func(r *Record) bool { return MayBeOneFile(r.Name, u.Name) }
	match, changed := f.Match("", isSame)
	switch i := slices.IndexFunc(f.known, isSame); {
	case match != nil && (!u.Attempt.Again || match.Attempt.ID == u.Attempt.ID || match.Attempt.Again && !match.Attempt.Finished):
		return f, match, nil
	case u.IsPipe && i >= 0:
		match = f.known[i]
	case u.Attempt.Again && match != nil && !f.Has(match):
		match = nil // The record of the longer file must stay.
	case u.Attempt.Again:
	case changed != nil:
		return nil, nil, f.blameEncodingOr(changed)
	default:
		var last *Record
		if last, err = l.LastNamed(ctx, f); f.IsEditOf(last) {
			return nil, nil, f.blameEncodingOr(&ChangedError{Record: last, FirstLine: 1, LastLine: last.end().Line})
		}
	}
	f.Restart(match, u.Attempt)
	return f, nil, err
}

// blameEncodingOr keeps a file that is only sent without its charset from being called changed, and so pushed anew.
func (f *File) blameEncodingOr(changed *ChangedError) error {
	line := 0
	for text := range bytes.Lines(f.head[:bytes.LastIndexByte(f.head, '\n')+1]) {
		if line++; line >= changed.FirstLine && line <= changed.LastLine && !utf8.Valid(text) {
			return &codec.InvalidError{Tuples: []codec.Invalid{{Line: line, Cause: "the text is not UTF-8", Clues: []codec.Clue{codec.ValueNotUTF8}}}}
		}
	}
	return changed
}

// LastNamed returns the record of the last file that came under this one's name, or nil.
func (l Ledger) LastNamed(ctx context.Context, f *File) (*Record, error) {
	hints, err := l.Store.Checkpoints(ctx, l.Job, l.Scope, []string{f.hintName()})
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, hints[f.hintName()])
}

// hintName names the checkpoint whose value is the key of the last file that came under this one's name.
func (f *File) hintName() string { return "last/" + shortHash(f.Name) }

// Hint is what a piece stores beside its move.
func (f *File) Hint() map[string]string { return map[string]string{f.hintName(): f.Record.Key} }

func (l Ledger) reopen(ctx context.Context, u Upload) (*File, *Record, error) {
	var from cursor
	err := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(u.Cursor))).Decode(&from)
	if err != nil || from.Format != cursorFormat || from.Length <= 0 || strings.ContainsRune(from.Opening+from.Key, 0) {
		return nil, nil, joberr.Errorf(joberr.ErrBadParameter, "cursor: it is not one that an upload was answered with")
	}
	f := &File{Input: u.Input, rest: &stickyReader{from: u.Text}, at: from.position}
	if err := l.lookUp(ctx, f, from.Key); err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(f.known, func(r *Record) bool { return r.Key == from.Key }); i >= 0 {
		return f, f.known[i], nil
	}
	return nil, nil, joberr.Errorf(joberr.ErrGone, "the source no longer has the start of this file: send it from its start")
}

// Cursor says where the file's next request starts: after this many bytes of its text, in all.
func (f *File) Cursor() (text string, offset int64) {
	f.at.Key = f.Record.Key
	encoded, _ := json.Marshal(cursor{cursorFormat, f.at}) // It always marshals.
	return base64.RawURLEncoding.EncodeToString(encoded), f.at.Offset
}

// Package files is the connector that reads a load's files on the server itself. It finds each file's record in the
// source's ledger, and appends what the source lacks, a piece at a time.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/load"
)

// Connector is the load engine named local.
type Connector struct{}

// Info implements load.Engine.
func (Connector) Info() load.EngineInfo {
	return load.EngineInfo{Name: "local", Title: "the server", Formats: []load.Format{load.NDJSON, load.CSV}}
}

// Run implements load.Engine.
func (Connector) Run(ctx context.Context, round *load.Round) error {
	done := round.ExpectMore()
	defer done()
	changed, err := loadFiles(ctx, round, round.Files)
	if err == nil && len(round.Files) > 1 {
		changed, err = loadFiles(ctx, round, changed) // A later file may have shown that their old content was rotated.
	}
	for _, file := range changed {
		round.SkipChanged(file)
	}
	return err
}

func loadFiles(ctx context.Context, round *load.Round, files []load.File) (changed []load.File, err error) {
	for _, file := range files {
		err := loadFile(ctx, round, file)
		switch _, isChanged := errors.AsType[*ledger.ChangedError](err); {
		case isChanged:
			changed = append(changed, file)
		case err == nil, errors.Is(err, split.ErrIdle), errors.Is(err, load.ErrChanged) && (round.Watches || file.IsBeside):
			// Other programs write to a folder that is watched, and the next round sees what they have done.
		case errors.Is(err, load.ErrChanged):
			return nil, err
		default:
			return nil, load.InFile(file.Path, err)
		}
	}
	return changed, nil
}

func loadFile(ctx context.Context, round *load.Round, listed load.File) error {
	r, err := open(round, listed)
	if err == nil {
		defer r.opened.Close()
		err = r.identify(ctx)
	}
	if err == nil {
		return r.appendAll(ctx)
	}
	_, changed := errors.AsType[*ledger.ChangedError](err)
	_, isRotated := ledger.Unrotated(listed.Path)
	switch {
	case errors.Is(err, split.ErrIdle), load.IsTransient(err):
	case listed.IsBeside && (!isRotated || changed || errors.Is(err, errNotOurs) || errors.Is(err, io.EOF)):
		round.Ignore(listed)
		return nil
	case errors.Is(err, io.EOF): // It is blank. What it had before may come back, so the entry keeps its record.
		entry := load.Entry{Load: round.ID, Record: r.entry.Record, IsEmpty: true, HasGrown: r.entry.HasGrown}
		if r.entry.Record == "" && r.entry.Format > 0 && !r.entry.IsEmpty {
			return &ledger.ChangedError{}
		}
		return round.Append(ctx, load.Segment{File: r.file, Entry: entry, IsNewlyWhole: r.entry.Format == 0 && !round.Watches, IsSkipped: r.entry.Describes(r.file)})
	}
	return err
}

// appendAll reads the next piece while it appends one.
func (r *reader) appendAll(ctx context.Context) error {
	segments := make(chan load.Segment)
	appends, ctx := errgroup.WithContext(ctx)
	appends.Go(func() error {
		for segment := range segments {
			if err := r.round.Append(ctx, segment); err != nil {
				return err
			}
		}
		return nil
	})
	var err error
	for segment := (load.Segment{}); err == nil && !segment.IsLast; {
		if segment, err = r.next(); err == nil {
			select {
			case segments <- segment:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	close(segments)
	return cmp.Or(appends.Wait(), err)
}

func (r *reader) next() (load.Segment, error) {
	f := r.content
	isFirst := len(f.Record.Marks) == 0
	if f.Record.Home.Path == "" || f.IsNewFurtherOn() || r.hasMoved {
		f.Record.Home = ledger.Version{Path: r.file.Path, Size: r.file.Size, ModifiedAt: r.file.ModifiedAt}
	}
	piece, err := f.Next()
	// A file that has been overwritten may end in the middle of a tuple, so this error comes before the decoder's.
	if err := cmp.Or(r.file.CheckNotRewritten(r.opened), err); err != nil {
		return load.Segment{}, err
	}
	segment := load.Segment{File: r.file, Piece: piece, Hints: f.Hint(), Notes: r.notes}
	if piece.Decoded != nil {
		segment.Notes, r.hasTaken = append(segment.Notes, piece.Notes...), true
		for i := range piece.Rejected {
			if r.isPartitioned {
				piece.Rejected[i].Syntax = codec.Unrepeatable
			}
		}
		if isFirst && len(piece.Rejected) > 0 {
			err = load.CheckPlausible(int64(piece.Tables[0].Len), int64(len(piece.Rejected)), piece.Rejected[0].Explain(load.FileAdvice))
		}
	}
	if piece.Equals != "" && r.hasTaken {
		segment.Notes = append(segment.Notes, fmt.Sprintf("it has the same content as %s, and was loaded too", piece.Equals))
	}
	segment.Entry = load.Entry{Record: f.Record.Key, IsEmpty: !f.Record.HasTuples, HasGrown: r.hasGrown}
	isOwn := r.entry.Record == f.Record.Key || r.entry.LacksRecord()
	switch {
	case r.hasTaken:
		segment.Entry.Load = r.round.ID
		segment.IsNewlyWhole = piece.IsWhole && (!isOwn || r.entry.Load != r.round.ID || r.entry.Rest != nil && !r.entry.HasGrown)
	case isOwn:
		segment.Entry.Load = r.entry.Load
	case !r.file.IsBeside:
		segment.Notes = append(segment.Notes, fmt.Sprintf("it was skipped, since the source has it as %s", f.Record.Name))
	}
	segment.IsSkipped = piece.IsLast && segment.Entry.Load != r.round.ID && !r.file.IsBeside
	read := r.file.Size
	if !piece.IsWhole {
		read = min(r.text.offset, r.file.Size)
		segment.Entry.Rest = &load.Rest{Bytes: read}
	}
	if r.hasTaken {
		segment.Bytes, r.accounted = max(read-r.accounted, 0), max(read, r.accounted)
	}
	r.notes = nil
	return segment, err
}

package jobs

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// filePiece is an entry, and what it takes from its file.
type filePiece struct {
	entry  *log.Entry
	intake store.Intake
}

// runHere appends the files piece by piece. It reads the next piece while it appends one.
func (l *loader) runHere(ctx context.Context, files []wantedFile) error {
	source, err := l.job.Source(l.Source)
	if err != nil {
		return err
	}
	// A gap between two pieces is no pause in the input, which would start a commit.
	l.job.Log.Arriving.Add(1)
	defer l.job.Log.Arriving.Add(-1)
	pieces := make(chan filePiece)
	appends, ctx := errgroup.WithContext(ctx)
	appends.Go(func() error {
		for piece := range pieces {
			if err := l.append(ctx, piece.entry, piece.intake); err != nil {
				return err
			}
		}
		return nil
	})
	for _, file := range files {
		if err = l.readFile(ctx, source, file, pieces); err != nil {
			break
		}
	}
	close(pieces)
	return cmp.Or(appends.Wait(), err)
}

func (l *loader) readFile(ctx context.Context, source *plan.Source, file wantedFile, pieces chan<- filePiece) error {
	reader, err := l.manager.config.LoadFrom.Open(file.File, load.Format(l.Format), file.place, source.Fields, l.manager.decodeOptions())
	if err != nil {
		return err
	}
	defer reader.Close()
	for from := file.place; ; {
		piece, err := reader.Next()
		if err != nil {
			return err
		}
		e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(l.job.Plan.Sources)), BatchSize: l.job.Plan.BatchSize, Load: &log.LoadMark{ID: l.ID}}
		e.Sources[source.Index], e.Pooled = piece.Tables[0], piece.Decoded
		for _, invalid := range piece.Rejected {
			e.Rejected = append(e.Rejected, log.InvalidTuple(source.Name, file.Path+": "+loadAdvice.Replace(invalid.Message()), invalid.Raw))
		}
		in := store.Intake{Files: []store.LedgerFile{ledgerFile(file.File, piece.Place)}, From: from}
		in.LoadCounts = store.LoadCounts{Bytes: piece.Bytes, Accepted: int64(piece.Tables[0].Len), Rejected: int64(len(e.Rejected))}
		if piece.Place == nil {
			in.LoadCounts.Files = 1
		}
		if err := checkHope(in.LoadCounts, e); err != nil && from == nil {
			return err
		}
		select {
		case pieces <- filePiece{e, in}:
		case <-ctx.Done():
			return ctx.Err()
		}
		if from = piece.Place; from == nil {
			return nil
		}
	}
}

package jobs

import (
	"context"
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

// runOnSpark stages what Spark makes of the files, and then appends it as one batch.
func (l *loader) runOnSpark(ctx context.Context, wanted []wantedFile, attempt int) error {
	in, mark := store.Intake{Attempt: attempt}, &log.LoadMark{ID: l.ID, Attempt: attempt}
	var files []load.File
	for _, file := range wanted {
		if file.place != nil {
			return fmt.Errorf("a local load has taken part of %q: only the local engine can take the rest", file.Path)
		}
		files, in.Files = append(files, file.File), append(in.Files, ledgerFile(file.File, nil))
		in.Bytes += file.Size
	}
	summary, err := l.manager.runOnSpark(ctx, l.job, l.Source, load.Format(l.Format), files, func(piece engine.Piece) error {
		data := codec.AppendChunk(nil, partialSchema(piece.Step), piece.Table)
		mark.Pieces++
		return l.manager.store.StagePiece(ctx, l.ID, attempt, mark.Pieces-1, store.Piece{Step: piece.Step.Path, Data: data})
	})
	if err != nil {
		return err
	}
	in.LoadCounts.Files, in.Accepted, in.Rejected, mark.Tuples = int64(len(files)), summary.Accepted, summary.Rejected, summary.Accepted
	mark.Unlisted = summary.Unlisted()
	source := l.job.Plan.Source(l.Source)
	e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(l.job.Plan.Sources)), Rejected: summary.DeadLetters, Load: mark}
	e.Sources[source.Index] = column.NewTable(source.Node.Schema)
	if err := checkHope(in.LoadCounts, e); err != nil {
		return err
	}
	store.Reach("load.staged")
	return l.append(ctx, e, in)
}

func partialSchema(step *plan.Node) column.Schema {
	return step.Op.(*plan.Aggregate).Aggregation.PartialSchema()
}

// runOnSpark fails unless the files are as they were listed, both before Spark reads them and after.
func (m *Manager) runOnSpark(ctx context.Context, j *registry.Job, source string, format load.Format, files []load.File, yield func(engine.Piece) error) (spark.Summary, error) {
	query, err := m.checkSparkRun(ctx, j, source, format, files)
	if err != nil {
		return spark.Summary{}, err
	}
	summary, err := m.config.Spark.Run(ctx, query, files, yield)
	if err != nil {
		return summary, err
	}
	return summary, m.verifyFiles(ctx, files)
}

func (m *Manager) checkSparkRun(ctx context.Context, j *registry.Job, source string, format load.Format, files []load.File) (*spark.Query, error) {
	if m.config.Spark == nil {
		return nil, errNoCluster
	}
	query, err := m.translate(j, source, format)
	if err != nil {
		return nil, err
	}
	return query, m.verifyFiles(ctx, files)
}

// verifyFiles returns an error if any of the files is gone, has changed, or is not to be read by this node.
func (m *Manager) verifyFiles(ctx context.Context, files []load.File) error {
	var remote []load.File
	for _, file := range files {
		_, err := m.config.LoadFrom.Check(file.Path)
		if err == nil && load.IsURL(file.Path) {
			remote = append(remote, file)
		} else if err == nil {
			err = m.config.LoadFrom.Verify(file)
		}
		if err != nil {
			return err
		}
	}
	if len(remote) == 0 {
		return nil
	}
	return m.config.Spark.Verify(ctx, remote)
}

func filesOf(batch store.SparkBatch) []load.File {
	files := make([]load.File, len(batch.Paths))
	for i, path := range batch.Paths {
		files[i] = load.File{Path: path, Size: batch.Sizes[i], ModifiedAt: batch.Times[i]}
	}
	load.MarkRoot(batch.Root, files)
	return files
}

// lostSparkBatches lists those after this one that the next version of a job could not compute again.
func (m *Manager) lostSparkBatches(ctx context.Context, j *registry.Job, next *plan.Plan, backlog store.Backlog) (lost []layout.Item, err error) {
	batches, err := backlog.SparkBatches(ctx)
	if err != nil {
		return nil, err
	}
	successor := &registry.Job{StoredVersion: registry.StoredVersion{Plan: next}}
	for _, batch := range batches {
		if _, cause := m.checkSparkRun(ctx, successor, batch.Source, load.Format(batch.Format), filesOf(batch)); cause != nil {
			message := fmt.Sprintf("sources.%s: batch %d, which load %d computed on Spark, because it cannot be run again: %v", batch.Source, batch.BatchID, batch.Load, cause)
			tuples, err := tuplesInRecord(ctx, backlog, batch.BatchID)
			if err != nil {
				return nil, err
			}
			lost = append(lost, layout.Item{Path: "sources." + batch.Source, Message: message + " " + amount(tuples, "tuple")})
		}
	}
	return lost, nil
}

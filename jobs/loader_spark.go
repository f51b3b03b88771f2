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
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

// runOnSpark stages what Spark makes of the files, and then appends it as one batch.
func (l *loader) runOnSpark(ctx context.Context, wanted []wantedFile, attempt int) error {
	in, mark := store.Intake{Attempt: attempt}, &loadMark{ID: l.ID, Attempt: attempt}
	var files []load.File
	for _, file := range wanted {
		if file.place != nil {
			return fmt.Errorf("a local load has taken part of %q: only the local engine can take the rest", file.Path)
		}
		files, in.Files = append(files, file.File), append(in.Files, ledgerFile(file.File, nil))
		in.Bytes += file.Size
	}
	summary, err := l.job.runOnSpark(ctx, l.Source, load.Format(l.Format), files, func(piece engine.Piece) error {
		data := codec.AppendChunk(nil, partialSchema(piece.Step), piece.Table)
		mark.Pieces++
		return l.manager.store.StagePiece(ctx, l.ID, attempt, mark.Pieces-1, store.Piece{Step: piece.Step.Path, Data: data})
	})
	if err != nil {
		return err
	}
	in.LoadCounts.Files, in.Accepted, in.Rejected, mark.Tuples = int64(len(files)), summary.Accepted, summary.Rejected, summary.Accepted
	mark.Unlisted = summary.Unlisted()
	source := l.job.plan.Source(l.Source)
	e := &entry{kind: pushEntry, sources: make([]*column.Table, len(l.job.plan.Sources)), rejected: summary.DeadLetters, load: mark}
	e.sources[source.Index] = column.NewTable(source.Node.Schema)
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
func (j *job) runOnSpark(ctx context.Context, source string, format load.Format, files []load.File, yield func(engine.Piece) error) (spark.Summary, error) {
	query, err := j.checkSparkRun(ctx, source, format, files)
	if err != nil {
		return spark.Summary{}, err
	}
	summary, err := j.manager.config.Spark.Run(ctx, query, files, yield)
	if err != nil {
		return summary, err
	}
	return summary, j.manager.verifyFiles(ctx, files)
}

func (j *job) checkSparkRun(ctx context.Context, source string, format load.Format, files []load.File) (*spark.Query, error) {
	if j.manager.config.Spark == nil {
		return nil, errNoCluster
	}
	query, err := j.translate(source, format)
	if err != nil {
		return nil, err
	}
	return query, j.manager.verifyFiles(ctx, files)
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
func (j *job) lostSparkBatches(ctx context.Context, next *plan.Plan, log store.Backlog) (lost []layout.Item, err error) {
	batches, err := log.SparkBatches(ctx)
	if err != nil {
		return nil, err
	}
	successor := &job{manager: j.manager, storedVersion: storedVersion{plan: next}}
	for _, batch := range batches {
		if _, cause := successor.checkSparkRun(ctx, batch.Source, load.Format(batch.Format), filesOf(batch)); cause != nil {
			message := fmt.Sprintf("sources.%s: batch %d, which load %d computed on Spark, because it cannot be run again: %v", batch.Source, batch.BatchID, batch.Load, cause)
			tuples, err := tuplesInRecord(ctx, log, batch.BatchID)
			if err != nil {
				return nil, err
			}
			lost = append(lost, layout.Item{Path: "sources." + batch.Source, Message: message + " " + amount(tuples, "tuple")})
		}
	}
	return lost, nil
}

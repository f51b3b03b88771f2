package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/store"
)

const (
	claimInterval = time.Second
	// restTime is how long a file must have been left alone before a load that watches takes it.
	restTime = time.Second
	// reportedChanges is how many changed files a load names.
	reportedChanges = 100
	// hopelessRejections, with no valid tuple among them, mean that a file was not meant for this source or format.
	hopelessRejections = 100
)

// loaders are this node's workers on loads.
type loaders struct {
	manager *Manager
	hurry   bell
	running map[store.LoadID]signal
}

// claim is a duty. It starts a loader for each load that is this node's, and stops the others.
func (l *loaders) claim(ctx context.Context) (time.Duration, error) {
	select {
	case <-l.hurry:
	case <-time.After(claimInterval):
	case <-ctx.Done():
	}
	claimed, err := l.manager.store.ClaimLoads(ctx, EngineLocal)
	if err != nil {
		return 0, err
	}
	running := map[store.LoadID]signal{}
	for _, stored := range claimed {
		life, known := l.running[stored.ID]
		if !known || life.Err() != nil {
			life = newSignal(l.manager.closing)
			l.manager.startWorker(func() {
				defer life.end()
				(&loader{manager: l.manager, Load: stored}).run(life)
			})
		}
		running[stored.ID] = life
		delete(l.running, stored.ID)
	}
	for _, life := range l.running {
		life.end()
	}
	l.running = running
	return 0, nil
}

// loader runs one load, in rounds. Each starts from the ledger, so any can be cut short and begun again, on any node.
type loader struct {
	manager *Manager
	store.Load
	// job is the version of the topology that the round reads for.
	job *job
	// awaited is the last batch with tuples of the round's files, whichever load appended it.
	awaited int64
}

func (l *loader) run(ctx context.Context) {
	for delay := minRetryDelay; ctx.Err() == nil; {
		err := l.round(ctx)
		status, cause := store.LoadWatching, ""
		switch {
		case ctx.Err() != nil, errors.Is(err, store.ErrFenced):
			return
		case isPassing(err):
			sleep(ctx, delay)
			delay = min(2*delay, maxRetryDelay)
			continue
		case err != nil:
			status, cause = store.LoadFailed, strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", ""), "")
			l.manager.config.Logger.Warn("a load has failed", "topology", l.JobName, "load", l.ID, "error", err)
		case l.Every == 0:
			status = store.LoadDone
		}
		// If this is lost, the load is claimed again.
		if status != l.Status && l.manager.store.SetLoadStatus(ctx, l.ID, status, cause) != nil || status != store.LoadWatching {
			return
		}
		l.Status, delay = status, minRetryDelay
		sleep(ctx, l.Every)
	}
}

// isPassing reports whether a new round may well succeed.
func isPassing(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, ErrUnavailable) || errors.Is(err, store.ErrNoJob) || errors.Is(err, store.ErrTaken)
}

// round takes the files that the source lacks, and returns once they are in the state.
func (l *loader) round(ctx context.Context) (err error) {
	if l.job, _, err = l.manager.load(ctx, l.JobName); err != nil {
		return err
	}
	if l.job.id != l.Job {
		return store.ErrFenced
	}
	if l.job.unusable != nil {
		return l.job.unusable
	}
	files, err := l.list(ctx)
	if err != nil {
		return err
	}
	wanted, found, err := l.survey(ctx, files)
	if err != nil {
		return err
	}
	if len(wanted) > 0 {
		l.Status = store.LoadRunning
	}
	attempt, err := l.manager.store.StartRound(ctx, l.ID, l.Status, found)
	switch {
	case err != nil || len(wanted) == 0:
	case l.Engine == EngineSpark:
		err = l.runOnSpark(ctx, wanted, attempt)
	default:
		err = l.runHere(ctx, wanted)
	}
	if err != nil {
		return err
	}
	return l.awaitCommit(ctx)
}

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
	files, err := m.config.Spark.List(ctx, path)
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
		switch entry, known := ledger[file.Path]; {
		case !known && l.Every > 0 && time.Since(time.UnixMilli(file.ModifiedAt)).Abs() < restTime:
		case known && (entry.Size != file.Size || entry.ModifiedAt != file.ModifiedAt):
			if found.Skipped++; len(found.Changed) < reportedChanges {
				found.Changed = append(found.Changed, file.Path)
			}
		case !known || entry.Place != nil:
			wanted = append(wanted, wantedFile{file, entry.Place})
			found.TotalBytes += file.Size - load.BytesBefore(entry.Place)
		case entry.Load != l.ID:
			found.Skipped++
		}
	}
	return wanted, found, nil
}

// append takes over an entry, and adds it to the log and its files to the ledger.
func (l *loader) append(ctx context.Context, e *entry, in store.Intake) error {
	in.Load, in.Source = l.ID, l.Source
	for l.job.awaitRoom(ctx); ctx.Err() == nil; sleep(ctx, pollInterval) {
		r, err := l.job.appender.submit(e, store.Key{}, &in)
		if errors.Is(err, ErrBacklog) {
			continue
		}
		if err == nil {
			l.awaited = r.lastID
			l.job.tally.accepted.Add(in.Accepted)
			l.job.tally.rejected.Add(in.Rejected)
		}
		return err
	}
	return ctx.Err()
}

// awaitRoom keeps a load only a few entries ahead of an owner on this node, so that no push waits long behind it.
func (j *job) awaitRoom(ctx context.Context) {
	const ahead, lookEvery = 4, 2 * time.Millisecond
	for j.ownedHere() && j.tail.length() >= ahead && ctx.Err() == nil && j.life.Err() == nil {
		sleep(ctx, lookEvery)
	}
}

// awaitCommit returns once the round's batches are in the state, or the job has stopped short of them.
func (l *loader) awaitCommit(ctx context.Context) error {
	for {
		err := l.job.await(ctx, l.awaited, claimInterval)
		switch {
		case !errors.Is(err, ErrTimeout):
			return err
		case l.job.halted.Load():
			return nil
		}
		sleep(ctx, pollInterval) // A node that is draining ends every wait at once.
	}
}

func ledgerFile(file load.File, place *string) store.LedgerFile {
	return store.LedgerFile{Path: file.Path, Size: file.Size, ModifiedAt: file.ModifiedAt, Place: place}
}

// checkHope refuses input that is all invalid. The ledger would otherwise keep it from being loaded in the right way.
func checkHope(counts store.LoadCounts, e *entry) error {
	if counts.Accepted > 0 || counts.Rejected < hopelessRejections || len(e.rejected) == 0 {
		return nil
	}
	return fmt.Errorf("%d tuples are invalid and none is valid, so the format or the source may be wrong: %s", counts.Rejected, e.rejected[0].Error)
}

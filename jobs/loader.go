package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	claimInterval = time.Second
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
	// hopelessRejections, with no valid tuple among them, mean that a file was not meant for this source or format.
	hopelessRejections = 100
)

// loadAdvice replaces the decoder's, which is about a push's headers.
var loadAdvice = strings.NewReplacer(
	"if the body is CSV, send Content-Type: text/csv", "if the file is CSV, give that as the format",
	"name its charset in the content type", convertAdvice,
	"name it in the content type, as in charset=windows-1252", convertAdvice,
)

const convertAdvice = "convert the file, or send it with tine push --charset"

// loaders are this node's workers on loads.
type loaders struct {
	manager *Manager
	hurry   background.Wakeup
	running map[store.LoadID]background.Scope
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
	running := map[store.LoadID]background.Scope{}
	for _, stored := range claimed {
		life, known := l.running[stored.ID]
		if !known || life.Err() != nil {
			life = background.NewScope(l.manager.group.Closing())
			l.manager.group.Go(func() {
				defer life.End()
				(&loader{manager: l.manager, Load: stored, diverged: map[string]load.File{}}).run(life)
			})
		}
		running[stored.ID] = life
		delete(l.running, stored.ID)
	}
	for _, life := range l.running {
		life.End()
	}
	l.running = running
	return 0, nil
}

// loader runs one load, in rounds. Each starts from the ledger, so any can be cut short and begun again, on any node.
type loader struct {
	manager *Manager
	store.Load
	// job is the version of the topology that the round reads for.
	job *registry.Job
	// awaited is the last batch with tuples of the round's files, whichever load appended it.
	awaited int64
	// diverged has the unfinished files that cannot be gone on with, so that not every round reads them to find out.
	diverged map[string]load.File
}

func (l *loader) run(ctx context.Context) {
	for delay := minRetryDelay; ctx.Err() == nil; {
		err := l.round(ctx)
		status, cause := store.LoadWatching, ""
		switch {
		case ctx.Err() != nil, errors.Is(err, store.ErrFenced):
			return
		case l.isPassing(err):
			background.Sleep(ctx, delay)
			delay = min(2*delay, maxRetryDelay)
			continue
		case err != nil:
			status, cause = store.LoadFailed, strings.ToValidUTF8(strings.ReplaceAll(loadAdvice.Replace(err.Error()), "\x00", ""), "")
			l.manager.config.Logger.Warn("a load has failed", "topology", l.JobName, "load", l.ID, "error", err)
		case l.Every == 0:
			status = store.LoadDone
		}
		// If this is lost, the load is claimed again.
		if status != l.Status && l.manager.store.SetLoadStatus(ctx, l.ID, status, cause) != nil || status != store.LoadWatching {
			return
		}
		l.Status, delay = status, minRetryDelay
		background.Sleep(ctx, l.Every)
	}
}

// isPassing reports whether a new round may well succeed.
func (l *loader) isPassing(err error) bool {
	if errors.Is(err, load.ErrChanged) {
		return l.Every > 0 // Its folder is one that other programs write to.
	}
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, joberr.ErrUnavailable) || errors.Is(err, store.ErrNoJob) || errors.Is(err, store.ErrTaken)
}

// round takes the files that the source lacks, and returns once they are in the state.
func (l *loader) round(ctx context.Context) (err error) {
	if l.job, _, err = l.manager.jobs.Load(ctx, l.JobName); err != nil {
		return err
	}
	if l.job.ID != l.Job {
		return store.ErrFenced
	}
	if l.job.Unusable != nil {
		return l.job.Unusable
	}
	// An update may have put the source behind a join since the load began.
	if err := checkLoadedSource(l.job, l.Source); err != nil {
		return err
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

// append takes over an entry, and adds it to the log and its files to the ledger.
func (l *loader) append(ctx context.Context, e *log.Entry, in store.Intake) error {
	in.Load, in.Source = l.ID, l.Source
	for awaitRoom(ctx, l.job); ctx.Err() == nil; background.Sleep(ctx, pollInterval) {
		r, err := l.job.Log.AppendIntake(e, in)
		if errors.Is(err, joberr.ErrBacklog) {
			continue
		}
		if err == nil {
			l.awaited = r.LastID
			l.job.Tally.Accepted.Add(in.Accepted)
			l.job.Tally.Rejected.Add(in.Rejected)
		}
		return err
	}
	return ctx.Err()
}

// awaitRoom keeps a load only a few entries ahead of an owner on this node, so that no push waits long behind it.
func awaitRoom(ctx context.Context, j *registry.Job) {
	const ahead, lookEvery = 4, 2 * time.Millisecond
	for j.OwnedHere() && j.Log.TailLength() >= ahead && ctx.Err() == nil && j.Life().Err() == nil {
		background.Sleep(ctx, lookEvery)
	}
}

// awaitCommit returns once the round's batches are in the state, or the job has stopped short of them.
func (l *loader) awaitCommit(ctx context.Context) error {
	for {
		err := l.job.Await(ctx, l.awaited, claimInterval)
		switch {
		case !errors.Is(err, joberr.ErrTimeout):
			return err
		case l.job.IsHalted():
			return nil
		}
		background.Sleep(ctx, pollInterval) // A node that is draining ends every wait at once.
	}
}

func ledgerFile(file load.File, place *string) store.LedgerFile {
	return store.LedgerFile{Path: file.Path, Size: file.Size, ModifiedAt: file.ModifiedAt, Place: place}
}

// checkHope refuses input that is all invalid. The ledger would otherwise keep it from being loaded in the right way.
func checkHope(counts store.LoadCounts, e *log.Entry) error {
	if counts.Accepted > 0 || counts.Rejected < hopelessRejections || len(e.Rejected) == 0 {
		return nil
	}
	return fmt.Errorf("%d tuples are invalid and none is valid, so the format or the source may be wrong: %s", counts.Rejected, e.Rejected[0].Error)
}

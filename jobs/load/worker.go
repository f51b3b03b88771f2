package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// The pause before a round is tried again doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
	// A worker that waits for a commit looks after each commitWait whether the job has been paused or has failed.
	commitWait  = time.Second
	commitPause = 250 * time.Millisecond
)

// worker runs one load while this server holds its lease. It works in rounds, each of which starts from the ledger, so a
// round can be cut short at any point and begun again on any server.
type worker struct {
	loads *Loads
	load  Status
	lease store.Lease
	// changed and ignored last from one Round to the next.
	changed, ignored map[string]File
	// hasListed says that a load which watches has once found its path.
	hasListed bool
}

func newWorker(loads *Loads, load Status, lease store.Lease) *worker {
	return &worker{loads: loads, load: load, lease: lease, hasListed: load.Every > 0 && load.Bytes > 0, changed: map[string]File{}, ignored: map[string]File{}}
}

func (w *worker) run(ctx context.Context) {
	for delay := minRetryDelay; ctx.Err() == nil; {
		err := w.runRound(ctx)
		switch {
		case ctx.Err() != nil, errors.Is(err, store.ErrFenced):
			return
		case w.isRetryable(err):
			background.Sleep(ctx, delay)
			delay = min(2*delay, maxRetryDelay)
			continue
		}
		// If the outcome cannot be recorded, the load stays active, and so a new worker is started for it.
		if w.recordOutcome(ctx, err) != nil || w.load.Status != store.LoadWatching {
			return
		}
		delay = minRetryDelay
		background.Sleep(ctx, w.load.Every)
	}
}

// isRetryable reports whether a new round may well succeed.
func (w *worker) isRetryable(err error) bool {
	if errors.Is(err, ErrChanged) {
		return w.load.Every > 0 // A folder that is watched is one that other programs write to.
	}
	return IsTransient(err)
}

// IsTransient reports whether an error comes from the database or the job, and goes away by itself.
func IsTransient(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, joberr.ErrUnavailable) ||
		errors.Is(err, store.ErrNoJob) || errors.Is(err, store.ErrCheckpointMoved)
}

// recordOutcome sets the load's status after a round that ended with this error, or with none.
func (w *worker) recordOutcome(ctx context.Context, roundErr error) error {
	config := &w.loads.config
	status, cause := store.LoadWatching, ""
	if roundErr != nil {
		status, cause = store.LoadFailed, roundErr.Error()
		config.Logger.Warn("a load has failed", "topology", w.load.JobName, "load", w.load.ID, "error", roundErr)
	} else if w.load.Every == 0 {
		status = store.LoadDone
	}
	if status == w.load.Status {
		return nil
	}
	w.load.Status = status
	return config.Store.SetLoadStatus(ctx, w.lease, w.load.ID, status, cause)
}

// runRound has the engine read the files that the source lacks, and returns once they are in the state.
func (w *worker) runRound(ctx context.Context) error {
	engine, err := w.loads.engines.named(w.load.Engine)
	if err != nil {
		return err
	}
	round, err := w.newRound(ctx)
	if err != nil {
		return err
	}
	listed, err := w.listFiles(ctx, engine)
	if err != nil {
		return err
	}
	if len(listed) == 0 && w.load.Every == 0 {
		return fmt.Errorf("%q has no file to load", w.load.Path)
	}
	if !isRemote(engine) {
		listed = round.Places.withRotated(w.load.Path, listed)
	}
	db := w.loads.config.Store
	round.entries, err = readEntries(ctx, round.Ledger, listed)
	if err != nil {
		return err
	}
	round.lastBatchID, err = db.LastBatchOfLoads(ctx, round.entries.loads())
	if err != nil {
		return err
	}
	round.chooseFiles(listed, isRemote(engine))
	if len(round.Files) > 0 {
		w.load.Status = store.LoadRunning
	}
	round.attempt, err = db.StartRound(ctx, w.lease, w.load.ID, w.load.Status, round.found)
	if err == nil && len(round.Files) > 0 {
		err = engine.Run(ctx, round)
		if err == nil {
			err = db.EndRound(ctx, w.lease, w.load.ID, round.found)
		}
	}
	if err != nil {
		return err
	}
	return awaitCommit(ctx, round.job, round.lastBatchID)
}

// newRound returns a round with no files yet, for the version of the topology that now serves.
func (w *worker) newRound(ctx context.Context) (*Round, error) {
	j, _, err := w.loads.config.Jobs.Fetch(ctx, w.load.JobName)
	switch {
	case err != nil:
		return nil, err
	case j.ID != w.load.Job:
		return nil, store.ErrFenced // The load's job has been deleted, and another has taken its name.
	case j.Unusable != nil:
		return nil, j.Unusable
	}
	// An update may have put the source behind a join since the load began.
	source, err := loadableSource(j, w.load.Source)
	if err != nil {
		return nil, err
	}
	return &Round{
		Input: w.loads.input(j.Plan, source, Format(w.load.Format)), ID: w.load.ID, CreatedAt: w.load.CreatedAt, Watches: w.load.Every > 0,
		Ledger: ledger.Of(w.loads.config.Store, j.ID, source.Name), job: j, lease: w.lease, changed: w.changed, ignored: w.ignored,
	}, nil
}

// listFiles checks the load's path afresh, since it was checked by whichever server took the order, and a link in it may
// have been changed since.
func (w *worker) listFiles(ctx context.Context, engine Engine) ([]File, error) {
	config, path := &w.loads.config, w.load.Path
	if _, err := config.Places.Check(path); err != nil {
		return nil, err
	}
	remote, ok := engine.(RemoteEngine)
	if !ok || !IsURL(path) {
		files, err := config.Places.List(path, config.Manifests...)
		if err != nil && w.hasListed && isAbsent(path) {
			return nil, nil // A log has been renamed, and its program has yet to open the next.
		}
		w.hasListed = err == nil && w.load.Every > 0
		return files, err
	}
	files, err := remote.List(ctx, config.Places, path)
	for _, file := range files {
		if _, err := config.Places.Check(file.Path); err != nil {
			return nil, err
		}
	}
	return files, err
}

// awaitCommit returns once a batch is in the state, or the job has stopped short of it.
func awaitCommit(ctx context.Context, j *registry.Job, batchID store.BatchID) error {
	for {
		err := j.Await(ctx, batchID, commitWait)
		switch {
		case !errors.Is(err, joberr.ErrTimeout):
			return err
		case j.IsHalted():
			return nil
		}
		background.Sleep(ctx, commitPause) // On a server that is draining, every wait ends at once.
	}
}

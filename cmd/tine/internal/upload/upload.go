// Package upload pushes a file or a pipe of any size, in pieces and in order, so that running it again counts nothing twice.
//
// A piece's idempotency key is a hash of the input up to its end, and of a salt: a file's path or, for a pipe and for
// Again, a random number. So the server alone knows a file that is cut the same way within 24 hours. A journal covers
// the rest: the salt, the cuts of a pipe or of a file that has since grown, and pieces whose keys have expired.
package upload

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

// pushOnlyWait bounds the wait for a commit when the token may only push, and so cannot see whether the job is paused.
const pushOnlyWait = 10 * time.Second

// Upload is one input on its way to a source.
type Upload struct {
	Client                *client.Client
	URL, Topology, Source string
	// Stored is the topology as it was just now, or nil if the token may not read it.
	Stored *client.Topology

	// Path is absolute. It is empty for a pipe, which is a new input each time unless its last run was interrupted.
	Path    string
	Charset string
	split.Options
	Fields     []codec.Field
	PieceBytes int

	// Again pushes all of the input, whatever was pushed of it before.
	Again, SkipInvalid, Wait bool
	// Watermark, unless zero, follows the input.
	Watermark time.Time

	// Note is called with remarks for the user, and Progress after each piece.
	Note     func(format string, args ...any)
	Progress func(Result)
}

// Result says how far an upload has come.
type Result struct {
	// BatchID is that of the last piece.
	BatchID int64 `json:"batch_id"`
	// Accepted and Rejected count the tuples of this run, and Skipped those that an earlier one stored.
	Accepted      int64    `json:"accepted"`
	Rejected      int64    `json:"rejected"`
	Skipped       int64    `json:"skipped"`
	IgnoredFields []string `json:"ignored_fields"`
	// The input is stored up to StoredLine, and was up to SkippedLine before this run.
	StoredLine  int `json:"stored_line"`
	SkippedLine int `json:"skipped_line"`
	// Committed says that the states have all of it.
	Committed bool `json:"committed"`
	// NotUTF8 says that the piece that the server refused is not valid UTF-8.
	NotUTF8 bool `json:"-"`
	// Job is as the wait left it, or nil.
	Job *wire.Job `json:"job,omitempty"`
}

// run is the state of an Upload. Its cutter goroutine has the splitter and the journal's header, and its sender the rest.
type run struct {
	*Upload
	splitter *split.Splitter
	journal  journal

	result Result
	// confirmed says that the last piece sent was a repeat, with the batch id that the journal has for it. The journal
	// can then be trusted for the pieces after it.
	confirmed bool
	last      *push
}

// Run sends the input. The result holds after an error too.
func (u *Upload) Run(ctx context.Context, input io.Reader) (_ Result, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &run{Upload: u, result: Result{IgnoredFields: []string{}}}
	if u.Path == "" {
		input = newPipe(ctx, input, u.Charset)
	} else {
		input, err = split.Text(input, u.Charset)
	}
	if err != nil {
		return r.result, err
	}
	u.Decoder = codec.NewDecoder("", u.Fields)
	r.splitter = split.New(input, u.Options)
	err = r.begin()
	if err == nil {
		err = r.sendAll(ctx, cancel)
	}
	if err == nil {
		err = r.finish(ctx)
	}
	if _, ok := errors.AsType[*CannotResumeError](err); ok {
		r.journal.Again = false // Otherwise --again would resume this run, and stop at the same place.
		err = errors.Join(err, r.journal.saveHeader())
	}
	return r.result, errors.Join(err, r.journal.close(u.Path == "" && err == nil))
}

// sendAll cuts each piece while the one before is on its way. It sends one at a time, to keep them in order in the log.
func (r *run) sendAll(ctx context.Context, stopReading func()) error {
	pieces := make(chan preparedPiece)
	var cutter sync.WaitGroup
	var cutErr error
	cutter.Go(func() {
		defer close(pieces)
		cutErr = r.cutAll(ctx, pieces)
	})
	defer cutter.Wait()
	for p := range pieces {
		if err := r.send(ctx, p); err != nil {
			stopReading()
			return err
		}
		r.Progress(r.result)
	}
	return cutErr
}

func (r *run) finish(ctx context.Context) error {
	if r.result.StoredLine == 0 || !r.Watermark.IsZero() {
		receipt, err := r.push(ctx, &push{options: client.PushOptions{Watermark: r.Watermark, WriteOptions: randomKey()}})
		if err != nil {
			return err
		}
		r.result.BatchID = receipt.BatchID
	}
	if err := r.await(ctx); err != nil {
		return err
	}
	r.journal.Finished = true
	return r.journal.saveHeader()
}

func (r *run) await(ctx context.Context) error {
	switch {
	case !r.Wait:
		return nil
	case r.Stored != nil:
		job, err := r.Client.Await(ctx, r.Topology, r.result.BatchID)
		if err == nil {
			r.result.Job, r.result.Committed = &job, job.CommittedBatchID >= r.result.BatchID
		}
		return err
	default: // A token that may only push can wait only by repeating its last push.
		r.last.options.Wait, r.last.options.Timeout = true, pushOnlyWait
		receipt, err := r.push(ctx, r.last)
		r.result.Committed = receipt.Committed()
		if errors.Is(err, client.ErrKeyReused) {
			return nil
		}
		return err
	}
}

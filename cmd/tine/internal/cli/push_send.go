package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

// pushOnlyWait bounds the wait for a commit when the token may only push, and so cannot see whether the job is paused.
const pushOnlyWait = 10 * time.Second

// pushResult says how far a push has come.
type pushResult struct {
	wire.Upload
	// Job is as the wait left it, or nil.
	Job *wire.Job `json:"job,omitempty"`
	// notUTF8 says that the part which the server refused is not valid UTF-8.
	notUTF8 bool
}

// send sends the input in parts of a piece each, so that a failure repeats little and a pipe's tuples count as they come.
func (p *pusher) send(stream io.Reader, progress func()) error {
	ctx, stopReading := context.WithCancel(p.ctx)
	defer stopReading()
	in, piece := newInput(ctx, stream, p.charset), p.options.PieceKiB<<10
	p.options.IdempotencyKey, p.options.KeepOpen, p.options.More = rand.Text(), true, true
	p.result.IgnoredFields = []string{}
	for size := piece; p.options.More; progress() {
		if err := in.fill(ctx, size, p.options.Pipe); err != nil {
			return err
		}
		if in.err != nil && !errors.Is(in.err, io.EOF) {
			return in.err
		}
		if p.options.Name == "" {
			name, release, isResumable := namePipe(in.unsent, p.url, p.topology, p.source)
			defer release()
			if p.options.Name = name; !isResumable {
				p.line.note("another tine push may have input that starts like this, so this one cannot be resumed if it is interrupted")
			}
		}
		part := in.unsent[:min(size, len(in.unsent))]
		p.options.More = len(part) < len(in.unsent) || in.err == nil
		taken, err := p.sendPart(part)
		if err != nil {
			return err
		}
		in.unsent = in.unsent[:copy(in.unsent, in.unsent[taken:])]
		if taken > 0 {
			size = piece
		} else if len(part) == size {
			size *= 2 // A tuple is longer than a piece.
		}
	}
	return p.finish(in.unsent)
}

// sendPart returns how much of the part the server has taken or passed over. The rest starts a tuple.
func (p *pusher) sendPart(part []byte) (taken int, err error) {
	answer, err := p.client.Upload(p.ctx, p.topology, p.source, part, p.options)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		if p.options.More {
			part = part[:bytes.LastIndexAny(part, "\r\n}")+1] // It may end inside a character.
		}
		p.result.notUTF8 = !utf8.Valid(part)
		if refusal.Stored != nil {
			p.result.Upload = *refusal.Stored
		}
	}
	if err != nil || answer.Cursor == "" {
		return 0, err
	}
	before := p.result.Upload
	answer.IgnoredFields, answer.Notes = withEarlier(before.IgnoredFields, answer.IgnoredFields), withEarlier(before.Notes, answer.Notes)
	taken = min(int(answer.Offset-p.offset), len(part))
	p.options.Cursor, p.offset, answer.Cursor, answer.Offset = answer.Cursor, answer.Offset, "", 0
	p.result.Upload = answer
	return taken, nil
}

func withEarlier(earlier, later []string) []string {
	const most = 10
	all := slices.Concat(earlier, slices.DeleteFunc(later, func(text string) bool { return slices.Contains(earlier, text) }))
	return append([]string{}, all[:min(len(all), most)]...) // JSON has a list even if it is empty.
}

// finish waits, and then ends the upload. Until it has, the same command goes on from here even with --again or a pipe.
func (p *pusher) finish(rest []byte) error {
	if p.options.Cursor == "" || !p.watermark.IsZero() {
		options := client.PushOptions{Watermark: p.watermark, WriteOptions: client.WriteOptions{Wait: p.wait && p.stored == nil, Timeout: pushOnlyWait}}
		receipt, err := p.client.Push(p.ctx, p.topology, p.source, nil, options)
		if err != nil {
			return err
		}
		p.result.BatchID, p.result.Committed = receipt.BatchID, receipt.Committed()
	} else if p.wait && p.stored == nil { // A token that may only push can wait only by repeating its last request.
		waiting := p.options
		waiting.Wait, waiting.Timeout = true, pushOnlyWait
		answer, err := p.client.Upload(p.ctx, p.topology, p.source, rest, waiting)
		if err != nil {
			return err
		}
		p.result.Committed = answer.Committed
	}
	if p.wait && p.stored != nil {
		job, err := p.client.Await(p.ctx, p.topology, p.result.BatchID)
		if err != nil {
			return err
		}
		p.result.Job, p.result.Committed = &job, job.CommittedBatchID >= p.result.BatchID
	}
	if p.options.Cursor == "" || !p.options.Again && !p.options.Pipe {
		return nil
	}
	p.options.KeepOpen = false
	_, err := p.client.Upload(p.ctx, p.topology, p.source, rest, p.options)
	return err
}

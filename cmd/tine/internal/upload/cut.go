package upload

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

var contentTypes = map[codec.Format]string{codec.JSON: client.JSON, codec.CSV: client.CSV, codec.TSV: client.TSV, codec.Lines: client.Text}

// preparedPiece is a piece that is ready to be sent.
type preparedPiece struct {
	push
	index               int
	firstLine, lastLine int
	record              record
	// recorded says that the record is from an earlier run.
	recorded bool
}

func hashOf(values ...any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendf(nil, "%#v", values)) }

// begin opens the input's journal, and decides whether this run continues the earlier ones.
func (r *run) begin() error {
	first, err := r.splitter.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	opening := xxh3.Hash128(first.Text)
	name := r.Path
	if name == "" {
		name = fmt.Sprintf("%x", opening.Bytes()) // A pipe has no path, so it is known by its first tuple.
	}
	r.journal, err = openJournal(hashOf(r.URL, r.Topology, r.Source, contentTypes[r.Format], name), r.Note)
	switch {
	case errors.Is(err, errJournalInUse) && r.Path != "":
		return err
	case errors.Is(err, errJournalInUse):
		r.Note("another tine push has input that starts like this, so this one cannot be resumed if it is interrupted")
	case err != nil:
		r.Note("no journal is kept (%v), so a repeat counts twice, unless it is of an unchanged file within 24 hours", err)
	}
	if r.journal.earlier == 0 {
		return r.restart(opening)
	}
	return r.continueOrRestart(opening)
}

func (r *run) continueOrRestart(opening xxh3.Uint128) error {
	j := &r.journal
	first, err := j.record(0)
	switch {
	case err != nil:
		return err
	case r.jobLacks(first), r.Again && (j.Finished || !j.Again), j.Finished && r.Path == "":
		return r.restart(opening)
	case j.Finished && j.FirstTupleSum != opening:
		r.Note("the file has other content than at its push of %s, so it is taken as a new file", first.time())
		return r.restart(opening)
	case !j.Finished:
		r.Note("going on with the unfinished push of %s; what that stored is skipped", first.time())
	}
	return nil
}

func (r *run) restart(opening xxh3.Uint128) error {
	salt := r.Path
	if r.Path == "" || r.Again {
		salt = rand.Text()
	}
	return r.journal.restart(header{Again: r.Again, FirstTupleSum: opening, Salt: hashOf(r.Source, contentTypes[r.Format], salt)})
}

func (r record) sentAt() time.Time { return time.Unix(r.SentAt, 0) }

func (r record) time() string { return r.sentAt().Format(time.DateTime) }

// cutAll sends each piece to the channel. The sender takes one only when it has finished with the one before, so two
// buffers are enough for their bodies.
func (r *run) cutAll(ctx context.Context, pieces chan<- preparedPiece) error {
	var bodies [2][]byte
	var chain [sha256.Size]byte
	for index := 0; ; index++ {
		piece, earlier, err := r.cut(index)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		p := preparedPiece{index: index, firstLine: piece.FirstLine(), lastLine: piece.LastLine(), record: earlier, recorded: earlier.Length > 0}
		if !p.recorded {
			p.record = record{Length: int64(len(piece.Text)), Sum: xxh3.Hash128(piece.Text)}
		}
		bodies[index%2] = piece.AppendBody(bodies[index%2][:0])
		chain = sha256.Sum256(fmt.Appendf(nil, "%x %x %x", r.journal.Salt, chain, p.record.Sum.Bytes()))
		p.body = bodies[index%2]
		p.options = client.PushOptions{ContentType: contentTypes[r.Format], SkipInvalid: r.SkipInvalid}
		p.options.IdempotencyKey = fmt.Sprintf("tine-push-%x", chain)
		p.options.LineOffset, p.options.TupleOffset = piece.Offsets()
		r.splitter.Advance(piece)
		select {
		case pieces <- p:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// cut returns the next piece. If an earlier run has cut it, it is cut there again, and comes with its record.
func (r *run) cut(index int) (split.Piece, record, error) {
	if index >= r.journal.earlier {
		piece, err := r.splitter.Peek(r.PieceBytes)
		if err == nil && r.journal.Finished { // The file has grown. An earlier --again does not cover the new part.
			r.journal.Again, r.journal.Finished = false, false
			err = r.journal.saveHeader()
		}
		return piece, record{}, err
	}
	earlier, err := r.journal.record(index)
	piece := split.Piece{Early: true}
	for err == nil && piece.Early {
		piece, err = r.splitter.Peek(int(earlier.Length))
	}
	switch {
	case err != nil || xxh3.Hash128(piece.Text) == earlier.Sum:
		return piece, earlier, err
	case index == 0 && r.Path == "":
		r.Note("this input is not the same after all, so all of it is pushed")
		if err := r.restart(r.journal.FirstTupleSum); err != nil {
			return piece, record{}, err
		}
		return r.cut(index)
	default:
		return piece, earlier, &CannotResumeError{FirstLine: piece.FirstLine(), LastLine: piece.LastLine(), SentAt: earlier.sentAt(), Changed: true}
	}
}

// CannotResumeError stops an upload at a piece that an earlier run has sent, where sending it could count tuples twice
// and skipping it could lose them.
type CannotResumeError struct {
	FirstLine, LastLine int
	// SentAt is when the earlier run sent the piece.
	SentAt time.Time
	// Changed says that the input is now different there. Otherwise the piece's idempotency key has expired.
	Changed bool
}

func (e *CannotResumeError) Error() string {
	lines := fmt.Sprintf("lines %d to %d", e.FirstLine, e.LastLine)
	if e.FirstLine >= e.LastLine {
		lines = fmt.Sprint("line ", e.FirstLine)
	}
	sentAt := e.SentAt.Format(time.DateTime)
	if e.Changed {
		return fmt.Sprintf("it has changed in %s since its push of %s", lines, sentAt)
	}
	return fmt.Sprintf("the push of %s was too long ago for the server to say whether it has %s", sentAt, lines)
}

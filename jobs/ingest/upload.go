package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// pipeLifetime is how long the record of a pipe that has ended is kept, for a repeat of its last request.
	pipeLifetime = 24 * time.Hour
	// mostRemarks bounds the ignored fields and the notes of a receipt.
	mostRemarks = 10
	// pooledBytes hold a piece of the usual size, and what is read ahead of it.
	pooledBytes = 9 << 20
)

// pieceBuffers spare each request of a long upload the clearing and collecting of one.
var pieceBuffers = sync.Pool{New: func() any { return new([pooledBytes]byte) }}

// UploadRequest is a file for one source, or a part of one. Its Text takes the place of a push's Body, and its
// IdempotencyKey names the attempt.
type UploadRequest struct {
	PushRequest
	// Path is the file's name, with or without its folders.
	Path string
	// Text, PieceBytes, Cursor and IsPipe are as in ledger.Upload.
	Text       io.Reader
	PieceBytes int
	Cursor     string
	IsPipe     bool
	// Again stores all of the file, whatever the source has of it.
	Again bool
	// RoomWait is how long a piece waits for room in the job's backlog.
	RoomWait time.Duration
	// KeepOpen is as in ledger.Input.
	KeepOpen bool
}

// UploadReceipt says how far a file is stored. Its counts are those of the whole attempt.
type UploadReceipt struct {
	ledger.Attempt
	BatchID              store.BatchID
	IgnoredFields, Notes []string
	StoredLine           int
	Equals               string
	// The next request starts at Offset in the file's text, with Cursor.
	Cursor string
	Offset int64
	// Committed is set if the request waited, and the states have all that is stored.
	Committed bool
}

// Upload stores what a source lacks of a file, a piece at a time. The receipt holds after an error too.
func (w *Writer) Upload(ctx context.Context, request UploadRequest) (receipt UploadReceipt, err error) {
	if err := request.checkListed(request.Source); err != nil {
		return receipt, err
	}
	// The text cannot be read again for a later version of the topology, so this must not be a stale one.
	j, _, err := w.jobs.Fetch(ctx, request.Topology)
	if err == nil {
		err = j.Unusable
	}
	if err == nil {
		err = w.upload(ctx, j, &request, &receipt)
	}
	// A lost connection to Postgres can be an io.EOF too, and must not pass for the end of the file.
	if !errors.Is(err, store.ErrUnavailable) && (errors.Is(err, io.EOF) || errors.Is(err, split.ErrIdle)) {
		err = nil // It has no tuple, or none yet.
	}
	request.Appended()
	if changed, ok := errors.AsType[*ledger.ChangedError](err); ok {
		err = &joberr.ParameterError{Kind: joberr.ErrConflict, Parameter: "again", Cause: changed.Error(),
			Advice: "if all of it is new, give again=true, and otherwise push what the source lacks under another name"}
	}
	if err == nil && request.Wait {
		_, notYet := w.jobs.AwaitInAnyVersion(ctx, j, receipt.BatchID, request.Timeout)
		receipt.Committed = notYet == nil
	}
	return receipt, joberr.FromStore(err, request.Topology)
}

func (w *Writer) upload(ctx context.Context, j *registry.Job, request *UploadRequest, receipt *UploadReceipt) error {
	j.Log.Arriving.Add(1)
	defer j.Log.Arriving.Add(-1)
	source, err := j.Source(request.Source)
	if err == nil {
		err = request.checkOpen(source)
	}
	if err != nil {
		return err
	}
	records := ledger.Of(w.store, j.ID, source.Name)
	if request.IsPipe {
		records.Scope += "/pipes"
	}
	if len(request.Tenant) > 0 {
		records.Scope += "/" + request.Tenant.Digest() // No answer may tell of another tenant's file.
	}
	upload := w.describeUpload(j, source, request)
	if request.Cursor != "" && request.PieceBytes > pooledBytes/2 {
		buffer := pieceBuffers.Get().(*[pooledBytes]byte)
		defer pieceBuffers.Put(buffer)
		upload.Buffer = buffer[:0]
	}
	file, err := records.OpenUpload(ctx, upload)
	if err != nil {
		return asRetryable(err)
	}
	for isLast := false; !isLast; {
		receipt.Attempt, receipt.StoredLine = file.Attempt, file.StoredLine()
		piece, err := file.Next()
		if err != nil {
			return err
		}
		change := records.Change(piece.Move)
		if !request.IsPipe {
			change.Hints = file.Hint()
		} else if file.Attempt.Finished {
			change.Lifetime = pipeLifetime
		}
		if piece.Decoded == nil {
			// A repeat writes too, so that its answer waits for a synchronous standby to have the original.
			receipt.BatchID, err = records.Move(ctx, change)
		} else {
			err = request.appendPiece(ctx, j, source, piece.Decoded, change, receipt)
		}
		if err != nil {
			return asRetryable(err)
		}
		isLast, receipt.Equals = piece.IsLast, piece.Equals
	}
	receipt.Attempt, receipt.StoredLine = file.Attempt, file.StoredLine()
	receipt.Cursor, receipt.Offset = file.Cursor()
	return nil
}

func (w *Writer) describeUpload(j *registry.Job, source *plan.Source, request *UploadRequest) ledger.Upload {
	options := w.config.Decoding
	options.Format, options.SkipInvalid, options.Reserve = request.Format, request.SkipInvalid, request.Reserve
	attempt := sha256.Sum256([]byte(cmp.Or(request.IdempotencyKey, rand.Text()))) // A key may have any length and any bytes.
	return ledger.Upload{
		Input: ledger.Input{
			Name: ledger.NameOf(request.Path), Text: request.Text, IsPart: true, Decoder: j.Decoders[source.Index], Options: options,
			PieceBytes: request.PieceBytes, DecodedBytes: math.MaxInt, KeepOpen: request.KeepOpen,
		},
		Attempt: ledger.Attempt{ID: fmt.Sprintf("%x", attempt[:16]), Again: request.Again || request.IsPipe},
		Cursor:  request.Cursor, IsPipe: request.IsPipe,
	}
}

func (r *UploadRequest) appendPiece(ctx context.Context, j *registry.Job, source *plan.Source, decoded *codec.Decoded,
	change store.CheckpointChange, receipt *UploadReceipt,
) error {
	notes := decoded.Notes
	sources := make([]*column.Table, len(j.Decoders))
	sources[source.Index] = decoded.Tables[0]
	e, counts, err := r.newEntry(j, decoded, sources, log.OriginOf(ctx))
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, r.RoomWait)
	defer cancel()
	appended, err := j.Log.AppendWithCheckpoint(waiting, e, change)
	if err != nil {
		return err
	}
	j.Instruments.AddAccepted(int64(counts.Accepted), int64(counts.Rejected))
	receipt.BatchID = appended.LastID
	receipt.IgnoredFields, receipt.Notes = addRemarks(receipt.IgnoredFields, counts.IgnoredFields), addRemarks(receipt.Notes, notes)
	return nil
}

// asRetryable words the failures after which the same request goes on from what is stored.
func asRetryable(err error) error {
	switch {
	case errors.Is(err, store.ErrCheckpointMoved):
		return joberr.Errorf(joberr.ErrUnavailable, "another request has stored a part of this file meanwhile; send it again")
	case errors.Is(err, store.ErrNoJob):
		return joberr.Errorf(joberr.ErrUnavailable, "the topology has changed meanwhile; send the file again")
	case errors.Is(err, context.DeadlineExceeded):
		return joberr.Errorf(joberr.ErrBacklog, "the job has too much unprocessed or undelivered input; send the file again once it has caught up")
	}
	return err
}

func addRemarks(known, more []string) []string {
	for _, remark := range more {
		if len(known) < mostRemarks && !slices.Contains(known, remark) {
			known = append(known, remark)
		}
	}
	return known
}

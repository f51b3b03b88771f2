package webhook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// maxBodyBytes is what common servers take by default. Only a request of one item can be larger.
const maxBodyBytes = 1 << 20

const bodyEnd = "]}"

// feedReader cuts a sink's feed into requests. It keeps the chunks that it has read and not finished, since one chunk can
// fill many requests.
type feedReader struct {
	store    *store.Store
	job      store.JobID
	topology string
	sink     store.Sink

	// items counts those in the body of the request that is being cut. Its Items counts the erased ones too.
	items int

	chunks []store.Chunk
	// tuples are the first chunk's. Their Table is nil until that is decoded.
	tuples log.FeedTuples
}

// cut returns the request for the items after a place, or nil if there is none yet. After the first call, the place must
// be the end of the last request.
func (f *feedReader) cut(ctx context.Context, after store.FeedPosition, maxItems int) (*store.SinkRequest, error) {
	// The names of topologies and sinks have nothing that JSON must escape.
	r := &store.SinkRequest{End: after, Body: fmt.Appendf(nil, `{"topology":%q,"sink":%q,"items":[`, f.topology, f.sink.Name)}
	var writtenAt time.Time
	for f.items = 0; f.items < maxItems; {
		found, err := f.load(ctx, r.End, maxItems-f.items)
		if err != nil {
			return nil, err
		}
		if !found || !f.addItem(r) {
			break
		}
		writtenAt = f.chunks[0].WrittenAt
		if r.End.Offset == f.chunks[0].Stop {
			f.chunks[0] = store.Chunk{} // The slice's array must not keep its data.
			f.chunks, f.tuples = f.chunks[1:], log.FeedTuples{}
		}
	}
	if r.Items == 0 {
		return nil, nil //nolint:nilnil // No items is no error.
	}
	r.Body = append(r.Body, bodyEnd...)
	if r.ID = requestID(r, writtenAt); f.items == 0 {
		r.Body = []byte{}
	}
	return r, nil
}

// requestID digests the body, so no other body can have the id. The rest tells equal items apart: their place does so within a
// feed, and the time at which the last was written does so where a restored database has given out its batch id again.
func requestID(r *store.SinkRequest, writtenAt time.Time) string {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%d %d %d %s", r.End.BatchID, r.End.Offset, writtenAt.UnixMicro(), r.Body)
	return fmt.Sprintf("msg_%x", digest.Sum(nil)[:16])
}

// load decodes the chunk that has the item after a place, and reports whether there is one.
func (f *feedReader) load(ctx context.Context, after store.FeedPosition, wanted int) (found bool, err error) {
	if len(f.chunks) == 0 {
		rest := store.FeedRange{Job: f.job, Feed: f.sink.Feed, FromBatch: after.BatchID, Offset: after.Offset, ToBatch: math.MaxInt64}
		read, err := f.store.ReadFeed(ctx, rest, wanted)
		if err != nil || len(read.Chunks) == 0 {
			return false, err
		}
		f.chunks = read.Chunks
	}
	if f.tuples.Table == nil {
		if f.tuples, err = log.DecodeFeedChunk(f.chunks[0].Data); err != nil {
			return false, connector.Failed(fmt.Errorf("the items of batch %d cannot be read: %w", f.chunks[0].BatchID, err))
		}
	}
	return true, nil
}

// addItem adds the first chunk's next item to a request, and reports whether there was room.
func (f *feedReader) addItem(r *store.SinkRequest) bool {
	chunk, offset, body := f.chunks[0], f.chunks[0].Start, r.Body
	if chunk.BatchID == r.End.BatchID {
		offset = max(offset, r.End.Offset)
	}
	row, end := int(offset-chunk.Start), store.FeedPosition{BatchID: chunk.BatchID, Offset: offset + 1}
	if f.tuples.IsErased(row) {
		r.Items, r.End = r.Items+1, end
		return true
	}
	if f.items > 0 {
		body = append(body, ',')
	}
	body = fmt.Appendf(body, `{"batch_id":%d,`, chunk.BatchID)
	if chunk.Feed == engine.DeadLetterFeed {
		body = appendDeadLetter(body, engine.DeadLetterAt(f.tuples.Table, row))
	} else {
		body = codec.AppendTuple(append(body, `"tuple":`...), f.tuples.Schema, f.tuples.Cols, row)
	}
	body = append(body, '}')
	if f.items > 0 && len(body)+len(bodyEnd) > maxBodyBytes {
		return false
	}
	r.Body, r.Items, r.End, f.items = body, r.Items+1, end, f.items+1
	return true
}

// appendDeadLetter writes the keys that the API gives a dead letter.
func appendDeadLetter(dst []byte, letter engine.DeadLetter) []byte {
	dst = codec.AppendString(append(dst, `"step":`...), []byte(letter.Step))
	dst = codec.AppendString(append(dst, `,"code":`...), []byte(letter.Code))
	dst = codec.AppendString(append(dst, `,"error":`...), []byte(letter.Error))
	return append(append(dst, `,"tuple":`...), letter.Tuple...)
}

package jobs

import (
	"context"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// PushRequest is tuples for a job.
type PushRequest struct {
	Topology string
	// Source is empty for a body of the form {"SOURCE": [tuple, ...], ...}.
	Source string
	// Body is decompressed. Nothing keeps it once Push returns.
	Body    []byte
	Format  codec.Format
	Charset string
	// SkipInvalid turns invalid tuples into dead letters, instead of refusing the push.
	SkipInvalid bool
	// LineOffset and TupleOffset are as in codec.Options.
	LineOffset, TupleOffset int
	// Watermark, unless nil, moves the event-time windows of the batch's groups, in microseconds since 1970.
	Watermark *int64
	// Return names outputs whose new tuples the receipt should have. It implies Wait.
	Return []string
	// Reserve, unless nil, is told the size of the decoded tuples as it grows. It may block, or refuse the push.
	Reserve func(bytes int) error
	// Appended, unless nil, is called once the push is in the log, before any wait. Body is not used after that.
	Appended func()
	WriteOptions
}

// Push decodes a body and appends it to the job's log.
func (m *Manager) Push(ctx context.Context, request PushRequest) (*Receipt, error) {
	return withJob(ctx, m, request.Topology, func(j *job) (*Receipt, error) {
		for _, output := range request.Return {
			if err := j.checkOutput(output); err != nil {
				return nil, errorf(ErrBadParameter, "return: %s", err.Error())
			}
		}
		receipt, err := j.appendPush(request, originOf(ctx))
		if err != nil && j.version > 1 && request.IdempotencyKey != "" && isRefusal(err) {
			receipt, err = j.repeatOrRefuse(ctx, request.key(answer{}), err)
		}
		if err != nil {
			return nil, err
		}
		if !receipt.Replayed {
			j.tally.accepted.Add(int64(receipt.Accepted))
			j.tally.rejected.Add(int64(receipt.Rejected))
		}
		describePush(ctx, j.name, receipt)
		request.Body = nil // A long wait must not keep it from the collector.
		if request.Appended != nil {
			request.Appended()
		}
		if request.Wait || len(request.Return) > 0 {
			j.awaitResults(ctx, receipt, request.Timeout, request.Return)
		}
		return receipt, nil
	})
}

func (j *job) appendPush(request PushRequest, from *origin) (*Receipt, error) {
	j.arriving.Add(1)
	defer j.arriving.Add(-1)
	decoded, sources, err := j.decode(request)
	if err != nil {
		return nil, err
	}
	if err := j.checkJoins(sources); err != nil {
		decoded.Release()
		return nil, err
	}
	e := &entry{kind: pushEntry, sources: sources, batchSize: j.plan.BatchSize, watermark: request.Watermark, origin: from, pooled: decoded}
	for _, invalid := range decoded.Rejected {
		e.rejected = append(e.rejected, rejection(invalid.Source, invalid.Message(), invalid.Raw))
	}
	counts := answer{Accepted: countTuples(sources), Rejected: len(e.rejected), IgnoredFields: slices.Clone(decoded.Ignored)}
	return j.append(e, request.key(counts), counts)
}

// checkJoins refuses a push with tuples that would be lost at a join whose other side it leaves out.
func (j *job) checkJoins(sources []*column.Table) error {
	named := func(source *plan.Source) bool { return sources[source.Index] != nil }
	for index, table := range sources {
		if table == nil || table.Len == 0 {
			continue
		}
		if err := j.plan.CheckPush(j.plan.Sources[index], named); err != nil {
			return &classified{ErrInvalid, err}
		}
	}
	return nil
}

// checkLoadedSource is checkJoins for a load, whose batches each have one source.
func (j *job) checkLoadedSource(name string) error {
	source, err := j.source(name)
	if err != nil {
		return err
	}
	if err := j.plan.CheckPushAlone(source); err != nil {
		return errorf(ErrInvalid, "a load fills one source at a time, so %w", err)
	}
	return nil
}

func rejection(source, message string, raw []byte) engine.DeadLetter {
	return engine.DeadLetter{Step: "sources." + source, Code: engine.CodeInvalid, Error: message, Tuple: codec.AppendString(nil, raw)}
}

func (r PushRequest) key(counts answer) store.Key {
	watermark := ""
	if r.Watermark != nil {
		watermark = strconv.FormatInt(*r.Watermark, 10)
	}
	return idempotencyKey(r.IdempotencyKey, counts, r.Body, "push", r.Source, strconv.FormatBool(r.SkipInvalid), watermark)
}

// decode also returns the decoded tables by the position of their source in the plan.
func (j *job) decode(request PushRequest) (*codec.Decoded, []*column.Table, error) {
	options := j.manager.decodeOptions()
	options.Format, options.Charset, options.SkipInvalid = request.Format, request.Charset, request.SkipInvalid
	options.Reserve, options.LineOffset, options.TupleOffset = request.Reserve, request.LineOffset, request.TupleOffset
	if request.Source == "" {
		decoded, err := codec.DecodeSources(j.decoders, request.Body, options)
		if err != nil {
			return nil, nil, err
		}
		return decoded, decoded.Tables, nil
	}
	source, err := j.source(request.Source)
	if err != nil {
		return nil, nil, err
	}
	decoded, err := j.decoders[source.Index].Decode(request.Body, options)
	if err != nil {
		return nil, nil, err
	}
	sources := make([]*column.Table, len(j.decoders))
	sources[source.Index] = decoded.Tables[0]
	return decoded, sources, nil
}

func (m *Manager) decodeOptions() codec.Options {
	config := &m.config
	return codec.Options{Format: codec.JSON, MaxTupleBytes: config.MaxTupleBytes, MaxDepth: config.MaxDepth, MaxDecodedBytes: config.MaxDecodedBytes}
}

package jobs

import (
	"context"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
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
	// Return names outputs whose new tuples the receipt should have. It implies Wait.
	Return []string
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
		receipt, err := j.appendPush(ctx, request)
		if err == nil && (request.Wait || len(request.Return) > 0) {
			j.awaitResults(ctx, receipt, request.Timeout, request.Return)
		}
		return receipt, err
	})
}

func (j *job) appendPush(ctx context.Context, request PushRequest) (*Receipt, error) {
	j.arriving.Add(1)
	defer j.arriving.Add(-1)
	decoded, sources, err := j.decode(request)
	if err != nil {
		return nil, err
	}
	e := &entry{kind: pushEntry, sources: sources, batchSize: j.plan.BatchSize, pooled: decoded}
	for _, invalid := range decoded.Rejected {
		e.rejected = append(e.rejected, engine.DeadLetter{
			Step: "sources." + invalid.Source, Code: engine.CodeInvalid, Error: invalid.Message(), Tuple: codec.AppendString(nil, invalid.Raw),
		})
	}
	counts := answer{Accepted: countTuples(sources), Rejected: len(e.rejected), IgnoredFields: slices.Clone(decoded.Ignored)}
	key := idempotencyKey(request.IdempotencyKey, counts, request.Body, "push", request.Source, strconv.FormatBool(request.SkipInvalid))
	return j.append(ctx, e, key, counts)
}

// decode also returns the decoded tables by the position of their source in the plan.
func (j *job) decode(request PushRequest) (*codec.Decoded, []*column.Table, error) {
	options := j.decodeOptions()
	options.Format, options.Charset, options.SkipInvalid = request.Format, request.Charset, request.SkipInvalid
	if request.Source == "" {
		decoded, err := codec.DecodeSources(j.decoders, request.Body, options)
		if err != nil {
			return nil, nil, err
		}
		return decoded, decoded.Tables, nil
	}
	source := j.plan.Source(request.Source)
	if source == nil {
		return nil, nil, unknown("source", request.Source, j.plan.Sources, func(s *plan.Source) string { return s.Name })
	}
	decoded, err := j.decoders[source.Index].Decode(request.Body, options)
	if err != nil {
		return nil, nil, err
	}
	sources := make([]*column.Table, len(j.decoders))
	sources[source.Index] = decoded.Tables[0]
	return decoded, sources, nil
}

func (j *job) decodeOptions() codec.Options {
	return codec.Options{Format: codec.JSON, MaxTupleBytes: j.manager.config.MaxTupleBytes, MaxDepth: j.manager.config.MaxDepth}
}

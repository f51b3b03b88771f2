package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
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
	// Header is the request's, for the fields that come from it.
	Header http.Header
	// A source that verifies signatures needs a Proof, unless the client has shown a token. With a Proof, the sender's id
	// for the delivery takes the place of IdempotencyKey.
	Proof      *Proof
	HasToken   bool
	deliveryID string
	// Tenant, unless empty, must have every tuple, and has idempotency keys of its own. MayPushTo is nil if any source will do.
	Tenant    filter.Tenant
	MayPushTo func(source string) bool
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

// Push decodes a body and appends it to the job's log. Once it has returned a receipt, the push is durable.
func (w *Writer) Push(ctx context.Context, request PushRequest) (*Receipt, error) {
	if request.Proof != nil {
		request.openDelivery()
	}
	return registry.WithJob(ctx, w.jobs, request.Topology, func(j *registry.Job) (*Receipt, error) {
		if err := checkReturn(j, request.Return, request.Tenant); err != nil {
			return nil, err
		}
		receipt, err := w.appendPush(j, request, log.OriginOf(ctx))
		if err != nil && request.mayBeStoredDespite(err, j) {
			receipt, err = w.repeatOrRefuse(ctx, j, request.key(j.Plan, answer{}), err)
		}
		if err != nil {
			return nil, err
		}
		if !receipt.Replayed {
			j.Instruments.AddAccepted(int64(receipt.Accepted), int64(receipt.Rejected))
		}
		describePush(ctx, j.Name, receipt)
		receipt.tenant = request.Tenant
		request.Body = nil // A long wait must not keep it from the collector.
		if request.Appended != nil {
			request.Appended()
		}
		if request.Wait || len(request.Return) > 0 {
			w.awaitResults(ctx, j, receipt, request.Timeout, request.Return)
		}
		return receipt, nil
	})
}

// mayBeStoredDespite reports whether a push that a job refuses could be a repeat of one that it has stored.
func (r *PushRequest) mayBeStoredDespite(err error, j *registry.Job) bool {
	switch {
	case !registry.IsRefusal(err) || errors.Is(err, joberr.ErrUnproven):
		return false
	case r.Proof != nil:
		return !errors.Is(err, store.ErrNoJob) // The keys of a job that has been replaced say nothing of the new one.
	}
	return j.Version > 1 && r.IdempotencyKey != ""
}

// checkReturn refuses a request for the tuples of an output that the job lacks, or in which a tenant's cannot be told.
func checkReturn(j *registry.Job, outputs []string, tenant filter.Tenant) error {
	for _, output := range outputs {
		if err := j.CheckOutput(output); err != nil {
			return joberr.Errorf(joberr.ErrBadParameter, "return: %s", err.Error())
		}
		if _, err := tenant.BindOutput(j.Plan.Output(output)); err != nil {
			return fmt.Errorf("return: %w", err)
		}
	}
	return nil
}

func (w *Writer) appendPush(j *registry.Job, request PushRequest, from *log.Origin) (*Receipt, error) {
	j.Log.Arriving.Add(1)
	defer j.Log.Arriving.Add(-1)
	decoded, sources, err := w.decode(j, request)
	if err != nil {
		return nil, err
	}
	e, counts, err := request.newEntry(j, decoded, sources, from)
	if err != nil {
		return nil, err
	}
	return w.append(j, e, request.key(j.Plan, counts), counts)
}

// newEntry takes over what has been decoded, unless this client may not push it.
func (r *PushRequest) newEntry(j *registry.Job, decoded *codec.Decoded, sources []*column.Table, from *log.Origin) (*log.Entry, answer, error) {
	if err := cmp.Or(r.checkLimits(j.Plan, sources, decoded.Rejected), r.checkSources(j, sources)); err != nil {
		decoded.Release()
		return nil, answer{}, err
	}
	e := &log.Entry{Kind: log.KindPush, Sources: sources, BatchSize: j.Plan.BatchSize, Watermark: r.Watermark, Origin: from, Pooled: decoded}
	for _, invalid := range decoded.Rejected {
		e.Rejected = append(e.Rejected, log.InvalidLetter(invalid.Source, invalid.Message(), &invalid))
	}
	counts := answer{Accepted: log.CountTuples(sources), Rejected: len(e.Rejected), IgnoredFields: slices.Clone(decoded.Ignored), Notes: decoded.Notes}
	return e, counts, nil
}

// checkLimits refuses a push that its token's where or list of sources rules out.
func (r *PushRequest) checkLimits(p *plan.Plan, sources []*column.Table, rejected []codec.Invalid) error {
	for index, table := range sources {
		if table == nil {
			continue
		}
		if err := r.checkListed(p.Sources[index].Name); err != nil {
			return err
		}
		if err := r.Tenant.CheckPush(p, p.Sources[index], table, rejected); err != nil {
			return err
		}
	}
	return nil
}

func (r *PushRequest) checkListed(source string) error {
	if r.MayPushTo != nil && !r.MayPushTo(source) {
		return joberr.Errorf(joberr.ErrForbidden, "this token is only for what it lists, and %q is not among its sources", source)
	}
	return nil
}

// checkSources refuses a push with tuples for a source that is not open to it, or that would be lost at a join whose other side
// it leaves out.
func (r *PushRequest) checkSources(j *registry.Job, sources []*column.Table) error {
	named := func(source *plan.Source) bool { return sources[source.Index] != nil }
	for index, table := range sources {
		if table == nil || table.Len == 0 {
			continue
		}
		if err := r.checkOpen(j.Plan.Sources[index]); err != nil {
			return err
		}
		if err := j.Plan.CheckPush(j.Plan.Sources[index], named); err != nil {
			return joberr.Wrap(joberr.ErrInvalid, err)
		}
	}
	return nil
}

func (r *PushRequest) checkOpen(source *plan.Source) error {
	if err := r.checkProof(source); err != nil {
		return err
	}
	return registry.CheckPushable(source)
}

func (r *PushRequest) key(p *plan.Plan, counts answer) store.Key {
	switch {
	case r.Proof != nil:
		return r.deliveryKey(counts)
	case r.IdempotencyKey == "":
		return store.Key{}
	}
	watermark := ""
	if r.Watermark != nil {
		watermark = strconv.FormatInt(*r.Watermark, 10)
	}
	traits := append([]string{"push", r.Source, strconv.FormatBool(r.SkipInvalid), watermark}, r.headerTraits(p)...)
	key := r.IdempotencyKey
	if len(r.Tenant) > 0 {
		key = r.Tenant.Digest() + "\x00" + key // No header can hold a NUL, so no other client can name this key.
	}
	return idempotencyKey(key, counts, r.Body, traits...)
}

// headerTraits returns the headers that the push's fields may be read from, since with others it is another request.
func (r *PushRequest) headerTraits(p *plan.Plan) (traits []string) {
	for _, source := range p.Sources {
		if r.Source != "" && r.Source != source.Name {
			continue
		}
		for i := range source.Fields {
			if name := source.Fields[i].Header; name != "" && r.Header[name] != nil {
				traits = append(traits, name+": "+strings.Join(r.Header[name], ", "))
			}
		}
	}
	return traits
}

// decode also returns the decoded tables by the position of their source in the plan.
func (w *Writer) decode(j *registry.Job, request PushRequest) (*codec.Decoded, []*column.Table, error) {
	options := w.config.Decoding
	options.Format, options.Charset, options.Header, options.SkipInvalid = request.Format, request.Charset, request.Header, request.SkipInvalid
	options.Reserve, options.LineOffset, options.TupleOffset = request.Reserve, request.LineOffset, request.TupleOffset
	if request.Source == "" {
		decoded, err := codec.DecodeSources(j.Decoders, request.Body, options)
		if err != nil {
			return nil, nil, err
		}
		return decoded, decoded.Tables, nil
	}
	if err := request.checkListed(request.Source); err != nil {
		return nil, nil, err
	}
	source, err := j.Source(request.Source)
	if err == nil {
		err = request.checkOpen(source)
	}
	if err != nil {
		return nil, nil, err
	}
	decoded, err := j.Decoders[source.Index].Decode(request.Body, options)
	if err != nil {
		return nil, nil, err
	}
	sources := make([]*column.Table, len(j.Decoders))
	sources[source.Index] = decoded.Tables[0]
	return decoded, sources, nil
}

// describePush adds a push's outcome to its request's span.
func describePush(ctx context.Context, topology string, receipt *Receipt) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(attribute.String("tine.topology", topology), attribute.Int64("tine.batch_id", int64(receipt.BatchID)), attribute.Int("tine.tuples", receipt.Accepted))
	}
}

package jobs

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tine-stream/tine/store"
)

// maxLinks is as many as OpenTelemetry keeps of a span's links by default.
const maxLinks = 128

const topologyKey = attribute.Key("tine.topology")

// origin is the ids of a request's trace and span. It goes into the log, so a commit finds it on any node and after
// any restart. A request that is not sampled has none.
type origin [24]byte

func originOf(ctx context.Context) *origin {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsSampled() {
		return nil
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	return (*origin)(slices.Concat(traceID[:], spanID[:]))
}

func (o origin) span() trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(o[:16]), SpanID: trace.SpanID(o[16:]), TraceFlags: trace.FlagsSampled, Remote: true,
	})
}

// describePush adds a push's outcome to its request's span.
func describePush(ctx context.Context, topology string, receipt *Receipt) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(topologyKey.String(topology), attribute.Int64("tine.batch_id", receipt.BatchID), attribute.Int("tine.tuples", receipt.Accepted))
	}
}

// noteOrigin has the next commit link to an entry's request. A rebuild's requests were answered long ago.
func (o *owner) noteOrigin(e *entry) {
	n := len(o.origins)
	if e.origin != nil && o.replaces == nil && n < maxLinks && (n == 0 || o.origins[n-1] != *e.origin) {
		o.origins = append(o.origins, *e.origin)
	}
}

// traceCommit starts a commit's span, if it covers a sampled push. It is a child of the first such push, since
// a sampler would judge a root apart from them all, and mostly drop it.
func (o *owner) traceCommit(ctx context.Context, step store.Advance) (context.Context, trace.Span) {
	if len(o.origins) == 0 {
		return ctx, noop.Span{}
	}
	links := make([]trace.Link, len(o.origins))
	for i, push := range o.origins {
		links[i].SpanContext = push.span()
	}
	o.origins = o.origins[:0]
	return otel.Tracer(instrumentationName).Start(trace.ContextWithSpanContext(ctx, links[0].SpanContext), "commit",
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...), trace.WithAttributes(
			topologyKey.String(o.name), attribute.Int64("tine.first_batch_id", step.From+1), attribute.Int64("tine.last_batch_id", step.To.BatchID),
			attribute.Int64("tine.tuples", step.Work.Tuples), attribute.Int64("tine.rows", step.Work.Rows)))
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

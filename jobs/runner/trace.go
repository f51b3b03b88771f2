package runner

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// maxLinks is as many as OpenTelemetry keeps of a span's links by default.
const maxLinks = 128

const tracerName = "github.com/tine-stream/tine/jobs"

// noteOrigin has the next commit link to an entry's request. A rebuild's requests were answered long ago.
func (o *owner) noteOrigin(e *log.Entry) {
	n := len(o.origins)
	if e.Origin != nil && o.job.Replaces == nil && n < maxLinks && (n == 0 || o.origins[n-1] != *e.Origin) {
		o.origins = append(o.origins, *e.Origin)
	}
}

// traceCommit starts a commit's span, if it covers a sampled push. It is a child of the first such push, since
// a sampler would judge a root apart from them all, and mostly drop it.
func (o *owner) traceCommit(ctx context.Context, advance store.Advance) (context.Context, trace.Span) {
	if len(o.origins) == 0 {
		return ctx, noop.Span{}
	}
	links := make([]trace.Link, len(o.origins))
	for i, push := range o.origins {
		links[i].SpanContext = push.Span()
	}
	o.origins = o.origins[:0]
	return otel.Tracer(tracerName).Start(trace.ContextWithSpanContext(ctx, links[0].SpanContext), "commit",
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...), trace.WithAttributes(
			attribute.String("tine.topology", o.job.Name), attribute.Int64("tine.first_batch_id", int64(advance.From+1)), attribute.Int64("tine.last_batch_id", int64(advance.To.BatchID)),
			attribute.Int64("tine.tuples", advance.Work.Tuples), attribute.Int64("tine.rows", advance.Work.Rows)))
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

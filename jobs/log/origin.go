package log

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// Origin is the ids of a request's trace and span. It goes into the log, so a commit finds it on any server and after
// any restart. A request that is not sampled has none.
type Origin [24]byte

// OriginOf returns the origin of the request that a context belongs to, or nil.
func OriginOf(ctx context.Context) *Origin {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsSampled() {
		return nil
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	return (*Origin)(slices.Concat(traceID[:], spanID[:]))
}

// Span returns the request's span, to link to.
func (o Origin) Span() trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(o[:16]), SpanID: trace.SpanID(o[16:]), TraceFlags: trace.FlagsSampled, Remote: true,
	})
}

package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tine-stream/tine/jobs"
)

const (
	eventStreamType = "text/event-stream"
	// keepAlive is the longest silence on a stream. It keeps proxies from closing it, and bounds how long a revoked
	// token can hold it open.
	keepAlive = 15 * time.Second
)

// streamFeed sends a feed's items as server-sent events, each with the cursor after it as its id. It reads page after
// page from Postgres, as any client would, so a slow reader holds nothing that another needs.
func (s *server) streamFeed(w http.ResponseWriter, r *http.Request, request jobs.FeedRequest, data func(jobs.FeedItem) any) error {
	if lastEvent := r.Header.Get("Last-Event-ID"); lastEvent != "" {
		request.Cursor = lastEvent
	}
	request.Timeout = 0
	page, err := s.manager.ReadFeed(r.Context(), request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	events := &eventWriter{w: w}
	if request.Cursor == "" && request.FromBatch == jobs.FromNext && len(page.Items) == 0 {
		// Without an id, a client that reconnects before its first event would start at a later "next".
		events.WriteString("id: " + page.Cursor + "\n\n")
	}
	for events.send(page, data) == nil && r.Method != http.MethodHead && !s.manager.IsDraining() {
		request.Cursor, request.Timeout = page.Cursor, keepAlive
		if page, err = s.manager.ReadFeed(r.Context(), request); err == nil {
			err = s.authorize(r, scopeRead)
		}
		if err != nil {
			events.fail(err)
			break
		}
	}
	return nil
}

// eventWriter gathers events, and sends them a piece at a time. Its errors say only that the client has left.
type eventWriter struct {
	bytes.Buffer
	w http.ResponseWriter
}

func (e *eventWriter) send(page *jobs.FeedPage, data func(jobs.FeedItem) any) error {
	if len(page.Items) == 0 {
		e.WriteString(": waiting\n\n")
	}
	for i, item := range page.Items {
		e.add("id: "+page.CursorAfter(i), data(item))
		if e.Len() < pieceBytes {
			continue
		}
		if err := e.flush(); err != nil {
			return err
		}
	}
	return e.flush()
}

// add relies on the encoder, which writes one line and ends it.
func (e *eventWriter) add(field string, data any) {
	e.WriteString(field + "\ndata: ")
	_ = newEncoder(e).Encode(data) // Tuples are the codec's own JSON.
	e.WriteByte('\n')
}

func (e *eventWriter) flush() error {
	if _, err := e.WriteTo(e.w); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

// fail ends a stream with the problem that a new request would be answered with.
func (e *eventWriter) fail(err error) {
	if !errors.Is(err, context.Canceled) {
		problem := problemOf(err)
		problem.Title = http.StatusText(problem.Status)
		e.add("event: error", problem)
		_ = e.flush() // The stream ends either way.
	}
}

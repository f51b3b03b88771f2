package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
)

const (
	eventStreamType = "text/event-stream"
	// keepAlive is the longest silence on a stream. It keeps proxies from closing it.
	keepAlive = 15 * time.Second
	// retryField has a client reconnect after a second, as the Retry-After of a 503 does.
	retryField = "retry: 1000\n"
)

// streamFeed sends a feed's items as server-sent events, each with the cursor after it as its id. It reads page after
// page from Postgres, as any client would, so a slow reader holds nothing that another needs.
func (s *server) streamFeed(w http.ResponseWriter, r *http.Request, request read.FeedRequest, data func(read.FeedItem) any) error {
	if lastEvent := r.Header.Get("Last-Event-ID"); lastEvent != "" {
		request.Cursor = lastEvent
	}
	request.Timeout = 0
	// A page's memory is reserved until its context ends, so each has one of its own.
	releasePage := func() {}
	defer func() { releasePage() }()
	nextPage := func() (*read.FeedPage, error) {
		releasePage()
		ctx, cancel := context.WithCancel(r.Context())
		releasePage = cancel
		return s.readFeed(r.WithContext(ctx), request)
	}
	page, err := nextPage()
	if err != nil {
		return err
	}
	events := startEvents(w)
	if request.Cursor == "" && request.FromBatch == read.FromNext && len(page.Items) == 0 {
		// Without an id, a client that reconnects before its first event would start at a later "next".
		events.WriteString("id: " + page.Cursor + "\n\n")
	}
	for events.send(page, data) == nil && r.Method != http.MethodHead && !s.manager.IsDraining() {
		request.Cursor, request.Timeout = page.Cursor, keepAlive
		page, err = nextPage()
		if err != nil {
			if err = endOfTokenOr(r.Context(), err); !errors.Is(err, context.Canceled) {
				s.endEvents(r, events, err)
			}
			break
		}
		if len(request.Tenant) > 0 && len(page.Items) == 0 {
			// Others' items move the feed on. With the id of its last event, a quiet tenant would come back to a 410.
			events.WriteString("id: " + page.Cursor + "\n")
		}
	}
	return nil
}

// endEvents tells a client to reconnect if the error is transient, and otherwise sends it the problem that a new request would get.
func (s *server) endEvents(r *http.Request, events *eventWriter, cause error) {
	problem := problemOf(cause)
	if problem.Status >= http.StatusInternalServerError {
		s.config.Logger.WarnContext(r.Context(), "a stream of events was ended", "path", r.URL.Path, "error", cause)
	}
	if isTransient(cause) {
		events.addRetry(cause)
	} else {
		problem.Title = http.StatusText(problem.Status)
		events.add("event: error", problem)
	}
	_ = events.flush() // The stream ends either way.
}

// isTransient reports whether the same request may succeed a little later.
func isTransient(err error) bool {
	return errors.Is(err, joberr.ErrUnavailable) || errors.Is(err, joberr.ErrTimeout)
}

// asksForEvents reports whether a request is for a feed, as a stream of events.
func asksForEvents(r *http.Request) bool {
	isFeed := r.PathValue("output") != "" || strings.HasSuffix(chi.RouteContext(r.Context()).RoutePattern(), "/dead-letters")
	mediaType, _ := negotiate(r, jsonType, eventStreamType) // There is none if neither is acceptable.
	return isFeed && mediaType == eventStreamType
}

// writeRetry answers a request for events that has met a transient error. A browser's EventSource reconnects after
// a stream has ended, but gives up for good on any status other than 200.
func writeRetry(w http.ResponseWriter, r *http.Request, cause error) {
	events := startEvents(w)
	if lastEvent := r.Header.Get("Last-Event-ID"); lastEvent != "" {
		// Some clients forget their place when a new stream has no id. A header cannot hold a line break.
		events.WriteString("id: " + lastEvent + "\n")
	}
	events.addRetry(cause)
	_ = events.flush() // A write fails only when the client has left.
}

func startEvents(w http.ResponseWriter) *eventWriter {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	return &eventWriter{w: w}
}

// eventWriter gathers events, and sends them whenever they pass flushBytes. Its errors say only that the client has left.
type eventWriter struct {
	bytes.Buffer
	w http.ResponseWriter
}

func (e *eventWriter) send(page *read.FeedPage, data func(read.FeedItem) any) error {
	if len(page.Items) == 0 {
		e.WriteString(": waiting\n\n")
	}
	for i, item := range page.Items {
		e.add("id: "+page.CursorAfter(i), data(item))
		if e.Len() < flushBytes {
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

// addRetry gives its cause as a comment, which is no event. The quotes keep that on one line.
func (e *eventWriter) addRetry(cause error) {
	e.WriteString(retryField + ": " + strconv.Quote(joberr.PublicMessage(cause)) + "\n\n")
}

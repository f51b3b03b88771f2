package api

import (
	"net/http"
	"strings"

	"github.com/tine-stream/tine/jobs/read"
)

// entityTag returns the ETag of a state's answer in one format, without its quotes. It is empty if the tag is.
func entityTag(tag, mediaType string) string {
	if tag == "" {
		return ""
	}
	_, format, _ := strings.Cut(mediaType, "/")
	return tag + "." + format
}

// setEntityTag also lets a browser keep the answer, so long as it asks each time whether that still holds.
func setEntityTag(header http.Header, etag string) {
	if etag != "" {
		header.Set("ETag", `"`+etag+`"`)
		header.Set("Cache-Control", "private, no-cache")
	}
}

// answerUnchanged sends a 304 if the client has the answer with this ETag, and reports whether it did.
func answerUnchanged(w http.ResponseWriter, r *http.Request, etag string) bool {
	if !listsTag(r.Header, "If-None-Match", etag) {
		return false
	}
	setEntityTag(w.Header(), etag)
	w.WriteHeader(http.StatusNotModified)
	return true
}

// answerUnchangedUnread is answerUnchanged before any row is read, where the ETag can be known by then.
func (s *server) answerUnchangedUnread(w http.ResponseWriter, r *http.Request, request *read.StateRequest, mediaType string) (bool, error) {
	if r.Header["If-None-Match"] == nil {
		return false, nil
	}
	tag, err := s.manager.Reads.CurrentTag(r.Context(), *request)
	if err != nil || tag == "" {
		return false, err
	}
	request.Fresh = false // That wait is over.
	return answerUnchanged(w, r, entityTag(tag, mediaType)), nil
}

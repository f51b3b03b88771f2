package api

import (
	"net/http"
	"slices"
	"strings"
)

// preconditionOf returns whether If-Match and If-None-Match hold for a topology's tag, which is empty if there is none.
func preconditionOf(header http.Header) func(tag string) bool {
	return func(tag string) bool {
		return (header.Values("If-Match") == nil || listsTag(header, "If-Match", tag)) && !listsTag(header, "If-None-Match", tag)
	}
}

func listsTag(header http.Header, name, tag string) bool {
	return tag != "" && slices.ContainsFunc(strings.Split(strings.Join(header.Values(name), ","), ","), func(listed string) bool {
		// A proxy that compresses marks an ETag as weak, and a shell is apt to take its quotes.
		listed = strings.Trim(strings.TrimPrefix(strings.TrimSpace(listed), "W/"), `"`)
		return listed == "*" || listed == tag
	})
}

// checkIfMatch refuses a request about a topology whose ETag is not in its If-Match. It leaves a PUT to its handler,
// since that can create the topology. A PUT and the DELETE of a topology also decide within their transactions.
func (s *server) checkIfMatch(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.Header["If-Match"] == nil || r.Method == http.MethodPut || r.PathValue("topology") == "" {
			return serve(w, r)
		}
		err := s.manager.Catalog.Require(r.Context(), r.PathValue("topology"), func(tag string) bool { return listsTag(r.Header, "If-Match", tag) })
		if err != nil {
			return err
		}
		return serve(w, r)
	}
}

package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tine-stream/tine/api/wire"
)

// AnyOrigin is the element of Config.CORSOrigins that stands for all.
const AnyOrigin = "*"

// exposedHeaders are those that a page may read. The * covers any other, in the browsers that know it.
var exposedHeaders = strings.Join([]string{
	"ETag", "Idempotent-Replayed", "Location", "Retry-After", "WWW-Authenticate", wire.BatchIDHeader, wire.CopyingHeader, wire.FailingHeader, wire.GapsHeader, "*",
}, ", ")

// allowOrigins lets pages on Config.CORSOrigins read every answer, errors too, and answers their preflights, which have no
// token. It never allows credentials: a page sends its token in a header, and tine has no cookies.
func (s *server) allowOrigins(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, isListed := w.Header(), s.isFromListedOrigin(r)
		header.Add("Vary", "Origin")
		if isListed {
			header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
			header.Set("Access-Control-Expose-Headers", exposedHeaders)
		}
		switch {
		case r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "":
			next.ServeHTTP(w, r)
		case !isListed:
			s.writeProblem(w, r, refuse(http.StatusForbidden, "the origin %q is not one of the server's --cors-origin", r.Header.Get("Origin")))
		default:
			// A source's fields may come from any header, so a page may send whichever it asks for.
			header.Add("Vary", "Access-Control-Request-Headers")
			header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
			header.Set("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE")
			header.Set("Access-Control-Max-Age", "7200")
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

// isFromListedOrigin ignores AnyOrigin on a server that trusts whoever can reach its loopback address.
func (s *server) isFromListedOrigin(r *http.Request) bool {
	origin, listed := r.Header.Get("Origin"), s.config.CORSOrigins
	return origin != "" && (slices.Contains(listed, origin) || slices.Contains(listed, AnyOrigin) && (s.config.Token != "" || s.config.Insecure))
}

package api

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

// localOnly keeps web pages from using a server that trusts whoever can reach its loopback address. A page can
// send it requests from its own origin, or point its own host name at the address; the browser's headers show both.
func (s *server) localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkLocal(r); err != nil && !s.isSignedPush(r) {
			s.writeProblem(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isSignedPush reports whether a request will go to pushSigned. A webhook comes by a tunnel or a proxy, and so for any Host.
func (s *server) isSignedPush(r *http.Request) bool {
	return r.Method == http.MethodPost && s.isSigned(r) &&
		s.router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path)) == sourcePattern
}

// checkLocal refuses a request that is not local, if the server takes only those.
func (s *server) checkLocal(r *http.Request) error {
	switch {
	case s.config.Token != "" || s.config.Insecure:
		return nil
	case !isLoopback(r.Host):
		return refuse(http.StatusForbidden, "the Host %q is not local: use localhost or 127.0.0.1, or start the server with --token or --insecure", r.Host)
	case isCrossOrigin(r) && !s.isFromListedOrigin(r):
		return refuse(http.StatusForbidden, "requests from another origin are refused unless the server is started with --token or --insecure, or has it as a --cors-origin")
	}
	return nil
}

// withoutOtherOrigins guards an admin's route on a server that has no token. A page on a listed origin may read and push
// there, but a script that finds its way into that page cannot change or delete a topology.
func (s *server) withoutOtherOrigins(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.config.Insecure && isCrossOrigin(r) {
			return refuse(http.StatusForbidden, "a page on another origin may only read and push, unless the server is started with --token")
		}
		return serve(w, r)
	}
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// isCrossOrigin lets a link from another site through, since its page cannot read the answer.
func isCrossOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		_, host, _ := strings.Cut(origin, "://")
		return !strings.EqualFold(host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	isLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate"
	return (site == "cross-site" || site == "same-site") && !isLink
}

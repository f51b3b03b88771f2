package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
)

// withNearestTopology adds a hint to an error that is about an unknown topology.
func (s *server) withNearestTopology(r *http.Request, cause error) error {
	if !errors.Is(cause, joberr.ErrNotFound) || r.PathValue("topology") == "" {
		return cause
	}
	all, err := s.visibleTopologies(r)
	name, known := r.PathValue("topology"), convert(all, func(t *catalog.Topology) string { return t.Name })
	if err != nil || slices.Contains(known, name) {
		return cause
	}
	return fmt.Errorf("%w%s", cause, nearest.Hint(name, known))
}

func (s *server) unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	var paths []string
	for _, route := range s.router.Routes() {
		paths = append(paths, fillPattern(route.Pattern, r.URL.Path))
	}
	return refuse(http.StatusNotFound, "there is no route %q%s", r.URL.Path, nearest.Hint(r.URL.Path, paths))
}

// fillPattern gives a route's placeholders the names that a path has in their places.
func fillPattern(pattern, path string) string {
	segments, names := strings.Split(pattern, "/"), strings.Split(path, "/")
	for i := range min(len(segments), len(names)) {
		if strings.HasPrefix(segments[i], "{") && names[i] != "" {
			segments[i] = names[i]
		}
	}
	return strings.Join(segments, "/")
}

func (s *server) unknownMethod(w http.ResponseWriter, r *http.Request) error {
	methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		return !s.router.Match(chi.NewRouteContext(), method, cmp.Or(r.URL.RawPath, r.URL.Path))
	})
	if len(methods) == 0 {
		return s.unknownRoute(w, r)
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	return refuse(http.StatusMethodNotAllowed, "%q takes %s, not %s", r.URL.Path, strings.Join(methods, " or "), r.Method)
}

package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/jobs/read"
)

const (
	defaultTimeout = 30 * time.Second
	defaultLimit   = 1000
	largestLimit   = 100_000
)

// parameters hands out a request's query parameters, and keeps the first error for finish.
// Whatever its handler has not taken by then is unknown.
type parameters struct {
	left  url.Values
	known []string
	err   error
}

func parametersOf(r *http.Request) parameters {
	if r.URL.RawQuery == "" {
		return parameters{}
	}
	values, err := url.ParseQuery(r.URL.RawQuery)
	p := parameters{left: values}
	if err != nil {
		p.fail("the query string cannot be read: %v", err)
	}
	return p
}

func withoutParameters(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		p := parametersOf(r)
		if err := p.finish(); err != nil {
			return err
		}
		return serve(w, r)
	}
}

func (p *parameters) finish() error {
	if len(p.left) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(p.left)))
		return cmp.Or(p.err, unknownParameter(name, p.known))
	}
	return p.err
}

func unknownParameter(name string, known []string) error {
	return refuse(http.StatusBadRequest, "unknown parameter %q%s", name, nearest.Hint(name, known))
}

func (p *parameters) fail(format string, args ...any) {
	if p.err == nil {
		p.err = refuse(http.StatusBadRequest, format, args...)
	}
}

// all takes a parameter that may be repeated.
func (p *parameters) all(name string) []string {
	if len(p.left) == 0 {
		return nil
	}
	values := p.left[name]
	delete(p.left, name)
	p.known = append(p.known, name)
	return values
}

// rest takes the parameters that are left, for the manager to match with a state's or a query's fields.
func (p *parameters) rest() url.Values {
	rest := p.left
	p.left = nil
	return rest
}

func (p *parameters) one(name string) (value string, given bool) {
	values := p.all(name)
	if len(values) == 0 {
		return "", false
	}
	if len(values) > 1 {
		p.fail("the parameter %q is given more than once", name)
	}
	return values[0], true
}

func (p *parameters) text(name string) string {
	value, _ := p.one(name)
	return value
}

// choice takes one of some words, the first of which is the default.
func (p *parameters) choice(name string, words ...string) string {
	value, given := p.one(name)
	if !given {
		return words[0]
	}
	if !slices.Contains(words, value) {
		p.fail("%s must be %s, not %q", name, strings.Join(words, " or "), value)
	}
	return value
}

func (p *parameters) flag(name string) bool {
	value, given := p.one(name)
	if !given {
		return false
	}
	set, err := strconv.ParseBool(value)
	if err != nil {
		p.fail("%s must be true or false, not %q", name, value)
	}
	return set
}

func (p *parameters) timeout(otherwise time.Duration) time.Duration {
	value, given := p.one("timeout")
	if !given {
		return otherwise
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout < 0 {
		p.fail("timeout must be a duration such as 500ms, 10s or 5m, not %q", value)
	}
	return timeout
}

func (p *parameters) limit(otherwise int) int {
	value, given := p.one("limit")
	if !given {
		return otherwise
	}
	limit, err := strconv.Atoi(value)
	if err != nil || limit < 1 || limit > largestLimit {
		p.fail("limit must be a whole number from 1 to %d, not %q", largestLimit, value)
	}
	return limit
}

func (p *parameters) offset(name string) int {
	value, given := p.one(name)
	if !given {
		return 0
	}
	offset, err := strconv.ParseUint(value, 10, strconv.IntSize-2)
	if err != nil {
		p.fail("%s must be a whole number from 0 up, not %q", name, value)
	}
	return int(offset)
}

func (p *parameters) batchID(name, value string) column.BatchID {
	id, err := strconv.ParseUint(value, 10, 64)
	if err != nil || id > math.MaxInt64 {
		p.fail("%s must be a batch id, not %q", name, value)
	}
	return column.BatchID(id)
}

// timestamp takes a time in any spelling that a push takes, as microseconds since 1970.
func (p *parameters) timestamp(name string) *int64 {
	value, given := p.one(name)
	if !given {
		return nil
	}
	t, err := codec.ParseTimestamp([]byte(value), nil)
	if err != nil {
		p.fail("%s: %v (in a URL, write + as %%2B)", name, err)
	}
	return &t
}

func (p *parameters) freshness() read.Freshness {
	freshness := read.Freshness{Timeout: p.timeout(defaultTimeout), Fresh: p.flag("fresh")}
	if after, given := p.one("after"); given {
		freshness.After = p.batchID("after", after)
	}
	return freshness
}

//go:build extended

package browser

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
)

// A link is a proxy between the browser and a server, which can hold up or fail the requests whose URLs contain a text.
type link struct {
	URL string

	mu      sync.Mutex
	fault   linkFault
	text    string
	changed chan struct{}
}

type linkFault int

const (
	passes linkFault = iota
	fails
	// holds keeps a request until the link changes, and then passes it on.
	holds
	// stallsInBody sends the start of an answer, and no more.
	stallsInBody
)

func linkTo(t *testing.T, server string) *link {
	t.Helper()
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	l := &link{changed: make(chan struct{})}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch fault, changed := l.faultOf(r); fault {
		case fails:
			http.Error(w, "", http.StatusBadGateway)
		case stallsInBody:
			_, _ = w.Write([]byte("{"))
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case holds:
			<-changed
			proxy.ServeHTTP(w, r)
		case passes:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		l.mend()
		front.Close()
	})
	l.URL = front.URL
	return l
}

func (l *link) faultOf(r *http.Request) (fault linkFault, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.Contains(r.URL.RequestURI()+"$", l.text) {
		return passes, nil
	}
	return l.fault, l.changed
}

// set replaces the link's fault. In the text, $ is the end of a URL.
func (l *link) set(fault linkFault, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.fault, l.text, l.changed = fault, text, make(chan struct{})
}

func (l *link) mend() { l.set(passes, "") }

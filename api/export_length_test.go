package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// openOverHTTP10 starts a GET as nginx does by default, and leaves its body unread.
func (c client) openOverHTTP10(path, header string) *http.Response {
	conn := must(net.Dial("tcp", c.server.Listener.Addr().String()))(c.T)
	c.Cleanup(func() { conn.Close() })
	must(fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: localhost\r\n%s\r\n\r\n", path, header))(c.T)
	return must(http.ReadResponse(bufio.NewReader(conn), nil))(c.T)
}

//nolint:bodyclose // The clean-ups close the connections.
func TestAnExportOverHTTP10IsWholeOrFails(t *testing.T) {
	c := newClient(t, numbers)
	// The rows take more than the sockets can buffer.
	c.post(upTo, fmt.Sprintf(`{"last": 10000, "text": %q}`, strings.Repeat("x", 2000))).is(200)
	for _, query := range []string{"?where=n%3C50", "?order_by=-n&limit=7", "?n=0"} {
		for _, format := range []string{asCSV, asNDJSON} {
			response := c.openOverHTTP10(allNumbers+query, format)
			c.get(allNumbers+query, format).isText(string(must(io.ReadAll(response.Body))(t)))
		}
	}

	failing := c.openOverHTTP10(allNumbers+"?order_by=n&where="+url.QueryEscape("1 / (n - 9000) < 5"), asNDJSON)
	if failing.StatusCode != http.StatusUnprocessableEntity {
		t.Errorf("an export whose filter fails on a late row has the status %d", failing.StatusCode)
	}

	cut := c.openOverHTTP10(allNumbers, asCSV)
	c.inPostgres(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'FETCH%'`)
	if body, err := io.ReadAll(cut.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d bytes and %v, want an unexpected end", len(body), err)
	}
}

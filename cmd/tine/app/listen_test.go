package app

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAReaderMayBeSlowButMayNotStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		go func() {
			for range 10 {
				time.Sleep(45 * time.Second)
				_, _ = client.Read(make([]byte, 1))
			}
		}()
		conn := &writeTimeoutConn{server, time.Minute}
		if n, err := conn.Write(make([]byte, 8)); n != 8 || err != nil {
			t.Errorf("to a slow reader: wrote %d, %v", n, err)
		}
		if n, err := conn.Write(make([]byte, 8)); n != 2 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("to a stalled reader: wrote %d, %v", n, err)
		}
	})
}

// pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAStalledRequestEndsAndALongWaitDoesNot(t *testing.T) {
	for request, want := range map[string]string{
		"GET / HTTP/1.1\r\nHost: ":                                        "",
		"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{": "waited",
		"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n":                       "waited",
	} {
		synctest.Test(t, func(t *testing.T) {
			server := newHTTPServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if time.Sleep(time.Hour); r.Context().Err() == nil {
					_, _ = io.WriteString(w, "waited")
				}
			}), time.Minute, slog.New(slog.DiscardHandler))
			defer server.Close()
			listener := make(pipeListener)
			go func() { _ = server.Serve(limitClients(listener, 1, time.Minute)) }()
			client, accepted := net.Pipe()
			listener <- accepted

			_, _ = io.WriteString(client, request)
			if answer, err := io.ReadAll(client); err != nil || !strings.HasSuffix(string(answer), want) {
				t.Errorf("%q: got %q, %v", request, answer, err)
			}
		})
	}
}

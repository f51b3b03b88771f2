package faults

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy carries connections from a port on loopback to Postgres's socket. It knows enough of the protocol to see
// a transaction end, and can hand that moment to a trap.
type proxy struct {
	listener net.Listener
	socket   *atomic.Pointer[string]
	// trap may be shared with other proxies. The first to find its prey takes it out.
	trap *atomic.Pointer[trap]

	open   context.Context
	cutAll func()
	relays sync.WaitGroup
}

func startProxy(t *testing.T, socket *atomic.Pointer[string], trap *atomic.Pointer[trap]) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{listener: listener, socket: socket, trap: trap}
	p.open, p.cutAll = context.WithCancel(context.Background())
	p.relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.relays.Go(func() { p.relay(client) })
		}
	})
	t.Cleanup(func() {
		p.cutAll()
		listener.Close()
		p.relays.Wait()
	})
	return p
}

func (p *proxy) port() int { return p.listener.Addr().(*net.TCPAddr).Port }

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	var dialer net.Dialer
	server, err := dialer.DialContext(p.open, "unix", *p.socket.Load())
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(p.open, func() { client.Close(); server.Close() })()

	l := &link{proxy: p, client: client, server: server, drained: make(chan struct{})}
	go l.carryAnswers()
	l.carryRequests()
	l.finish()
}

// A link is one connection through a proxy.
type link struct {
	proxy          *proxy
	client, server net.Conn
	// muted makes the next answer close the client's connection instead of reaching it.
	muted   atomic.Bool
	drained chan struct{}
}

func (l *link) carryAnswers() {
	defer close(l.drained)
	defer l.client.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		if l.muted.Load() {
			l.client.Close()
		}
		_, _ = l.client.Write(buffer[:n]) // With the client gone, Postgres must still be able to write.
	}
}

// finish returns once Postgres has dealt with all that it was sent, and has hung up.
func (l *link) finish() {
	_ = l.server.(*net.UnixConn).CloseWrite() // It fails if that has happened already.
	<-l.drained
}

// send needs no result: a broken connection ends carryAnswers, which closes the client's.
func (l *link) send(messages []byte) { _, _ = l.server.Write(messages) }

// carryRequests passes on whole pipelines, so that a trap can choose how much of one Postgres gets.
func (l *link) carryRequests() {
	requests := bufio.NewReader(l.client)
	startup, err := readMessage(requests, 0)
	if err != nil {
		return
	}
	l.send(startup)
	session := session{prepared: map[string]string{}}
	var pipeline []byte
	for {
		message, err := readMessage(requests, 1)
		if err != nil {
			return
		}
		sql := session.follow(message)
		if t := l.proxy.trap.Load(); t != nil && sql != "" && t.prey(sql) && l.proxy.trap.CompareAndSwap(t, nil) {
			pipeline = t.spring(l, pipeline, message)
		} else {
			pipeline = append(pipeline, message...)
		}
		if !strings.ContainsRune(pipelined, rune(message[0])) {
			l.send(pipeline)
			pipeline = pipeline[:0]
		}
	}
}

// readMessage reads a message whose length follows a tag of this many bytes.
func readMessage(r *bufio.Reader, tagSize int) ([]byte, error) {
	header, err := r.Peek(tagSize + 4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, tagSize+int(binary.BigEndian.Uint32(header[tagSize:])))
	_, err = io.ReadFull(r, message)
	return message, err
}

// The tags of a client's messages.
const (
	parseTag, bindTag, syncTag, queryTag, copyDoneTag = 'P', 'B', 'S', 'Q', 'c'
	// pipelined are those that get no answer before a Sync: Parse, Bind, Describe, Execute and Close.
	pipelined = "PBDEC"
)

// A session follows what a client has asked of Postgres.
type session struct {
	prepared map[string]string
	// sql is the statements of the open transaction, and explicit says that it started with BEGIN.
	sql      string
	explicit bool
}

// follow returns the transaction's statements if this message commits it, "COPY" if it ends one, and otherwise "".
func (s *session) follow(message []byte) string {
	first, rest, _ := bytes.Cut(message[5:], []byte{0})
	second, _, _ := bytes.Cut(rest, []byte{0})
	switch tag := message[0]; {
	case tag == parseTag:
		s.prepared[string(first)] = string(second)
	case tag == bindTag:
		s.sql += s.prepared[string(second)]
	case tag == copyDoneTag:
		return "COPY"
	case tag == queryTag && bytes.HasPrefix(first, []byte("begin")):
		s.explicit = !bytes.HasSuffix(first, []byte("commit")) // A new connection is set up by a whole transaction at once.
	case tag == queryTag && string(first) == "rollback":
		s.sql, s.explicit = "", false
	case tag == queryTag && string(first) == "commit", tag == syncTag && !s.explicit:
		sql := s.sql
		s.sql, s.explicit = "", false
		return sql
	}
	return ""
}

// Package connect runs SQL on a Spark Connect server, and streams the result.
//
// It takes the protocol from Apache's client, but not its sessions: those gather a whole result
// in memory, and can be neither interrupted nor released.
package connect

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

const (
	// serverTimeout is how long a server may take to accept a connection, or to release a session.
	serverTimeout = 10 * time.Second
	// largestMessage is Spark's own limit. A batch has about 4 MiB, unless one row is larger.
	largestMessage = 128 << 20
)

// Server is the address of a Spark Connect server. It is safe for concurrent use.
type Server struct{ address *address }

// NewServer checks a URL, and does not connect. Its error does not quote the URL, which may have a token.
func NewServer(url string) (*Server, error) {
	parsed, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	return &Server{parsed}, nil
}

// Session has options and views of its own.
type Session struct {
	address    *address
	id         string
	connection *grpc.ClientConn
}

// Open starts a session with these options. The caller must close it.
func (s *Server) Open(ctx context.Context, options map[string]string) (*Session, error) {
	connection, err := s.dial()
	if err != nil {
		return nil, err
	}
	session := &Session{s.address, uuid.NewString(), connection}
	var pairs []object
	for key, value := range options {
		pairs = append(pairs, object{"key": key, "value": value})
	}
	if _, err := session.call(ctx, "Config", object{"operation": object{"set": object{"pairs": pairs}}}); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

func (s *Server) dial() (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if s.address.useTLS {
		security = credentials.NewTLS(&tls.Config{})
	}
	// TCP's probes notice a host that has vanished. Spark hangs up on a client that sends gRPC's pings this often.
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: serverTimeout / 2, Interval: time.Second, Count: 5}}
	return grpc.NewClient("passthrough:///"+s.address.hostPort,
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: serverTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestMessage)))
}

// Close stops whatever the session still runs, and releases it.
func (s *Session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), serverTimeout)
	defer cancel()
	// A server that cannot be told forgets an idle session by itself.
	_, _ = s.call(ctx, "Interrupt", object{"interrupt_type": "INTERRUPT_TYPE_ALL"})
	_, _ = s.call(ctx, "ReleaseSession", object{})
	_ = s.connection.Close()
}

func (s *Session) call(ctx context.Context, method string, fields object) (proto.Message, error) {
	request, response, err := s.messages(method, fields)
	if err != nil {
		return nil, fmt.Errorf("a request to Spark: %w", err)
	}
	return response, s.explain(ctx, s.connection.Invoke(s.withHeaders(ctx), service+method, request, response))
}

func (s *Session) withHeaders(ctx context.Context) context.Context {
	headers := metadata.New(s.address.headers)
	if token := s.address.token; token != "" {
		headers.Set("authorization", "Bearer "+token)
	}
	return metadata.NewOutgoingContext(ctx, headers)
}

package connect

import (
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
)

func TestConnectionStrings(t *testing.T) {
	t.Setenv("USER", "")
	t.Setenv("SPARK_CONNECT_USER_AGENT", "")
	for text, want := range map[string]address{
		"sc://spark":                              {hostPort: "spark:15002"},
		"sc://spark/":                             {hostPort: "spark:15002"},
		"sc://[::1]:443/;use_ssl=true":            {hostPort: "[::1]:443", useTLS: true},
		"sc://spark:1/;use_ssl=False;":            {hostPort: "spark:1"},
		"sc://spark:1/;token=a+b/c==":             {hostPort: "spark:1", useTLS: true, token: "a+b/c=="},
		"sc://spark:1/;token=%3B%3D;use_ssl=TRUE": {hostPort: "spark:1", useTLS: true, token: ";="},
		"sc://spark:1/;token=a#b?;use_ssl=false":  {hostPort: "spark:1", useTLS: true, token: "a#b?"},
		"sc://spark:1/;user_id=Zoë;user_agent=app;x-cluster=a=;grpc_max_message_size=1;session_id=2": {
			hostPort: "spark:1", user: "Zoë", userAgent: "app", headers: map[string]string{"x-cluster": "a="},
		},
	} {
		if want.user == "" {
			want.user, want.userAgent, want.headers = "na", "tine", map[string]string{}
		}
		if got, err := parseAddress(text); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s gives %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "secret", "http://spark/;token=secret", "sc:///;token=secret", "sc://spark;token=secret", "sc://spark:1;token=secret", "sc://spark:99999",
		"sc://spark/secret/;token=secret", "sc://spark/?token=secret", "sc://me:secret@spark", "sc://spark/;secret", "sc://spark/;token=",
		"sc://spark/;token=secret%", "sc://spark/;token=secret\n", "sc://spark/;Token=secret", "sc://spark/;use_ssl=secret", "sc://spark/;USE_SSL=true",
	} {
		if _, err := NewServer(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}

func TestUseSSLOrATokenStartsWithATLSHandshake(t *testing.T) {
	const handshake, plainHTTP2 = "\x16\x03", "PR"
	for parameters, want := range map[string]string{"/;use_ssl=true": handshake, "/;token=YQ==": handshake, "/;use_ssl=false": plainHTTP2} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server, err := NewServer("sc://" + listener.Addr().String() + parameters)
		if err != nil {
			t.Fatal(err)
		}
		first := make(chan string, 1)
		go func() {
			defer listener.Close()
			start := make([]byte, len(want))
			if connection, err := listener.Accept(); err == nil {
				_, _ = io.ReadFull(connection, start) // What is missing shows in the comparison.
				connection.Close()
			}
			first <- string(start)
		}()
		_, err = server.Open(t.Context(), nil)
		if got := <-first; got != want || err == nil {
			t.Errorf("%s: the connection starts with %q, and ends with %v; want %q", parameters, got, err, want)
		}
	}
}

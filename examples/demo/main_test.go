package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"testing"
)

func TestEachRunAddsToTheCounts(t *testing.T) {
	t.Chdir("../..")
	address, dataDir := freeAddress(t), t.TempDir()

	output, stop := startDemo(t, address, dataDir)
	wantLines(t, output, "     10  the", "curl 'http://"+address+"/v1/topologies/wordcount/queries/total?args=mill+stream'")

	var beside strings.Builder
	if err := run(t.Context(), &beside, address, dataDir); err != nil {
		t.Fatalf("a run beside the first: %v", err)
	}
	wantLines(t, beside.String(), "     20  the")
	stop()

	output, stop = startDemo(t, address, dataDir)
	defer stop()
	wantLines(t, output, "     30  the")
}

// startDemo returns what the demo printed before it settled down to serve.
func startDemo(t *testing.T, address, dataDir string) (output string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, writer, address, dataDir)
		writer.Close()
	}()
	var printed strings.Builder
	for lines := bufio.NewScanner(reader); lines.Scan() && !strings.HasPrefix(lines.Text(), "Serving on"); {
		printed.WriteString(lines.Text() + "\n")
	}
	return printed.String(), func() {
		cancel()
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}

func wantLines(t *testing.T, output string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(output, "\n"+line+"\n") {
			t.Errorf("no line %q in:\n%s", line, output)
		}
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

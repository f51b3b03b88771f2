package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tine-stream/tine/engine/codec/split"
)

const (
	// What a pipe has given is sent after one silence of pipeSilence, or shorter ones that add up to pipeMaxWait.
	pipeSilence, pipeMaxWait = 200 * time.Millisecond, time.Second
	readBytes, readsAhead    = 256 << 10, 32
)

// input is the text that is still to be sent. It is read ahead, so that unpacking goes on while a request is under way.
type input struct {
	unsent []byte
	chunks chan []byte
	// err is io.EOF once all of the text has been read. readErr is the same, but may be read only once chunks is closed.
	err, readErr error
}

// newInput leaves its goroutine behind if the context ends first, since nothing can interrupt a read of standard input.
func newInput(ctx context.Context, stream io.Reader, charset string) *input {
	in := &input{chunks: make(chan []byte, readsAhead)}
	go func() {
		defer close(in.chunks)
		text, err := split.Text(stream, charset)
		var buffers [readsAhead + 2][]byte // One more is being read into, and one being copied from.
		for i := 0; err == nil; i = (i + 1) % len(buffers) {
			if buffers[i] == nil {
				buffers[i] = make([]byte, readBytes)
			}
			var n int
			n, err = text.Read(buffers[i])
			select {
			case in.chunks <- buffers[i][:n]:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		in.readErr = err
	}()
	return in
}

// fill returns once more than size bytes are unsent, or the input has ended, or a pipe has given something and gone quiet.
func (in *input) fill(ctx context.Context, size int, isPipe bool) error {
	in.unsent = slices.Grow(in.unsent, max(size+readBytes-len(in.unsent), 0))
	var quiet <-chan time.Time
	for waited := time.Duration(0); len(in.unsent) <= size && in.err == nil; {
		began := time.Now()
		select {
		case chunk, open := <-in.chunks:
			if in.unsent = append(in.unsent, chunk...); !open {
				in.err = in.readErr
			}
		case <-quiet:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		if quiet != nil {
			waited += time.Since(began)
		}
		if isPipe {
			quiet = time.After(min(pipeSilence, pipeMaxWait-waited))
		}
	}
	return nil
}

// namePipe returns a name that only this user's pipes on this machine have, if they start with the same line. Of those
// that run at the same time, only the first gets it, since the server would take another for its continuation.
func namePipe(start []byte, destination ...string) (name string, release func(), isResumable bool) {
	host, _ := os.Hostname() // Without one, pipes on different machines are told apart by their content alone.
	line, _, _ := bytes.Cut(start, []byte("\n"))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q", host, os.Geteuid(), destination, line))
	name = fmt.Sprintf("pipe-%x", sum[:12])
	lock, err := os.OpenFile(filepath.Join(os.TempDir(), "tine-"+name), os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW, 0o600)
	if err == nil && syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && isStillNamed(lock) {
		return name, func() { _, _ = os.Remove(lock.Name()), lock.Close() }, true
	}
	_ = lock.Close() // It may be nil.
	return "pipe-" + rand.Text(), func() {}, false
}

// isStillNamed is false of a lock that its last holder has removed since it was opened.
func isStillNamed(lock *os.File) bool {
	opened, err := lock.Stat()
	named, nameErr := os.Stat(lock.Name())
	return err == nil && nameErr == nil && os.SameFile(opened, named)
}

package upload

import (
	"context"
	"io"
	"time"

	"github.com/tine-stream/tine/engine/codec/split"
)

const (
	// A pipe is idle after one silence of pipeSilence, or shorter ones that add up to pipePatience.
	pipeSilence, pipeMaxWait = 200 * time.Millisecond, time.Second
	pipeBufferBytes          = 256 << 10
)

// pipe reads a stream that may keep it waiting, and returns split.ErrIdle when what has come should be sent.
type pipe struct {
	ctx    context.Context
	chunks chan []byte
	// err can be read once chunks is closed.
	err    error
	unread []byte
	waited time.Duration
}

// newPipe leaves its goroutine behind if the context ends first, since nothing can interrupt a read of standard input.
func newPipe(ctx context.Context, stream io.Reader, charset string) *pipe {
	p := &pipe{ctx: ctx, chunks: make(chan []byte)}
	go func() {
		defer close(p.chunks)
		text, err := split.Text(stream, charset)
		// A chunk is taken only when the one before is used up, so two buffers are enough.
		for buffer, other := make([]byte, pipeBufferBytes), make([]byte, pipeBufferBytes); err == nil; buffer, other = other, buffer {
			var n int
			n, err = text.Read(buffer)
			select {
			case p.chunks <- buffer[:n]:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		p.err = err
	}()
	return p
}

func (p *pipe) Read(into []byte) (int, error) {
	if len(p.unread) == 0 {
		if err := p.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) receive() error {
	started := time.Now()
	select {
	case chunk, open := <-p.chunks:
		if !open {
			return p.err
		}
		p.unread, p.waited = chunk, p.waited+time.Since(started)
		return nil
	case <-time.After(min(pipeSilence, pipeMaxWait-p.waited)):
		p.waited = 0
		return split.ErrIdle
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

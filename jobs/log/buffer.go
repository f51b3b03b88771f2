package log

import "sync"

// largestPooledBuffer keeps one huge push from leaving its memory in the pool.
const largestPooledBuffer = 2 << 20

// buffer is memory for a section or a record. Growing a new one for each push would take longer than filling it.
type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// takeBuffer returns an empty one.
func takeBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) giveBack() {
	if cap(b.bytes) <= largestPooledBuffer {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

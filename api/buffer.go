package api

import (
	"math/bits"
	"sync"
)

const (
	largestPooledShift = 22
	// largestPooledBuffer keeps one huge body from holding its memory for good.
	largestPooledBuffer = 1 << largestPooledShift
)

// buffers has a pool for each power of two, so that a small body never holds a large buffer.
var buffers [largestPooledShift + 1]sync.Pool

// buffer is memory for a body. The zero value has none.
type buffer struct {
	bytes  []byte
	pooled *[]byte
}

// capacityFor returns how much memory a buffer takes that has room for size bytes.
func capacityFor(size int64) int64 {
	if size > largestPooledBuffer {
		return size
	}
	return 1 << bits.Len64(uint64(size-1))
}

// resize moves the bytes to memory of a capacity that capacityFor has returned.
func (b *buffer) resize(capacity int64) {
	old := *b
	if capacity > largestPooledBuffer {
		*b = buffer{bytes: make([]byte, 0, capacity)}
	} else {
		b.pooled, _ = poolOf(capacity).Get().(*[]byte)
		if b.pooled == nil {
			b.pooled = new(make([]byte, 0, capacity))
		}
		b.bytes = *b.pooled
	}
	b.bytes = append(b.bytes, old.bytes...)
	old.release()
}

func (b *buffer) release() {
	if b.pooled != nil {
		poolOf(int64(cap(*b.pooled))).Put(b.pooled)
	}
	*b = buffer{}
}

func poolOf(capacity int64) *sync.Pool { return &buffers[bits.TrailingZeros64(uint64(capacity))] }

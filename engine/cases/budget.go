package cases

import (
	"errors"
	"fmt"
)

// entryBytes is about what a push costs for each source, field and output, even with no tuples.
const entryBytes = 64

// ErrTooLarge ends a run that passes Options.MaxBytes.
var ErrTooLarge = errors.New("the run makes too much data")

// budget counts the bytes that a run holds. A limit of 0 is none.
type budget struct{ bytes, limit int }

func (b *budget) check() error {
	if b.limit > 0 && b.bytes > b.limit {
		return fmt.Errorf("%w: the limit is %d bytes of input, state rows, outputs and dead letters; push fewer tuples", ErrTooLarge, b.limit)
	}
	return nil
}

package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	// pieceBytes of text make a batch: enough to repay its transaction, and brief enough for a push to wait behind.
	pieceBytes   = 4 << 20
	decodedBytes = 32 << 20
	// A load that watches takes a last line with no line break once its file has been left alone for lastLineRest, or for
	// followedRest if it has seen the file grow. A program that buffers its log may stop in the middle of a line for long.
	lastLineRest = 5 * time.Second
	followedRest = time.Hour
)

// reader reads one local file, plain or compressed, up to the size that it had when it was opened.
type reader struct {
	round  *load.Round
	file   load.File
	opened *os.File
	text   *section
	// entry is what was at the file's path before this round, and before is the record of that, or nil.
	entry   load.Entry
	before  *ledger.Record
	input   ledger.Input
	content *ledger.File
	// isPartitioned says that the names of the file's folders give values to its tuples.
	isPartitioned bool
	// hasGrown says that it is larger than a load has once seen it, hasMoved that its content was at another path before,
	// and hasTaken that this round has taken from it.
	hasGrown, hasMoved, hasTaken bool
	// accounted is how much of the file the load's progress has.
	accounted int64
	notes     []string
}

func open(round *load.Round, listed load.File) (*reader, error) {
	partition, err := listed.Partition(round.Format, round.Source.Fields)
	if err != nil {
		return nil, err
	}
	r := &reader{round: round, entry: round.Entry(listed)}
	r.isPartitioned = slices.ContainsFunc(partition, func(given load.PartitionValue) bool { return given.Value != nil || given.Overrides })
	r.opened, r.file, err = round.Places.Open(listed)
	if err != nil {
		return nil, err
	}
	r.accounted = r.entry.BytesRead(r.file)
	r.hasGrown = r.entry.HasGrown || r.entry.Format > 0 && r.file.Size > r.entry.Size
	r.input = ledger.Input{
		Name: ledger.NameOf(r.file.Path), Decoder: round.Source.NewDecoder(partition.Apply(round.Source.Fields)),
		Options: round.Limits, PieceBytes: pieceBytes, DecodedBytes: decodedBytes,
	}
	r.input.Options.SkipInvalid, r.input.Options.Format = true, codec.JSON
	if round.Format == load.CSV {
		r.input.Options.Format = codec.CSV
	}
	return r, nil
}

// readText returns the file's text from its start. For an archive that may still be written, it returns split.ErrIdle.
func (r *reader) readText() (io.Reader, error) {
	r.text = &section{file: r.opened, size: r.file.Size}
	if r.isArchive() && r.round.Watches && r.file.Age() < load.RestTime {
		return nil, split.ErrIdle
	}
	text, err := split.Text(r.text, "")
	if err != nil || r.isArchive() {
		return text, err
	}
	return r.ending(text), nil
}

func (r *reader) isArchive() bool {
	return slices.Contains([]string{".gz", ".zst"}, filepath.Ext(r.file.Path))
}

// ending makes some text of the file end with split.ErrIdle if its last line may be half written.
func (r *reader) ending(text io.Reader) io.Reader {
	rest := lastLineRest
	if _, isRotated := ledger.Unrotated(r.file.Path); r.hasGrown && !isRotated {
		rest = followedRest
	}
	return split.EndingWith(text, func() error {
		if r.round.Watches && r.file.Age() < rest || errors.Is(r.file.CheckUnchanged(r.opened), load.ErrChanged) {
			return split.ErrIdle
		}
		return io.EOF
	})
}

// section reads a file from an offset up to a size.
type section struct {
	file         *os.File
	offset, size int64
}

func (s *section) Read(into []byte) (int, error) {
	if s.offset >= s.size {
		return 0, io.EOF
	}
	n, err := s.file.ReadAt(into[:min(int64(len(into)), s.size-s.offset)], s.offset)
	s.offset += int64(n)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%q %w: it has been cut short", s.file.Name(), load.ErrChanged)
	}
	return n, err
}

package ledger

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/joberr"
)

// HeadBytes of a file are kept in memory, so that it can be compared with several records although it is read only once.
const HeadBytes = 4 << 20

// Input is a file's text, and how to read it.
type Input struct {
	// Name is as NameOf returns it.
	Name string
	// Text is UTF-8. It ends with split.ErrIdle in place of io.EOF if the file may go on later.
	Text io.Reader
	// IsPart says that such a text need not be all that the file has now.
	IsPart  bool
	Decoder *codec.Decoder
	// Options has the format, the limits, and what to do with invalid tuples.
	Options codec.Options
	// A piece has about PieceBytes of text, or less if it would take more than DecodedBytes once it is decoded.
	PieceBytes, DecodedBytes int
	// Buffer is as in split.Options.
	Buffer []byte
	// KeepOpen keeps the attempt from being Finished by the end of the text.
	KeepOpen bool
}

// File reads one file, in constant memory. After Open, call Resume or Restart, and then Next until it gives the last piece.
type File struct {
	Input
	// Record is how far the pieces so far take the file.
	Record *Record
	// Attempt is the one under way. It goes into the record once it has stored a piece.
	Attempt Attempt

	rest *stickyReader
	head []byte
	// isShort says that the file ends within its head.
	isShort bool
	known   []*Record
	// at is where the next piece starts. The splitter is nil if the text does not reach past what is stored.
	at       position
	splitter *split.Splitter
	body     []byte
	// size is how much text the next piece tries to take.
	size int
}

// stickyReader repeats its first error. A request's body would report a clean end after it has been cut off.
type stickyReader struct {
	from io.Reader
	err  error
}

func (s *stickyReader) Read(into []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.from.Read(into)
	}
	return n, s.err
}

// ReadHead reads the start of a file, which is enough to compare it with records.
func ReadHead(in Input) (*File, error) {
	f := &File{Input: in, rest: &stickyReader{from: in.Text}}
	head, err := io.ReadAll(io.LimitReader(f.rest, HeadBytes))
	if err != nil && !errors.Is(err, split.ErrIdle) {
		return nil, err
	}
	f.head, f.isShort = bytes.TrimPrefix(head, []byte(codec.ByteOrderMark)), errors.Is(f.rest.err, io.EOF) || f.rest.err != nil && !in.IsPart
	f.at.Offset = int64(len(head) - len(f.head))
	if f.rest.err != nil {
		f.PieceBytes = min(f.PieceBytes, len(head)+1) // A small file gets small buffers.
	}
	return f, nil
}

// Open reads the start of a file, and the records that may be its own, among them the one with that key.
// It returns io.EOF if the file is blank, and split.ErrIdle if its first tuple has yet to end.
func (l Ledger) Open(ctx context.Context, in Input, own string) (*File, error) {
	f, err := ReadHead(in)
	if err != nil {
		return nil, err
	}
	isIdle := errors.Is(f.rest.err, split.ErrIdle)
	opening, err := split.New(f.headReader(!isIdle), split.Options{Format: in.Options.Format, Decoder: in.Decoder}).Peek(1)
	if err != nil {
		return nil, err
	}
	f.at.Opening = shortHash(string(withoutReturns(opening.Text)))
	return f, l.lookUp(ctx, f, own)
}

// headReader reads the head alone, as a whole file or as the start of one.
func (f *File) headReader(isWhole bool) io.Reader {
	if isWhole {
		return bytes.NewReader(f.head)
	}
	return split.Unfinished(bytes.NewReader(f.head))
}

// Restart takes the file from its start, under the key of a record that it replaces, or under a new one if that is nil.
func (f *File) Restart(replaced *Record, attempt Attempt) {
	if replaced == nil {
		replaced = &Record{Key: f.newKey()}
	}
	f.Record = &Record{Format: recordFormat, Name: f.Name, Syntax: f.Options.Format, Key: replaced.Key, stored: replaced.stored}
	f.Attempt = attempt
	f.startCutting(io.MultiReader(bytes.NewReader(f.head), f.rest))
}

// Resume passes over what a record covers, and fails with a *ChangedError if the file differs there. A record that has
// no valid tuple does not count, unless it is of the same attempt. splitsLine says that its last line has since gone on,
// and that the rest of that line is passed over too.
func (f *File) Resume(r *Record, attempt Attempt) (splitsLine bool, err error) {
	if !r.HasTuples && r.Attempt.ID != attempt.ID && f.at.Length == 0 {
		f.Restart(r, attempt)
		return false, nil
	}
	if isTable(r.Syntax) != isTable(f.Options.Format) || !isTable(r.Syntax) && r.Syntax != f.Options.Format {
		return false, joberr.Errorf(joberr.ErrConflict, "the part of it that is stored was read in another format, so the rest must be too")
	}
	text := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(f.head), f.rest), lastEarlyMark)
	passed, err := f.at.passStored(text, r, f.IsPart)
	f.Skip(r)
	attempt.Skipped, attempt.SkippedLine = max(passed.Tuples, 0), passed.Line
	f.Attempt = attempt
	if r.Attempt.ID == attempt.ID {
		f.Attempt = r.Attempt
	}
	switch {
	case errors.Is(err, split.ErrIdle), errors.Is(err, errEarlier):
		return false, nil
	case err != nil:
		return false, err
	}
	for ; continuesLine(text, r.Syntax); splitsLine = true {
		next, _ := text.ReadByte() // It is in the buffer.
		f.at.pass([]byte{next})
	}
	f.startCutting(text)
	return splitsLine, nil
}

// Skip takes the file for an earlier copy of a record's, which has nothing to add.
func (f *File) Skip(r *Record) {
	f.Record, r.Rotated = r, r.Rotated || parseName(f.Name).isRotated() && f.Name != r.Name
}

func isTable(format codec.Format) bool { return format == codec.CSV || format == codec.TSV }

// SkipAhead spares Resume the reading of what a record covers, if the file is plain text that has the record's last
// lines where they were. from reads the file from an offset. A change further up goes unnoticed, and adds nothing.
func (f *File) SkipAhead(r *Record, from func(offset int64) io.Reader) {
	length := r.Place.Offset - r.EndingAt
	if r.EndingAt < HeadBytes || length > longestEnding {
		return
	}
	text := from(r.EndingAt)
	if ending, err := io.ReadAll(io.LimitReader(text, length)); err == nil && (digest{}).with(ending) == r.Ending {
		f.head, f.rest, f.at.digest, f.at.Offset = nil, &stickyReader{from: text}, r.end().digest, r.Place.Offset
	}
}

package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/store"
)

var errTooLarge = errors.New("the piece is too large once decoded")

// Piece is consecutive tuples of a file, and the move that must commit with them.
type Piece struct {
	// Decoded is nil if the file has nothing more to add.
	*codec.Decoded
	Move store.CheckpointMove
	// IsLast says that no whole tuple follows, and IsWhole that nothing else does either.
	IsLast, IsWhole bool
	// Equals names another file of the source whose content is the same, once this one is whole.
	Equals string
}

func (f *File) startCutting(text io.Reader) {
	from := f.Record.Place
	from.Offset = f.at.Length // The splitter asks only whether this is the start.
	f.splitter, f.size = split.New(text, split.Options{Format: f.Options.Format, Decoder: f.Decoder, From: from, Buffer: f.Buffer}), f.PieceBytes
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, split.ErrIdle) }

// IsNewFurtherOn reports whether a whole tuple follows what is stored.
func (f *File) IsNewFurtherOn() bool {
	if f.splitter == nil {
		return false
	}
	_, err := f.splitter.Peek(1) // Any other error than the end comes again with the next piece.
	return !isEnd(err)
}

// Next returns the next piece.
func (f *File) Next() (piece Piece, err error) {
	piece.IsLast, piece.IsWhole = true, true
	isFirst := len(f.Record.Marks) == 0
	if f.splitter != nil {
		piece.Decoded, err = f.decodeNext()
		if err != nil && (!isEnd(err) || isFirst) {
			return piece, err
		}
		piece.IsLast = !f.IsNewFurtherOn()
		piece.IsWhole = piece.IsLast && !f.splitter.HasMore()
	}
	f.Attempt.Finished = piece.IsLast && errors.Is(f.rest.err, io.EOF) && !f.KeepOpen
	if piece.Decoded != nil || f.Attempt.Again && f.Attempt.Finished || f.Record.Attempt.ID == "" {
		f.Record.Attempt = f.Attempt
	}
	for _, other := range f.known {
		if piece.IsWhole && f.Attempt.Accepted > 0 && other.Name != f.Record.Name && other.end().digest == f.at.digest {
			piece.Equals = other.Name
		}
	}
	if isFirst && piece.Equals == "" && f.Attempt.Accepted > 0 {
		isInIt := func(r *Record) bool {
			return r.HasTuples && r.end().Tuples > 1 && !MayBeOneFile(r.Name, f.Name) && f.Has(r)
		}
		if i := slices.IndexFunc(f.known, isInIt); i >= 0 {
			piece.Notes = append(piece.Notes, fmt.Sprintf("it starts with the same lines as %s, which the source had already; both count", f.known[i].Name))
		}
	}
	piece.Move = f.Record.move()
	return piece, nil
}

func (f *File) decodeNext() (*codec.Decoded, error) {
	options := f.Options
	options.IsPiece, options.Carry = true, f.Record.Carry
	// Short lines that are invalid, or mostly defaults, grow a hundredfold, and the decoder's own limit would refuse the file.
	most := min(f.DecodedBytes, cmp.Or(options.MaxDecodedBytes, codec.DefaultMaxDecodedBytes)/2)
	options.Reserve = func(bytes int) error {
		switch {
		case f.size > 1 && bytes > most:
			return errTooLarge
		case f.Options.Reserve != nil:
			return f.Options.Reserve(bytes)
		}
		return nil
	}
	for ; ; f.size /= 2 {
		cut, err := f.splitter.Peek(f.size)
		if err != nil {
			return nil, err
		}
		options.LineOffset, options.TupleOffset = cut.Offsets()
		body := cut.Text
		if cut.End.Prefix != "" {
			f.body = cut.AppendBody(f.body[:0])
			body = f.body
		}
		decoded, err := f.Decoder.Decode(body, options)
		if err == nil {
			f.size = min(2*f.size, f.PieceBytes)
			f.advance(cut, int64(decoded.Tables[0].Len), int64(len(decoded.Rejected)))
			f.Record.Carry = decoded.Carry
		}
		if !errors.Is(err, errTooLarge) {
			return decoded, err
		}
	}
}

// advance goes past a piece, and counts it in the record.
func (f *File) advance(cut split.Piece, accepted, rejected int64) {
	r, tuples := f.Record, accepted+rejected
	if len(r.Marks) > 0 {
		tuples += r.end().Tuples
	}
	for size := int64(firstEarlyMark); size <= lastEarlyMark; size *= 2 {
		if early := size - f.at.Length; early > 0 && int64(len(cut.Text)) > early {
			r.addMark(mark{digest: f.at.with(cut.Text[:early]), Line: cut.Start.Lines + codec.CountLineBreaks(cut.Text[:early]) + 1, Tuples: -1})
		}
	}
	f.at.pass(cut.Text)
	r.addMark(mark{f.at.digest, cut.End.Lines + 1, tuples})
	r.noteEnding(cut.Text, f.at.Offset)
	r.Place, r.Place.Offset, r.HasTuples = cut.End, f.at.Offset, r.HasTuples || accepted > 0
	f.Attempt.Accepted, f.Attempt.Rejected = f.Attempt.Accepted+accepted, f.Attempt.Rejected+rejected
	f.splitter.Advance(cut)
}

// Adopt counts the text up to an offset as stored, without decoding it. It is for a file that the source has taken with
// no record of its content.
func (f *File) Adopt(offset int64) error {
	for f.splitter != nil && f.at.Offset < offset {
		cut, err := f.splitter.Peek(int(min(offset-f.at.Offset, int64(f.PieceBytes))))
		if isEnd(err) {
			break
		} else if err != nil {
			return err
		}
		f.advance(cut, 0, 0)
		f.Record.HasTuples = true
	}
	return nil
}

// StoredLine is the last line of the file that the source has, once the pieces so far are stored.
func (f *File) StoredLine() int {
	if f.splitter == nil || len(f.Record.Marks) == 0 {
		return f.Attempt.SkippedLine
	}
	return f.Record.end().Line
}

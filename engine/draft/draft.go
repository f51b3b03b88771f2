// Package draft writes a first topology for a file, from a sample of its start. It guesses only at what the columns mean.
// Whether a value can be read as a type, it asks the decoder that will read the file.
package draft

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

const (
	// SampleBytes is how much of a file's text is looked at.
	SampleBytes = 1 << 20
	// excerptBytes is about the most that Draft.Excerpt has.
	excerptBytes = 64 << 10
)

// File is the start of a file.
type File struct {
	Name    string
	Charset string
	// Start has the bytes as they are in the file, which may be compressed, and may end anywhere.
	Start []byte
	// Size is that of the whole file, or 0 if Start is all of it.
	Size int64
}

// Draft is a valid topology, whose one source takes the file.
type Draft struct {
	Topology string
	Format   codec.Format
	// Excerpt has the first tuples of the file, in UTF-8, as the body of a push.
	Excerpt string
	// Notes say what could not be read and why, and what was assumed.
	Notes []string
}

// Error says why a file has no draft, and what to do about it.
type Error struct {
	Cause string
	// NeedsCharset says that the file may be text in another encoding.
	NeedsCharset bool
}

func (e *Error) Error() string { return e.Cause }

// New drafts a topology. If the file is to blame for an error, that is an *Error or a *codec.InvalidError.
func New(ctx context.Context, file File) (*Draft, error) {
	s, err := readSample(file)
	if err != nil {
		return nil, err
	}
	// A row of totals would spoil the types, and only a decoder that has the types can tell one.
	if s.isTable() && !s.isCut && len(s.ends) > 1 {
		draft, tuples, err := s.draft(ctx, len(s.ends)-1, false)
		if err == nil && draft != nil && tuples < len(s.ends) {
			return draft, nil
		}
	}
	draft, _, err := s.draft(ctx, len(s.ends), true)
	return draft, err
}

// draft goes by the first few tuples, and counts those that the result takes of the whole sample. If a field refuses a value,
// it makes the field text if it may, and otherwise returns no draft.
func (s *sample) draft(ctx context.Context, few int, mayLoosen bool) (_ *Draft, tuples int, _ error) {
	source, err := s.infer(ctx, few)
	for err == nil {
		var decoded *codec.Decoded
		document := source.document()
		decoded, err = s.decode(document)
		if err != nil {
			break
		}
		blamed := slices.ContainsFunc(decoded.Rejected, func(invalid codec.Invalid) bool { return invalid.Field != "" })
		if blamed && !mayLoosen {
			return nil, 0, nil
		}
		if !source.loosen(decoded.Rejected) {
			notes := slices.Concat(s.notes, source.notes(), decoded.Notes, rejectionNotes(decoded.Rejected))
			return &Draft{Topology: document, Format: s.format, Excerpt: string(s.body(excerptBytes)), Notes: notes}, decoded.Tables[0].Len, nil
		}
		err = ctx.Err()
	}
	return nil, 0, err
}

// decode reads the sample as a job with this topology would.
func (s *sample) decode(document string) (*codec.Decoded, error) {
	p, err := steps.Build([]byte(document), plan.Options{})
	if err != nil {
		return nil, errors.New("the draft is invalid: " + err.Error()) // Wrapped, it would pass for a fault in the user's document.
	}
	source := p.Sources[0]
	options := codec.Options{Format: s.format, SkipInvalid: true, MaxDecodedBytes: MostBytes / 2}
	return source.NewDecoder(source.Fields).Decode(s.body(len(s.text)), options)
}

// MostBytes is about the most memory that a draft takes.
const MostBytes = 64 << 20

func rejectionNotes(rejected []codec.Invalid) []string {
	if len(rejected) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the sample's tuples cannot be read, so mend them or push with invalid tuples skipped. The first is at %s.",
		len(rejected), rejected[0].Explain(nil))}
}

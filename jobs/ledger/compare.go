package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

const (
	// A file has early marks at each power of two in this range, so that most other files are seen to differ within their heads.
	firstEarlyMark, lastEarlyMark = 64, 64 << 10
	mostMarks                     = 40
	// An ending has this many lines. Fewer would be found in other files by chance.
	endingLines                    = 3
	longestEnding, longestLandmark = 64 << 10, 4 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest identifies some text, without its carriage returns, so that a file which is saved with other line ends stays
// the same. It is two CRCs because those can be continued from their values alone, and processors compute them.
type digest struct {
	Length     int64  `json:"length"`
	IEEE       uint32 `json:"ieee"`
	Castagnoli uint32 `json:"castagnoli"`
}

func withoutReturns(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r"), nil)
}

func (d digest) with(text []byte) digest {
	text = withoutReturns(text)
	return digest{d.Length + int64(len(text)), crc32.Update(d.IEEE, crc32.IEEETable, text), crc32.Update(d.Castagnoli, castagnoli, text)}
}

// mark is the digest of a file up to a place, with the line there and the tuples before it. An early mark, which may
// lie inside a tuple, has -1 for those.
type mark struct {
	digest
	Line   int   `json:"line"`
	Tuples int64 `json:"tuples"`
}

// addMark keeps the marks few by dropping the one whose neighbours are nearest, for their distance from the start.
func (r *Record) addMark(m mark) {
	r.Marks = append(r.Marks, m)
	if len(r.Marks) <= mostMarks {
		return
	}
	gap := func(i int) float64 { return float64(r.Marks[i+1].Length) / float64(r.Marks[i-1].Length) }
	dropped := 1
	for i := 2; i < mostMarks; i++ {
		if gap(i) < gap(dropped) {
			dropped = i
		}
	}
	r.Marks = slices.Delete(r.Marks, dropped, dropped+1)
}

// ChangedError says that a file is not what the source has stored of it, so that going on could count tuples twice.
type ChangedError struct {
	Record *Record
	// The change lies within these lines. Shorter says that the file ends there.
	FirstLine, LastLine int
	Shorter             bool
}

func (e *ChangedError) Error() string {
	if e.FirstLine >= e.LastLine {
		return fmt.Sprintf("it has changed in line %d since that was stored", e.LastLine)
	}
	return fmt.Sprintf("it has changed in lines %d to %d since those were stored", e.FirstLine, e.LastLine)
}

// errEarlier says that a file ends at a mark, and so is the stored one as it was before it grew.
var errEarlier = errors.New("the source has all of the file, and more")

// position is how far a file has been read. Offset counts every byte of its text.
type position struct {
	digest
	Offset int64 `json:"offset"`
	// Opening starts the keys of all files that open alike, and Key is that of this one's record.
	Opening string `json:"opening"`
	Key     string `json:"key"`
}

func (p *position) pass(text []byte) { p.digest, p.Offset = p.with(text), p.Offset+int64(len(text)) }

// passStored reads the text that a record covers, and returns the last mark that it has found true.
// Its error is errEarlier, a *ChangedError or the reader's, which can be split.ErrIdle if the text is a part.
func (p *position) passStored(text *bufio.Reader, r *Record, isPart bool) (passed mark, err error) {
	for _, next := range r.Marks {
		isBlank := p.Length == passed.Length && passed.Tuples >= 0
		for p.Length < next.Length && err == nil {
			var part []byte
			part, err = text.Peek(int(min(next.Length-p.Length, int64(text.Size()))))
			isBlank = isBlank && len(bytes.Trim(part, " \t\r\n]}")) == 0
			p.pass(part)
			_, _ = text.Discard(len(part)) // It is in the buffer.
		}
		ended := errors.Is(err, io.EOF) || errors.Is(err, split.ErrIdle) && !isPart
		switch {
		case ended && isBlank:
			return passed, errEarlier
		case ended, p.Length == next.Length && p.digest != next.digest, next == r.end() && p.Length > next.Length:
			return passed, &ChangedError{r, max(passed.Line, 1), next.Line, ended}
		case err != nil:
			return passed, err
		}
		passed = next
	}
	return passed, nil
}

// Match returns a record that the file continues, as far as its head shows, among those that isSame accepts. That is the
// one which its path had, whose key is own, or else the longest, or else one of which the file is an earlier copy.
// If there is none, changed tells how it differs from its own, or else from the one that it agrees with for longest.
func (f *File) Match(own string, isSame func(*Record) bool) (match *Record, changed *ChangedError) {
	records := slices.Clone(f.known)
	if i := slices.IndexFunc(records, func(r *Record) bool { return r.Key == own && !r.Rotated }); i > 0 {
		records = slices.Insert(slices.Delete(records, i, i+1), 0, f.known[i])
	}
	for _, r := range records {
		err := f.compareHead(r)
		difference, differs := errors.AsType[*ChangedError](err)
		switch {
		case r.Rotated && !parseName(f.Name).isRotated() && differs && !difference.Shorter:
			// That file has moved on, and this one has taken its name.
		case differs && (!r.HasTuples || changed != nil && (changed.Record.Key == own || changed.FirstLine >= difference.FirstLine)), !isSame(r):
		case differs:
			changed = difference
		case errors.Is(err, errEarlier):
			match = cmp.Or(match, r)
		default:
			return r, nil
		}
	}
	if match != nil {
		return match, nil
	}
	return nil, changed
}

func (f *File) compareHead(r *Record) error {
	_, err := new(position).passStored(bufio.NewReader(f.headReader(f.isShort)), r, true)
	return err
}

// Has reports whether the file has all that a record covers, as far as its head shows.
func (f *File) Has(r *Record) bool {
	err := f.compareHead(r)
	return err == nil || errors.Is(err, split.ErrIdle)
}

// StartsWith reports whether the file's head starts with another's.
func (f *File) StartsWith(other *File) bool { return bytes.HasPrefix(f.head, other.head) }

// IsEditOf reports whether a file that does not continue a record still has one of its landmarks, in its head.
func (f *File) IsEditOf(r *Record) bool {
	if r == nil || r.Rotated || !r.HasTuples {
		return false
	}
	for text := withoutReturns(f.head); len(text) > 0; _, text, _ = bytes.Cut(text, []byte("\n")) {
		for _, landmark := range r.Landmarks {
			if landmark.Length > 0 && int64(len(text)) >= landmark.Length && (digest{}).with(text[:landmark.Length]) == landmark {
				return true
			}
		}
	}
	return false
}

// noteEnding takes the ending and the landmarks from a piece that ends at this offset.
func (r *Record) noteEnding(piece []byte, offset int64) {
	ending, isLandmark := lastLines(piece)
	r.Ending, r.EndingAt = digest{}.with(ending), offset-int64(len(ending))
	if isLandmark {
		r.Landmarks[1] = r.Ending
	}
	if past := max(offset-lastEarlyMark, 0); past < int64(len(piece)) {
		early := piece[:int64(len(piece))-past]
		if lines, isLandmark := lastLines(early[:max(bytes.LastIndexByte(early, '\n'), 0)]); isLandmark {
			r.Landmarks[0] = digest{}.with(lines)
		}
	}
}

// lastLines returns those of some text, or all of it if it has few. Lines that the text repeats are no landmark, since
// unrelated files would have them too.
func lastLines(text []byte) (lines []byte, isLandmark bool) {
	text = text[max(len(text)-longestEnding, 0):]
	start := len(text)
	for range endingLines {
		start = max(bytes.LastIndexByte(text[:start], '\n'), 0)
	}
	lines = bytes.TrimLeft(text[start:], "\r\n")
	return lines, start > 0 && len(lines) < longestLandmark && bytes.Index(text, lines) == len(text)-len(lines)
}

// continuesLine reports whether the text goes on in the middle of a line, which was therefore stored before it was whole.
func continuesLine(text *bufio.Reader, format codec.Format) bool {
	next, _ := text.Peek(1) // Any error comes again.
	return format != codec.JSON && len(next) > 0 && next[0] != '\n' && next[0] != '\r'
}

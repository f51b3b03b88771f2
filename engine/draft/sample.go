package draft

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

// mostTuples and mostColumns bound the work on a sample of very small values.
const mostTuples, mostColumns = 20_000, 1000

// sample is the start of a file, taken apart into columns.
type sample struct {
	name   string
	text   []byte
	format codec.Format
	// isCut says that the file goes on, and share is about how much of it the text is.
	isCut bool
	share float64
	// separator is a table's. envelope has the keys that lead to JSON tuples, and closers ends what is open after one of them.
	separator byte
	envelope  []string
	closers   string
	// ends has the position after each tuple.
	ends    []int
	columns []*sampled
	notes   []string
}

// sampled is a column of a table, or a place in JSON tuples.
type sampled struct {
	// keys is the column's title, or the keys that lead to the place.
	keys []string
	// values are cells or JSON texts. A table's has one for each row, and JSON's has none for a null.
	values []string
}

func (s *sample) isTable() bool { return s.separator != 0 }

// body returns the whole tuples within about this many bytes, and at least one, as the body of a push.
func (s *sample) body(size int) []byte {
	if !s.isCut && len(s.text) <= size {
		return s.text
	}
	count, _ := slices.BinarySearch(s.ends, size)
	return slices.Concat(s.text[:s.ends[max(count, 1)-1]], []byte(s.closers))
}

func readSample(file File) (*sample, error) {
	s := &sample{name: file.Name}
	if err := s.readText(file); err != nil {
		return nil, err
	}
	named, isNamed := split.FormatOf(file.Name)
	switch {
	case jsonStart.Match(s.text), isNamed && named == codec.JSON:
		s.readJSON()
	case !accessLine.Match(s.text) && s.readTable(named == codec.CSV || named == codec.TSV):
	default:
		s.readLines()
	}
	if len(s.ends) == mostTuples {
		s.isCut, s.share = true, s.share*float64(s.ends[mostTuples-1])/float64(len(s.text))
	}
	if len(s.columns) > mostColumns {
		s.notes = append(s.notes, fmt.Sprintf("Only the first %d columns have fields.", mostColumns))
		s.columns = s.columns[:mostColumns]
	}
	if len(s.ends) == 0 || len(s.columns) == 0 {
		return nil, s.whyEmpty()
	}
	return s, nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[{\]])`)
	// otherFormats are the files that tine does not read, by how they start.
	otherFormats = []struct{ start, advice string }{
		{"PK\x03\x04", "a workbook or a ZIP archive: save the sheet as CSV (in Excel, \"CSV UTF-8\"), or unpack the archive"},
		{"\xd0\xcf\x11\xe0", "a workbook: save the sheet as CSV (in Excel, \"CSV UTF-8\")"},
		{"PAR1", "Parquet: export it as CSV or NDJSON, or write the topology and load the file"},
		{"%PDF-", "a PDF: export its data as CSV"},
		{"<?xml", "XML: save it as CSV or JSON"},
		{"<html", "a web page: save its table as CSV"},
		{"<!DOCTYPE", "a web page: save its table as CSV"},
	}
)

// readText decompresses and decodes the file's start.
func (s *sample) readText(file File) error {
	start := bytes.NewReader(file.Start)
	s.isCut = file.Size > start.Size()
	text, err := split.Text(start, file.Charset)
	if err == nil {
		s.text, err = io.ReadAll(io.LimitReader(text, SampleBytes))
	}
	if err != nil && (!s.isCut || !errors.Is(err, io.ErrUnexpectedEOF)) {
		return &Error{Cause: "the file cannot be read: " + err.Error()}
	}
	s.isCut = s.isCut || len(s.text) == SampleBytes
	s.share = float64(len(file.Start)-start.Len()) / float64(max(file.Size, start.Size(), 1))
	s.text = bytes.TrimPrefix(s.text, []byte(codec.ByteOrderMark))
	for _, other := range otherFormats {
		if bytes.HasPrefix(file.Start, []byte(other.start)) || bytes.HasPrefix(s.text, []byte(other.start)) {
			return &Error{Cause: "the file is " + other.advice}
		}
	}
	for at := 0; at < len(s.text) && (!s.isCut || utf8.FullRune(s.text[at:])); {
		c, size := utf8.DecodeRune(s.text[at:])
		if c == 0 || c == utf8.RuneError && size == 1 {
			return &Error{NeedsCharset: true, Cause: fmt.Sprintf("line %d is not UTF-8 text: choose the file's encoding (a CSV from Excel is often "+
				"Windows-1252), or save it as CSV or JSON in UTF-8", codec.CountLineBreaks(s.text[:at])+1)}
		}
		at += size
	}
	return nil
}

// wholeLines leaves out a last line that may be cut short.
func (s *sample) wholeLines() []byte {
	if !s.isCut {
		return s.text
	}
	return s.text[:bytes.LastIndexAny(s.text, "\r\n")+1]
}

// whyEmpty explains a sample that has no tuple, in the decoder's words if it has any.
func (s *sample) whyEmpty() error {
	if s.format == codec.JSON && !s.isCut {
		if _, err := codec.NewDecoder("", nil).Decode(s.text, codec.Options{}); err != nil {
			return err
		}
	}
	return &Error{Cause: "the file starts with no tuple that has a field: a CSV needs a header and a row under it, and JSON needs objects"}
}

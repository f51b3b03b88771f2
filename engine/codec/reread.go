package codec

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

// An Invalid's Syntax is stored in its dead letter, so never change one of these words. That of a CSV or a TSV goes on with
// decimalCommas or decimalPoints if the file had shown that mark alone, and then with a newline and the header.
const (
	// Unrepeatable is the Syntax of a tuple that is not all in its text, as when some fields came from a request's headers.
	Unrepeatable = "unrepeatable"

	syntaxJSON    = "json"
	syntaxLines   = "lines"
	syntaxCSV     = "csv"
	syntaxTSV     = "tsv"
	decimalCommas = " with decimal commas"
	decimalPoints = " with decimal points"
)

var markWords = map[Marks]string{Point: decimalPoints, Comma: decimalCommas}

func (r *reader) syntax() string {
	switch {
	case slices.ContainsFunc(r.fields, func(f Field) bool { return f.Unread }):
		return Unrepeatable
	case r.csv != nil:
		return r.csv.rowSyntax()
	case r.options.Format == Lines:
		return syntaxLines
	}
	return syntaxJSON
}

func (c *csvReader) rowSyntax() string {
	if c.knownSyntax != "" && c.syntaxMarks == c.carry.Shown {
		return c.knownSyntax
	}
	name := syntaxCSV
	if c.options.Format == TSV {
		name = syntaxTSV
	}
	name += markWords[c.carry.Shown]
	c.knownSyntax, c.syntaxMarks = Unrepeatable, c.carry.Shown
	if header := Excerpt([]byte(c.header.text)); isWhole(header) {
		c.knownSyntax = name + "\n" + string(header)
	}
	return c.knownSyntax
}

// isWhole reports whether an Excerpt is sure to be the text that it was made of.
func isWhole(excerpt []byte) bool {
	return len(excerpt) < longestRaw && !bytes.ContainsRune(excerpt, utf8.RuneError)
}

// Rereader reads the raw text of invalid tuples again, into one table. It is not safe for concurrent use.
type Rereader struct {
	decoder  *Decoder
	messages *Messages
}

// NewRereader has the default limits, so that what it accepts depends on no server's flags.
func (d *Decoder) NewRereader() *Rereader { return &Rereader{d, d.NewMessages(Options{})} }

// Table has the tuples so far.
func (r *Rereader) Table() *column.Table { return r.messages.Table() }

// Check says why a tuple cannot be read again as it was sent, if so. The syntax is empty if it was not recorded.
func (r *Rereader) Check(raw []byte, syntax string) error {
	switch {
	case syntax == Unrepeatable || r.decoder.forRequests != nil:
		return errors.New("the letter's text is not the whole tuple, which also had values from headers, a record's key or a folder's name")
	case !isWhole(raw):
		return errors.New("the letter has only the start of the text, or has lost bytes that were not UTF-8")
	case syntax == "" && !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")):
		return errors.New("the letter does not have the header of its CSV")
	}
	return nil
}

// Add appends a tuple that Check has passed, or says why it is still invalid.
func (r *Rereader) Add(raw []byte, syntax string) *Invalid {
	name, header, hasHeader := strings.Cut(cmp.Or(syntax, syntaxJSON), "\n")
	if name == syntaxJSON {
		return r.messages.Add(raw)
	}
	options := Options{Format: Lines}
	if hasHeader {
		for mark, words := range markWords {
			if bare, ok := strings.CutSuffix(name, words); ok {
				name, options.Carry.Shown = bare, mark
			}
		}
		options.Format, raw = CSV, slices.Concat([]byte(header), []byte("\n"), raw)
		if name == syntaxTSV {
			options.Format = TSV
		}
	}
	decoded, err := r.decoder.Decode(raw, options)
	if refusal, ok := errors.AsType[*InvalidError](err); ok {
		return &Invalid{Field: refusal.Tuples[0].Field, Cause: refusal.Tuples[0].Cause}
	}
	defer decoded.Release()
	if decoded.Tables[0].Len != 1 {
		return &Invalid{Cause: "the text is not one tuple"}
	}
	r.Table().Append(decoded.Tables[0].Rows())
	return nil
}

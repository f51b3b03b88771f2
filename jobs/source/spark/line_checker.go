package spark

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	// mostInvalid is how many invalid tuples are kept as dead letters.
	mostInvalid = 100
	// longestLine bounds what is sent back.
	longestLine = 16 << 20
	useLocal    = "use the engine local"
)

func notForSpark(file string, why error) error {
	return fmt.Errorf("%q cannot be read on Spark: %w: %s", file, why, useLocal)
}

// line is a text that Spark did not take.
type line struct {
	file string
	text []byte
	// number is that of its first occurrence in the file, or 0 if that is unknown.
	number int
	times  int64
}

// lineChecker gives those lines to tine's own decoder, which says why they are invalid.
type lineChecker struct {
	*Query
	layout
	// decoder is for the files of folder.
	decoder *codec.Decoder
	folder  string
	// ties says, by file, whether any of its lines so far may start or continue a JSON value of several lines.
	ties map[string]codec.Ties
}

func newLineChecker(q *Query, l layout) *lineChecker {
	return &lineChecker{Query: q, layout: l, ties: map[string]codec.Ties{}}
}

// reject counts a line's invalid tuples. It fails if the line has a valid one, or cannot be checked alone.
func (c *lineChecker) reject(l line, summary *Summary) error {
	if c.format == load.CSV && l.number == 1 {
		if string(l.text) != c.header {
			return notForSpark(l.file, errors.New("its header differs from that of another file"))
		}
		l.number, l.times = 0, l.times-1
	}
	if l.times == 0 || len(bytes.Trim(l.text, " \t")) == 0 {
		return nil
	}
	rejected, err := c.decode(l)
	if err != nil {
		if l.number > 0 {
			err = fmt.Errorf("line %d: %w", l.number, err)
		}
		return notForSpark(l.file, err)
	}
	count := l.times * int64(len(rejected))
	summary.Rejected, summary.invalid = summary.Rejected+count, summary.invalid+count
	for _, invalid := range rejected[:min(len(rejected), mostInvalid-len(summary.DeadLetters))] {
		invalid.Line = l.number
		if summary.firstInvalid == "" {
			summary.firstInvalid = load.DescribeInvalid(l.file, invalid)
		}
		summary.DeadLetters = append(summary.DeadLetters, engine.DeadLetter{
			Step: c.source.Node.Path, Code: engine.CodeInvalid, Error: l.file + ": " + invalid.Message(), Tuple: codec.AppendString(nil, invalid.Raw),
			Syntax: codec.Unrepeatable, // A rebuild reads the file again, so the line could count twice.
		})
	}
	return nil
}

func (c *lineChecker) decode(l line) ([]codec.Invalid, error) {
	if err := c.checkAlone(l); err != nil {
		return nil, err
	}
	// The decoder treats the start of a file specially, so another line is put first. For JSON that is an invalid tuple,
	// whose rejection is left out of the result.
	options, first, own := c.options, "null", 1
	// With the decimal point taken as known, a number that the rest of the file might settle is valid here too.
	options.SkipInvalid, options.IsPiece, options.Carry.Shown = true, true, codec.Point
	if c.format == load.CSV {
		options.Format, first, own = codec.CSV, c.header, 0
	}
	if folder := folderKey(l.file); c.decoder == nil || folder != c.folder {
		c.decoder, c.folder = c.source.NewDecoder(c.partitions.fieldsOf(l.file, c.fields(c.layout))), folder
	}
	decoded, err := c.decoder.Decode(slices.Concat([]byte(first+"\n"), l.text), options)
	if err != nil {
		return nil, load.WithAdvice(err)
	}
	defer decoded.Release()
	switch {
	case decoded.Tables[0].Len > 0:
		return nil, fmt.Errorf("a tuple is valid, but not in the plain form that Spark takes, which has exact names and bare numbers, "+
			"and cannot be taken for a header or a row of totals: %.200q", l.text)
	case decoded.Carry.BearsOnOtherRows():
		return nil, fmt.Errorf("a line has a currency, a decimal comma or a header with other columns, by which other lines are read: %.200q", l.text)
	}
	return decoded.Rejected[own:], nil
}

var (
	arrayOfTuples = regexp.MustCompile(`^\s*\[\s*\{`)
	anyArray      = regexp.MustCompile(`^\s*\[.*\]\s*$`)
)

// checkAlone refuses a line whose meaning may depend on the rest of its file.
func (c *lineChecker) checkAlone(l line) error {
	switch err := checkEncoding(l.text); {
	case err != nil && l.number == 1:
		return err
	case len(l.text) > longestLine:
		return fmt.Errorf("a line has more than %d MiB", longestLine>>20)
	case c.format == load.CSV && codec.OpensQuote(l.text):
		return errors.New("a quoted cell runs past the end of its line")
	case c.format != load.NDJSON:
		return nil
	case arrayOfTuples.Match(l.text), l.number == 1 && anyArray.Match(l.text):
		return errors.New("it has a JSON array")
	}
	ties, others := codec.JSONTies(l.text), c.ties[l.file]
	if ties.RunsOn && others.Continues || ties.Continues && others.RunsOn {
		return errors.New("a JSON value may run over several lines")
	}
	c.ties[l.file] = codec.Ties{RunsOn: ties.RunsOn || others.RunsOn, Continues: ties.Continues || others.Continues}
	return nil
}

// checkEncoding refuses the first line of a file that is not UTF-8 text to Spark, but would be read by a local load.
func checkEncoding(first []byte) error {
	switch string(first[:min(len(first), 2)]) {
	case "\xff\xfe", "\xfe\xff":
		return errors.New("it is UTF-16")
	case "\x1f\x8b", "\x28\xb5":
		return errors.New("it is compressed, but its name does not end in .gz or .zst")
	default:
		return nil
	}
}

package codec

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

const (
	mostColumns = 1 << 16
	// headerSearchBytes bounds the text that is split in looking for a header, with every attempt counted.
	headerSearchBytes = 16 << 20
)

// header is a row, split at one separator and matched to the source's fields.
type header struct {
	start, end int
	separator  byte
	titles     []string
	// columns has each field's position in a row, or -1.
	columns []int
	// named counts the fields that have a column, and lacking the required ones that have none.
	named, lacking int
	// repeated names a field that two columns fit equally well.
	repeated string
	// format is set if the header is kept for the next body.
	format Format

	// The rest is set by prepare. fields has the position of each column's field, or noField.
	text   string
	fields []int
	// padded says that the header is written as in "a, b, c", and so the rows too.
	padded bool
	// labelColumns are where a row of totals has its label, if not in its first cell: those of the two leftmost text fields.
	labelColumns []int
	// initials has the bytes that a later header may start with, if that would otherwise pass for a tuple.
	initials *[256]bool
}

var noInitials [256]bool

// prepare readies a header with this text for reading rows.
func (h *header) prepare(text []byte, fields []Field) {
	h.text, h.fields, h.initials = string(text), slices.Repeat([]int{noField}, len(h.titles)), &noInitials
	h.padded = bytes.Count(text, []byte{h.separator}) == bytes.Count(text, []byte{h.separator, ' '})
	onlyText := true
	for i, position := range h.columns {
		if position >= 0 {
			h.fields[position], onlyText = i, onlyText && fields[i].Type.Is(column.Text)
		}
	}
	texts := 0
	for position, i := range h.fields {
		if i == noField || !fields[i].Type.Is(column.Text) {
			continue
		}
		if texts++; texts <= 2 && position > 0 {
			h.labelColumns = append(h.labelColumns, position)
		}
	}
	if !onlyText {
		return
	}
	h.initials = new([256]bool)
	for _, name := range slices.Concat(h.titles, Schema(fields).Names(), []string{ByteOrderMark}) {
		if name != "" {
			h.initials[name[0]], h.initials[strings.ToLower(name)[0]], h.initials[strings.ToUpper(name)[0]] = true, true, true
		}
	}
}

// hasColumnsOf reports whether rows are read alike by two headers.
func (h *header) hasColumnsOf(other *header) bool {
	return slices.Equal(h.fields, other.fields) && h.padded == other.padded
}

// opens reports whether this is the first row of another body too.
func (h *header) opens(body []byte, format Format) bool {
	return format == h.format && isNewline(byteAt(body, h.end)) && string(body[:h.end]) == h.text
}

func (h *header) isComplete() bool { return h.named > 0 && h.lacking == 0 }

// findHeader returns the first row that names every required field, and at least one field. Failing that, it returns
// the row that comes nearest, or nil if all are empty.
func (r *reader) findHeader() *header {
	separators := []byte(",;\t|")
	if r.options.Format == TSV {
		separators = []byte("\t,;|")
	}
	var best *header
	splitter := rowSplitter{most: mostColumns}
	for start, searched := 0, 0; start < len(r.body) && searched < headerSearchBytes; start = lineEnd(r.body, start) + 1 {
		if len(bytes.Trim(r.body[start:lineEnd(r.body, start)], ",;\t| \"")) == 0 {
			continue
		}
		for _, splitter.separator = range separators {
			end, err := splitter.split(r.body, start)
			searched += end - start + len(r.fields)
			if err != nil || splitter.count > mostColumns {
				splitter.cells = nil
			}
			if h := r.matchHeader(&splitter, start, end); best == nil || h.isBetterThan(best) {
				best = h
			}
		}
		if best.isComplete() || len(r.fields) == 0 {
			break
		}
	}
	if best != nil {
		best.prepare(r.body[best.start:best.end], r.fields)
	}
	return best
}

func (h *header) isBetterThan(other *header) bool {
	switch {
	case h.isComplete() != other.isComplete():
		return h.isComplete()
	case !h.isComplete() && h.named != other.named:
		return h.named > other.named
	default:
		return h.start == other.start && len(h.titles) > len(other.titles)
	}
}

func (r *reader) matchHeader(row *rowSplitter, start, end int) *header {
	h := &header{start: start, end: end, separator: row.separator, columns: slices.Repeat([]int{-1}, len(r.fields))}
	matches, tied := make([]match, len(r.fields)), make([]bool, len(r.fields))
	for position, title := range row.cells {
		h.titles = append(h.titles, string(title))
		if field, match := r.headers.find(title); match != noMatch && match >= matches[field] && !r.fields[field].Unread {
			h.columns[field], matches[field], tied[field] = position, match, match == matches[field]
		}
	}
	r.matchPaths(h, matches)
	for i := range r.fields {
		switch {
		case matches[i] != noMatch:
			h.named++
		case r.fields[i].required() && !r.fields[i].Unread:
			h.lacking++
		}
		if tied[i] {
			h.repeated = r.fields[i].Name
		}
	}
	if !slices.ContainsFunc(r.fields, func(field Field) bool { return !field.Unread }) {
		h.named = len(r.fields) // There is no name to look for, so the first row is the header.
	}
	return h
}

// checkHeader refuses the body unless rows can be read by this header, and notes the columns that no field takes.
func (r *reader) checkHeader(h *header) bool {
	switch {
	case !h.isComplete():
		r.refuse(r.noHeader(h))
	case h.repeated != "":
		r.refuse(Invalid{Source: r.source, Line: r.lineOf(h.start), Field: h.repeated, Cause: "the header has two columns of this name"})
	}
	for position, title := range h.titles {
		if h.fields[position] == noField && title != "" {
			r.ignore([]byte(title))
		}
	}
	return !r.refused
}

func (r *reader) noHeader(nearest *header) Invalid {
	var lacking []string
	for i := range r.fields {
		if nearest.columns[i] < 0 && !r.fields[i].Unread && (r.fields[i].required() || nearest.lacking == 0) {
			lacking = append(lacking, r.fields[i].Name)
		}
	}
	line := r.body[nearest.start:lineEnd(r.body, nearest.start)]
	invalid := Invalid{Source: r.source, Line: r.lineOf(nearest.start), Cause: fmt.Sprintf(
		"no row is a header that names every required field: the nearest, %s, lacks %s", quote(line), quoteSome(lacking))}
	if len(lacking) > 0 {
		invalid.Field = lacking[0]
	}
	if _, err := checkText(line); err != nil {
		invalid.Clues = []Clue{HeaderNotUTF8}
	}
	return invalid
}

package codec

import (
	"bytes"
	"slices"
)

// setHeader makes a header the one that the next rows are read by.
func (c *csvReader) setHeader(h *header) {
	c.header, c.row.padded, c.knownSyntax = h, h.padded, ""
}

// headerOf matches a line to the fields, at the separator of the file.
func (c *csvReader) headerOf(text []byte) *header {
	splitter := rowSplitter{separator: c.row.separator, most: mostColumns}
	if _, err := splitter.split(text, 0); err != nil {
		splitter.cells = nil
	}
	h := c.matchHeader(&splitter, c.rowStart, c.rowStart)
	h.prepare(text, c.fields)
	return h
}

// resumeHeader goes on with the header that an earlier piece ended with.
func (c *csvReader) resumeHeader() bool {
	c.setHeader(c.headerOf(c.carry.Header))
	if !c.header.isComplete() { // The source has changed since.
		c.refuse(Invalid{Source: c.source, Cause: "the latest header in the file, " + quote(c.carry.Header) + ", lacks a required field"})
	}
	return !c.refused
}

// takeAsHeader reports whether a row is the header of another file that follows, and if so reads on by it.
func (c *csvReader) takeAsHeader(row csvRow) bool {
	text, hasMark := bytes.CutPrefix(c.body[row.start:row.end], []byte(ByteOrderMark))
	if !hasMark && !slices.ContainsFunc(c.row.cells, c.namesField) {
		return false
	}
	h, old := c.headerOf(text), c.header
	if !h.isComplete() || h.repeated != "" {
		return false
	}
	// A tuple may have a field's name as a value, but hardly two of them and nothing else that is new.
	isKnown := func(title string) bool { return c.namesField([]byte(title)) || slices.Contains(old.titles, title) }
	hasNewTitles := slices.ContainsFunc(h.titles, func(title string) bool { return !isKnown(title) })
	switch {
	case len(old.titles) == 1:
		if !slices.Equal(h.titles, old.titles) {
			return false
		}
		c.note(row, "was left out, because it repeats the header")
	case len(h.titles) == 1, hasNewTitles && h.named < max(2, old.named):
		return false
	case h.named == 1 && !slices.Equal(slices.Sorted(slices.Values(h.titles)), slices.Sorted(slices.Values(old.titles))) && !h.hasColumnsOf(old):
		return false
	}
	if !h.hasColumnsOf(old) {
		c.carry.Blank = nil
	}
	c.carry.Header = nil
	if !h.hasColumnsOf(c.firstHeader) {
		c.carry.Header = []byte(h.text)
	}
	c.setHeader(h)
	c.checkHeader(h)
	c.addToRuns()
	c.carry.Runs.restart(len(c.carry.Runs) - 2)
	return true
}

func (c *csvReader) namesField(title []byte) bool {
	_, match := c.headers.find(title)
	return match != noMatch
}

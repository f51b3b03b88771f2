package expr

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"unicode/utf8"
)

var likeOperators = []*overload{
	define("like", tText, tText).gives(tBool, perRow(like)).total().unless(malformed(1, checkLike).sometimes()),
	define("ilike", tText, tText).gives(tBool, perRow(ilike)).total().unless(malformed(1, checkLike).sometimes()),
	define("like_escape", tText, tText).gives(tText, writing(likeEscape)),
}

var (
	errDanglingEscape = errors.New("a like pattern must not end with its escape character")
	errEscapeLength   = errors.New("the escape of a like pattern must be one character, or empty")
)

// anyChar stands for _ in a likePattern's segment. No text has this byte.
const anyChar = 0

// likePattern is a pattern of like, cut at each %.
type likePattern struct {
	segments [][]byte
	// isDangling is set if it ends with a backslash. As in PostgreSQL, that fails only the texts that reach it.
	isDangling bool
}

// endsInSkip matches a pattern that ends in wildcards with a _ after a %. Only after those does PostgreSQL reach
// a dangling backslash with no text left.
var endsInSkip = regexp.MustCompile(`^(?s:[^\\]|\\.)*%[%_]*_[%_]*$`)

func parseLike(text []byte) (*likePattern, error) {
	p, segment := &likePattern{}, []byte{}
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '%':
			p.segments, segment = append(p.segments, segment), nil
		case c == '_':
			segment = append(segment, anyChar)
		case c != '\\':
			segment = append(segment, c)
		case at+1 < len(text):
			at++
			segment = append(segment, text[at])
		default:
			if !endsInSkip.Match(text[:at]) {
				segment = append(segment, anyChar)
			}
			p.segments, segment, p.isDangling = append(p.segments, segment), nil, true
		}
	}
	p.segments = append(p.segments, segment)
	return p, nil
}

func parseLikeIgnoringCase(text []byte) (*likePattern, error) {
	return parseLike(appendLower(nil, text))
}

func checkLike(text []byte) (*likePattern, error) {
	p, err := parseLike(text)
	if p.isDangling {
		return nil, errDanglingEscape
	}
	return p, err
}

func like(c *call, row int) error { return c.matchLike(c.text(0, row), row, parseLike) }

func ilike(c *call, row int) error {
	c.scratch = appendLower(c.scratch[:0], c.text(0, row))
	return c.matchLike(c.scratch, row, parseLikeIgnoringCase)
}

func (c *call) matchLike(text []byte, row int, parse func([]byte) (*likePattern, error)) error {
	p, err := parsed(c, 1, row, parse)
	matches := p.matches(text)
	c.out.SetBool(row, matches)
	if matches && p.isDangling {
		return errDanglingEscape
	}
	return err
}

// matches anchors the first and the last segment, and takes each one between where it first fits: no other place
// could leave more of the text for the rest.
func (p *likePattern) matches(text []byte) bool {
	text, ok := cutSegment(text, p.segments[0])
	if len(p.segments) == 1 || !ok {
		return ok && len(text) == 0
	}
	for _, segment := range p.segments[1 : len(p.segments)-1] {
		text, ok = findSegment(text, segment)
		if !ok {
			return false
		}
	}
	return endsWithPiece(text, p.segments[len(p.segments)-1])
}

// cutSegment returns what follows the segment, if the text starts with it.
func cutSegment(text, segment []byte) (rest []byte, ok bool) {
	for _, c := range segment {
		switch {
		case len(text) == 0:
			return nil, false
		case c == text[0]:
			text = text[1:]
		case c == anyChar:
			_, size := utf8.DecodeRune(text)
			text = text[size:]
		default:
			return nil, false
		}
	}
	return text, true
}

// findSegment returns what follows the segment's first occurrence.
func findSegment(text, segment []byte) (rest []byte, ok bool) {
	if bytes.IndexByte(segment, anyChar) < 0 {
		_, rest, ok = bytes.Cut(text, segment)
		return rest, ok
	}
	for at, c := range text {
		if utf8.RuneStart(c) {
			rest, ok = cutSegment(text[at:], segment)
			if ok {
				break
			}
		}
	}
	return rest, ok
}

func endsWithPiece(text, segment []byte) bool {
	for _, c := range slices.Backward(segment) {
		switch {
		case len(text) == 0:
			return false
		case c == text[len(text)-1]:
			text = text[:len(text)-1]
		case c == anyChar:
			_, size := utf8.DecodeLastRune(text)
			text = text[:len(text)-size]
		default:
			return false
		}
	}
	return true
}

// likeEscape rewrites a pattern that has another escape character to one that has the backslash.
func likeEscape(dst []byte, c *call, row int) ([]byte, error) {
	pattern, escape := c.text(0, row), c.text(1, row)
	if countChars(escape) > 1 {
		return nil, errEscapeLength
	}
	for isEscaped := false; len(pattern) > 0; {
		_, size := utf8.DecodeRune(pattern)
		switch char := pattern[:size]; {
		case isEscaped:
			dst, isEscaped = append(dst, char...), false
		case bytes.Equal(char, escape):
			dst, isEscaped = append(dst, '\\'), true
		case char[0] == '\\':
			dst = append(dst, `\\`...)
		default:
			dst = append(dst, char...)
		}
		pattern = pattern[size:]
	}
	return dst, nil
}

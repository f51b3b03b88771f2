package expr

import (
	"bytes"
	"errors"
	"regexp/syntax"
)

var regexpFunctions = []*overload{
	define("~", tText, tText).gives(tBool, matching(plainPattern)).total().unless(malformed(1, plainPattern)),
	define("~*", tText, tText).gives(tBool, matching(caselessPattern)).total().unless(malformed(1, caselessPattern)),
	define("substring", tText, tText).gives(tText, slicing(regexpSubstring)).total().unless(malformed(1, plainPattern)),
	define("regexp_match", tText, tText).gives(tTexts, splitting(regexpMatch)).total().unless(malformed(1, plainPattern)),
	define("regexp_match", tText, tText, tText).gives(tTexts, splitting(regexpMatch)).total().
		unless(malformed(1, plainPattern).sometimes()).unless(malformed(2, checkLocalFlags)),
	define("regexp_split_to_array", tText, tText).gives(tTexts, splitting(regexpSplit)).total().unless(malformed(1, plainPattern)),
	define("regexp_split_to_array", tText, tText, tText).gives(tTexts, splitting(regexpSplit)).total().
		unless(malformed(1, plainPattern).sometimes()).unless(malformed(2, checkLocalFlags)),
	define("regexp_replace", tText, tText, tText).gives(tText, writing(regexpReplace)).growing().unless(malformed(1, plainPattern)),
	define("regexp_replace", tText, tText, tText, tText).gives(tText, writing(regexpReplace)).growing().unless(malformed(3, parseFlags)),
}

var errGlobalFlag = errors.New("only regexp_replace takes the flag g")

func plainPattern(text []byte) (*pattern, error)    { return compilePattern(text, nil) }
func caselessPattern(text []byte) (*pattern, error) { return compilePattern(text, []byte("i")) }

// flaggedPattern compiles flags, a zero byte, and an expression.
func flaggedPattern(text []byte) (*pattern, error) {
	flags, text, _ := bytes.Cut(text, []byte{0})
	return compilePattern(text, flags)
}

func checkLocalFlags(letters []byte) (syntax.Flags, error) {
	if bytes.IndexByte(letters, 'g') >= 0 {
		return 0, errGlobalFlag
	}
	return parseFlags(letters)
}

// pattern returns the regular expression in the second argument, with the flags in this one if it is given.
func (c *call) pattern(flags, row int) (*pattern, error) {
	if flags >= len(c.args) {
		return parsed(c, 1, row, plainPattern)
	}
	c.scratch = append(append(append(c.scratch[:0], c.text(flags, row)...), 0), c.text(1, row)...)
	return parsedAs(c, 1, c.scratch, c.isConstant(1) && c.isConstant(flags), flaggedPattern)
}

// localPattern is pattern for the functions that do not take the flag g.
func (c *call) localPattern(row int) (*pattern, error) {
	p, err := c.pattern(2, row)
	if err == nil && p.isGlobal {
		return nil, errGlobalFlag
	}
	return p, err
}

func matching(compile func([]byte) (*pattern, error)) kernel {
	return perRow(func(c *call, row int) error {
		p, err := parsed(c, 1, row, compile)
		if err == nil {
			c.out.SetBool(row, p.Match(c.text(0, row)))
		}
		return err
	})
}

// regexpMatch gives the groups of the first match, or the whole match if the expression has none.
func regexpMatch(text []byte, c *call, row int) error {
	p, err := c.localPattern(row)
	if err != nil {
		return err
	}
	groups := p.FindSubmatchIndex(text)
	if groups == nil {
		c.out.SetNull(row)
	} else if len(groups) > 2 {
		groups = groups[2:]
	}
	for ; len(groups) > 0; groups = groups[2:] {
		if groups[0] < 0 {
			c.out.Elems.AppendNull()
		} else {
			c.addPart(text[groups[0]:groups[1]], row)
		}
	}
	return nil
}

// regexpSubstring gives the first group of the first match, or the whole match if the expression has no group.
func regexpSubstring(text []byte, c *call, row int) ([]byte, error) {
	p, err := parsed(c, 1, row, plainPattern)
	if err != nil {
		return nil, err
	}
	bounds := p.FindSubmatchIndex(text)
	if len(bounds) > 2 {
		bounds = bounds[2:]
	}
	if bounds == nil || bounds[0] < 0 {
		c.out.SetNull(row)
		return nil, nil
	}
	return text[bounds[0]:bounds[1]], nil
}

func regexpSplit(text []byte, c *call, row int) error {
	p, err := c.localPattern(row)
	switch {
	case err != nil:
		return err
	case p.literal != nil:
		c.splitAt(p.literal, row)
		return nil
	case p.class != nil:
		elems := c.out.Elems
		elems.Spans = p.class.split(elems.Spans, elems.Data, c.args[0].Spans[row])
		return nil
	}
	from := 0
	for match, err := range p.all(text) {
		if err != nil {
			return err
		}
		// An empty match splits nothing at either end of the text, or right after another match.
		if match[0] < len(text) && match[1] > from {
			c.addPart(text[from:match[0]], row)
			from = match[1]
		}
	}
	c.addPart(text[from:], row)
	return nil
}

func regexpReplace(dst []byte, c *call, row int) ([]byte, error) {
	p, err := c.pattern(3, row)
	if err != nil {
		return nil, err
	}
	text, from, limit := c.text(0, row), 0, len(dst)+MaxValueBytes
	for match, err := range p.all(text) {
		if err != nil {
			return nil, err
		}
		dst, from = appendReplacement(append(dst, text[from:match[0]]...), c.text(2, row), text, match, limit), match[1]
		if !p.isGlobal || len(dst) > limit {
			break
		}
	}
	return append(dst, text[from:]...), nil
}

// appendReplacement expands \1 to \9, \& and \\. It stops early once dst is longer than limit.
func appendReplacement(dst, replacement, text []byte, match []int, limit int) []byte {
	for len(dst) <= limit {
		before, after, found := bytes.Cut(replacement, []byte(`\`))
		dst = append(dst, before...)
		if !found {
			break
		}
		if len(after) == 0 {
			return append(dst, '\\')
		}
		switch group := bytes.IndexByte([]byte("&123456789"), after[0]); {
		case after[0] == '\\':
			dst = append(dst, '\\')
		case group < 0:
			dst = append(dst, '\\', after[0])
		case 2*group < len(match) && match[2*group] >= 0:
			dst = append(dst, text[match[2*group]:match[2*group+1]]...)
		}
		replacement = after[1:]
	}
	return dst
}

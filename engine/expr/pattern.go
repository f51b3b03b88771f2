package expr

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// pattern is a regular expression with its flags.
type pattern struct {
	*regexp.Regexp
	// resumed matches one character and then the expression, as group 1. It finds a later match with the
	// character before it in sight, which ^ and \b need.
	resumed  func() (*regexp.Regexp, error)
	isGlobal bool
	// At most one of these is set, if the expression is simple enough to need no engine.
	literal []byte
	class   *charClass
}

// regexpFlags has PostgreSQL's flags. Each maps Go's syntax flags to new ones.
var regexpFlags = map[byte]func(syntax.Flags) syntax.Flags{
	'g': func(f syntax.Flags) syntax.Flags { return f },
	'i': func(f syntax.Flags) syntax.Flags { return f | syntax.FoldCase },
	'c': func(f syntax.Flags) syntax.Flags { return f &^ syntax.FoldCase },
	'q': func(f syntax.Flags) syntax.Flags { return f | syntax.Literal },
	's': func(f syntax.Flags) syntax.Flags { return f | syntax.DotNL | syntax.OneLine },
	'm': func(f syntax.Flags) syntax.Flags { return f &^ (syntax.DotNL | syntax.OneLine) },
	'n': func(f syntax.Flags) syntax.Flags { return f &^ (syntax.DotNL | syntax.OneLine) },
}

func parseFlags(letters []byte) (syntax.Flags, error) {
	flags := syntax.Perl
	for _, letter := range letters {
		change, ok := regexpFlags[letter]
		if !ok {
			return 0, fmt.Errorf("invalid flags %s of a regular expression; known: g, i, c, m, n, s, q", quote(letters))
		}
		flags = change(flags)
	}
	return flags, nil
}

func compilePattern(text, letters []byte) (*pattern, error) {
	flags, err := parseFlags(letters)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(string(text), flags)
	if err != nil {
		return nil, patternError(text, err)
	}
	source := tree.String()
	p := &pattern{isGlobal: slices.Contains(letters, 'g'), class: charClassOf(tree)}
	p.Regexp, err = regexp.Compile(source)
	if err != nil {
		return nil, patternError(text, err)
	}
	p.resumed = sync.OnceValues(func() (*regexp.Regexp, error) {
		re, err := regexp.Compile(`(?s:.)(` + source + `)`)
		return re, patternError(text, err)
	})
	if tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		p.literal = []byte(string(tree.Rune))
	}
	return p, nil
}

func patternError(text []byte, err error) error {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return fmt.Errorf("invalid regular expression %s: %s at %s", quote(text), fault.Code, quote(strings.ToValidUTF8(fault.Expr, "")))
	}
	return err
}

// all yields the offsets of each match and its groups. Unlike regexp's FindAll, and like PostgreSQL,
// it yields an empty match right after another match too.
func (p *pattern) all(text []byte) iter.Seq2[[]int, error] {
	return func(yield func([]int, error) bool) {
		match := p.FindSubmatchIndex(text)
		for match != nil && yield(match, nil) {
			// The search resumes from the character before the first place where the next match may start.
			from := match[1]
			if match[0] < match[1] {
				_, size := utf8.DecodeLastRune(text[:from])
				from -= size
			}
			resumed, err := p.resumed()
			if err != nil {
				yield(nil, err)
				return
			}
			match = resumed.FindSubmatchIndex(text[from:])
			if match != nil {
				match = shifted(match[2:], from)
			}
		}
	}
}

func shifted(offsets []int, by int) []int {
	for i, offset := range offsets {
		if offset >= 0 {
			offsets[i] += by
		}
	}
	return offsets
}

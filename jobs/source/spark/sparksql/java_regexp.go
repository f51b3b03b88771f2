package sparksql

import (
	"cmp"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// javaPattern is a regular expression for Java that finds the same matches as one of Go's.
type javaPattern struct {
	text                         string
	groups                       int
	canBeEmpty, hasOptionalGroup bool

	withGroups bool
	err        error
}

// toJava spells out every set of characters and every anchor, since Java's \s, \b, $ and case folding differ from Go's.
func toJava(tree *syntax.Regexp, withGroups bool) (javaPattern, error) {
	p := javaPattern{withGroups: withGroups, canBeEmpty: canBeEmpty(tree)}
	p.text = p.print(tree)
	if withGroups {
		p.groups = tree.MaxCap()
	}
	return p, cmp.Or(p.err, checkBacktracking(tree))
}

const wordChar = `[0-9A-Z_a-z]`

var javaAnchors = map[syntax.Op]string{
	syntax.OpNoMatch: `(?!)`, syntax.OpEmptyMatch: `(?:)`,
	syntax.OpBeginText: `\A`, syntax.OpEndText: `\z`,
	syntax.OpBeginLine: `(?:\A|(?<=\n))`, syntax.OpEndLine: `(?=\n|\z)`,
	syntax.OpWordBoundary: `(?:(?<=` + wordChar + `)(?!` + wordChar + `)|(?<!` + wordChar + `)(?=` + wordChar + `))`,
}

func (p *javaPattern) print(re *syntax.Regexp) string {
	if anchor, ok := javaAnchors[re.Op]; ok {
		return anchor
	}
	if set := oneOf(re); set != nil {
		return javaSet(set)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return strings.Join(mapEach(re.Rune, func(r rune) string { return javaSet(spellings(r, re.Flags)) }), "")
	case syntax.OpConcat:
		return strings.Join(mapEach(re.Sub, p.print), "")
	case syntax.OpAlternate:
		p.hasOptionalGroup = p.hasOptionalGroup || re.MaxCap() > 0
		return "(?:" + strings.Join(mapEach(re.Sub, p.print), "|") + ")"
	case syntax.OpCapture:
		if p.withGroups {
			return "(" + p.print(re.Sub[0]) + ")"
		}
		return p.print(re.Sub[0])
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return p.printRepeat(re)
	case syntax.OpCharClass:
		return javaAnchors[syntax.OpNoMatch]
	default:
		p.err = errors.New(`in Java, \B matches inside a character that has two UTF-16 units`)
		return ""
	}
}

func (p *javaPattern) printRepeat(re *syntax.Regexp) string {
	const mostGroupRepeats = 20
	sub, least, most := re.Sub[0], leastRepeats(re), mostRepeats(re)
	text, hasGroup := p.print(sub), p.withGroups && sub.MaxCap() > 0
	p.hasOptionalGroup = p.hasOptionalGroup || hasGroup && least == 0
	switch {
	case hasGroup && most != 1:
		p.err = errors.New("in Java, a group that repeats can keep other text")
	case oneOf(sub) != nil && !hasGroup:
	case most < 0 || most > mostGroupRepeats || most > 1 && canBeEmpty(sub):
		p.err = errors.New("the pattern repeats more than one character, for which Java can run out of stack or time")
	default:
		text = "(?:" + text + ")"
	}
	switch re.Op {
	case syntax.OpStar:
		text += "*"
	case syntax.OpPlus:
		text += "+"
	case syntax.OpQuest:
		text += "?"
	default:
		text += strings.Replace(fmt.Sprintf("{%d,%d}", least, most), "-1", "", 1)
	}
	if re.Flags&syntax.NonGreedy != 0 {
		text += "?"
	}
	return text
}

func leastRepeats(re *syntax.Regexp) int {
	return map[syntax.Op]int{syntax.OpPlus: 1, syntax.OpRepeat: re.Min}[re.Op]
}

// mostRepeats is -1 if there is no bound.
func mostRepeats(re *syntax.Regexp) int {
	return map[syntax.Op]int{syntax.OpStar: -1, syntax.OpPlus: -1, syntax.OpQuest: 1, syntax.OpRepeat: re.Max}[re.Op]
}

func canBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, canBeEmpty)
	case syntax.OpStar, syntax.OpQuest, syntax.OpRepeat:
		return leastRepeats(re) == 0 || canBeEmpty(re.Sub[0])
	default:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
	}
}

// charSet has the first and the last character of each of its ranges.
type charSet []rune

// oneOf returns the characters that an expression matches, or nil unless it matches exactly one.
func oneOf(re *syntax.Regexp) charSet {
	switch {
	case re.Op == syntax.OpCharClass && len(re.Rune) > 0:
		return re.Rune
	case re.Op == syntax.OpAnyChar:
		return charSet{0, unicode.MaxRune}
	case re.Op == syntax.OpAnyCharNotNL:
		return charSet{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	case re.Op == syntax.OpLiteral && len(re.Rune) == 1:
		return spellings(re.Rune[0], re.Flags)
	default:
		return nil
	}
}

func spellings(r rune, flags syntax.Flags) charSet {
	set := charSet{r, r}
	for other := unicode.SimpleFold(r); other != r && flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
		set = append(set, other, other)
	}
	return set
}

// javaSet leaves out the surrogates, so that half of a character never matches.
func javaSet(set charSet) string {
	const beforeSurrogates, afterSurrogates = 0xD7FF, 0xE000
	if len(set) == 2 && set[0] == set[1] && (set[0] <= beforeSurrogates || set[0] >= afterSurrogates) {
		return javaChar(set[0])
	}
	var ranges []string
	for bounds := range slices.Chunk(set, 2) {
		for _, part := range [][2]rune{{bounds[0], min(bounds[1], beforeSurrogates)}, {max(bounds[0], afterSurrogates), bounds[1]}} {
			if part[0] < part[1] {
				ranges = append(ranges, javaChar(part[0])+"-"+javaChar(part[1]))
			} else if part[0] == part[1] {
				ranges = append(ranges, javaChar(part[0]))
			}
		}
	}
	if ranges == nil {
		return javaAnchors[syntax.OpNoMatch]
	}
	return "[" + strings.Join(ranges, "") + "]"
}

func javaLiteral(text string) string { return strings.Join(mapEach([]rune(text), javaChar), "") }

// javaChar keeps to the spellings for which Java splits without a regular expression.
func javaChar(r rune) string {
	switch {
	case r > unicode.MaxASCII || r == 0:
		return fmt.Sprintf(`\x{%X}`, r)
	case unicode.IsPunct(r) || unicode.IsSymbol(r):
		return `\` + string(r)
	default:
		return string(r)
	}
}

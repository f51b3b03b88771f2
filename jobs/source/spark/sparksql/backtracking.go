package sparksql

import (
	"errors"
	"regexp/syntax"
	"slices"
)

// Go matches in linear time, but Java tries one way after another. These bound the ways from one place in a text:
// a number of them, times the text's length for each repeat that could stop at any character.
const (
	mostWays        = 1000
	mostOpenRepeats = 2
	// mostRanges bounds a set, which Java tests by a call within a call for each range.
	mostRanges = 1000
)

type backtracking struct{ ways, openRepeats, ranges int }

func checkBacktracking(tree *syntax.Regexp) error {
	b := backtracking{ways: 1}
	b.walk(tree, nil)
	if b.ways > mostWays || b.openRepeats > mostOpenRepeats || b.ranges > mostRanges {
		return errors.New("the pattern can match in so many ways that Java, which tries each, may never finish")
	}
	return nil
}

// walk counts the choices in re that the next character does not settle. Given the characters that can follow it,
// it returns those that can come first.
func (b *backtracking) walk(re *syntax.Regexp, next charSet) charSet {
	if set := oneOf(re); set != nil {
		b.ranges = max(b.ranges, len(set)/2)
		return set
	}
	switch re.Op {
	case syntax.OpLiteral:
		return spellings(re.Rune[0], re.Flags)
	case syntax.OpAlternate:
		return b.choose(mapEach(re.Sub, func(sub *syntax.Regexp) charSet { return b.walk(sub, next) })...)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return b.repeat(re, next)
	default:
		for _, sub := range slices.Backward(re.Sub) {
			next = b.walk(sub, next)
		}
		return next
	}
}

func (b *backtracking) repeat(re *syntax.Regexp, next charSet) charSet {
	least, most := leastRepeats(re), mostRepeats(re)
	if set := oneOf(re.Sub[0]); set != nil {
		if overlaps(b.walk(re.Sub[0], nil), next) && most < 0 {
			b.openRepeats++
		} else if overlaps(set, next) {
			b.multiply(most - least + 1)
		}
		if least > 0 {
			return set
		}
		return slices.Concat(set, next)
	}
	first := next
	for count := most; count > 0; count-- {
		first = b.walk(re.Sub[0], first)
		if count > least {
			first = b.choose(first, next)
		}
	}
	return first
}

// choose counts a choice among what starts with these characters, and returns them all.
func (b *backtracking) choose(firsts ...charSet) (all charSet) {
	ways := 1
	for _, first := range firsts {
		if overlaps(all, first) {
			ways++
		}
		// Past the limit nothing more is counted, and the sets could double at each choice.
		if b.ways <= mostWays {
			all = append(all, first...)
		}
	}
	b.multiply(ways)
	return all
}

func (b *backtracking) multiply(ways int) { b.ways = min(b.ways*ways, mostWays+1) }

func overlaps(a, b charSet) bool {
	for x := range slices.Chunk(a, 2) {
		for y := range slices.Chunk(b, 2) {
			if x[0] <= y[1] && y[0] <= x[1] {
				return true
			}
		}
	}
	return false
}

package expr

import (
	"bytes"
	"errors"
	"math"
	"unicode/utf8"
)

var sliceFunctions = []*overload{
	define("substr", tText, tInt).gives(tText, slicing(substr)).total(),
	define("substr", tText, tInt, tInt).gives(tText, slicing(substr)).total().unless(refused(2, checkLength)),
	define("substring", tText, tInt).gives(tText, slicing(substr)).total(),
	define("substring", tText, tInt, tInt).gives(tText, slicing(substr)).total().unless(refused(2, checkLength)),
	define("left", tText, tInt).gives(tText, slicing(left)).total(),
	define("right", tText, tInt).gives(tText, slicing(right)).total(),
	define("btrim", tText).gives(tText, slicing(trim(true, true))).total(),
	define("btrim", tText, tText).gives(tText, slicing(trim(true, true))).total(),
	define("ltrim", tText).gives(tText, slicing(trim(true, false))).total(),
	define("ltrim", tText, tText).gives(tText, slicing(trim(true, false))).total(),
	define("rtrim", tText).gives(tText, slicing(trim(false, true))).total(),
	define("rtrim", tText, tText).gives(tText, slicing(trim(false, true))).total(),
	define("split_part", tText, tText, tInt).gives(tText, slicing(splitPart)).total().unless(refused(2, checkPart)),
}

var (
	errNegativeLength = errors.New("substr needs a length that is not negative")
	errPartZero       = errors.New("split_part counts from 1, or from -1 at the end, so the position cannot be 0")
)

// noSimilarSubstring refuses substring(s similar pattern escape e). PostgreSQL takes any call on three texts for that.
const noSimilarSubstring = "substring with a similar-to pattern and an escape is not supported; " +
	"write substring(s from 'regular expression'), or give the start and the length as ints"

func checkLength(length int64) error {
	if length < 0 {
		return errNegativeLength
	}
	return nil
}

func substr(text []byte, c *call, row int) ([]byte, error) {
	first := c.int(1, row)
	start := max(first, 1)
	text = text[skipChars(text, start-1):]
	if len(c.args) == 2 {
		return text, nil
	}
	end, err := addInts(first, c.int(2, row))
	if err != nil {
		end = math.MaxInt64
	}
	return text[:skipChars(text, max(end, start)-start)], checkLength(c.int(2, row))
}

func left(text []byte, c *call, row int) ([]byte, error) {
	n := c.int(1, row)
	if n < 0 {
		n = max(n+countChars(text), 0)
	}
	return text[:skipChars(text, n)], nil
}

func right(text []byte, c *call, row int) ([]byte, error) {
	n := c.int(1, row)
	if n >= 0 {
		n = min(n-countChars(text), 0)
	}
	return text[skipChars(text, -max(n, -math.MaxInt64)):], nil
}

func trim(leading, trailing bool) func(text []byte, c *call, row int) ([]byte, error) {
	return func(text []byte, c *call, row int) ([]byte, error) {
		if len(c.args) == 2 {
			return trimChars(text, c.text(1, row), leading, trailing), nil
		}
		for leading && len(text) > 0 && text[0] == ' ' {
			text = text[1:]
		}
		for trailing && len(text) > 0 && text[len(text)-1] == ' ' {
			text = text[:len(text)-1]
		}
		return text, nil
	}
}

func trimChars(text, chars []byte, leading, trailing bool) []byte {
	for leading && len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if !bytes.ContainsRune(chars, r) {
			break
		}
		text = text[size:]
	}
	for trailing && len(text) > 0 {
		r, size := utf8.DecodeLastRune(text)
		if !bytes.ContainsRune(chars, r) {
			break
		}
		text = text[:len(text)-size]
	}
	return text
}

func checkPart(position int64) error {
	if position == 0 {
		return errPartZero
	}
	return nil
}

func splitPart(text []byte, c *call, row int) ([]byte, error) {
	separator, position := c.text(1, row), c.int(2, row)
	if len(separator) == 0 && (position == 1 || position == -1) {
		return text, nil
	}
	if len(separator) == 0 || position == 0 {
		return nil, checkPart(position)
	}
	if position < 0 {
		position += int64(bytes.Count(text, separator)) + 2
	}
	for ; position > 0; position-- {
		part, rest, found := bytes.Cut(text, separator)
		if position == 1 {
			return part, nil
		}
		text = rest
		if !found {
			break
		}
	}
	return nil, nil
}

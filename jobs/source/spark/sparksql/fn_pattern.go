package sparksql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/tine-stream/tine/engine/expr"
)

var patternRules = map[string]rule{
	"like":                  func(c *call) Value { return Value{SQL: c.like("$1", c.constantText(2, "pattern"))} },
	"ilike":                 ilike,
	"~":                     matching(""),
	"~*":                    matching("i"),
	"regexp_match":          regexpMatch,
	"regexp_replace":        regexpReplace,
	"regexp_split_to_array": regexpSplit,
}

func ilike(c *call) Value {
	lower := textRules["lower"](c)
	return Value{SQL: c.like(lower.SQL, strings.Map(unicode.ToLower, c.constantText(2, "pattern"))), Beyond: lower.Beyond}
}

var (
	escapedChar = regexp.MustCompile(`(?s)\\.|.`)
	// plainLike matches the patterns for which Spark needs no regular expression.
	plainLike = regexp.MustCompile(`^%?[^%_\\]*%?$`)
)

// like takes each piece between two % where it first fits. Spark's own would try every other place too.
func (c *call) like(text, pattern string) string {
	if plainLike.MatchString(pattern) {
		return "(" + text + " LIKE " + Text(pattern) + ")"
	}
	pieces := []string{""}
	for _, token := range escapedChar.FindAllString(pattern, -1) {
		switch last := &pieces[len(pieces)-1]; token {
		case `\`:
			c.refuse("the pattern ends with its escape character")
		case "%":
			pieces = append(pieces, "")
		case "_":
			*last += "."
		default:
			*last += javaLiteral(strings.TrimPrefix(token, `\`))
		}
	}
	for i := 1; i < len(pieces); i++ {
		if i == len(pieces)-1 {
			pieces[i] = ".*" + pieces[i]
		} else {
			pieces[i] = "(?>.*?" + pieces[i] + ")"
		}
	}
	return matches(text, "(?s)"+strings.Join(pieces, ""))
}

// flags returns the letters in an optional argument.
func (c *call) flags(n int) string {
	if n > len(c.Args) {
		return ""
	}
	letters := c.constantText(n, "flags")
	if strings.Contains(letters, "g") && c.Name != "regexp_replace" {
		c.refuse("only regexp_replace takes the flag g")
	}
	return letters
}

func (c *call) pattern(flags string, withGroups bool) javaPattern {
	tree, err := expr.ParseRegexp(c.constantText(2, "pattern"), flags)
	if c.check(err); err != nil {
		return javaPattern{}
	}
	p, err := toJava(tree, withGroups)
	c.check(err)
	return p
}

// consumingPattern refuses one that can match no text, after which Java resumes differently.
func (c *call) consumingPattern(flags string, withGroups bool) javaPattern {
	p := c.pattern(flags, withGroups)
	if p.canBeEmpty {
		c.refuse("the pattern can match empty text")
	}
	return p
}

func matching(flags string) rule {
	return func(c *call) Value { return Value{SQL: "rlike($1, " + Text(c.pattern(flags, false).text) + ")"} }
}

func regexpSplit(c *call) Value {
	return Value{SQL: "split($1, " + Text(c.consumingPattern(c.flags(3), false).text) + ")"}
}

func regexpMatch(c *call) Value {
	p := c.pattern(c.flags(3), true)
	if p.hasOptionalGroup {
		c.refuse("Spark cannot tell an empty group from one that took no part in the match")
	}
	var groups []string
	for group := min(1, p.groups); group <= p.groups; group++ {
		groups = append(groups, fmt.Sprintf("regexp_extract($1, %s, %d)", Text(p.text), group))
	}
	return Value{SQL: "IF(rlike($1, " + Text(p.text) + "), array(" + strings.Join(groups, ", ") + "), NULL)"}
}

var groupReference = regexp.MustCompile(`\\[1-9]`)

func regexpReplace(c *call) Value {
	flags, replacement := c.flags(4), c.constantText(3, "replacement")
	p := c.consumingPattern(flags, groupReference.MatchString(replacement))
	// Group 1 is the match. Spark replaces every match, so the first must take in the rest of the text.
	java, rest := "("+p.text+")", ""
	if !strings.Contains(flags, "g") {
		java, rest = java+"((?s:.*))", "$"+strconv.Itoa(p.groups+2)
	}
	sql := "regexp_replace($1, " + Text(java) + ", " + Text(javaReplacement(replacement, p.groups)+rest) + ")"
	// No byte of the text gives more than itself and the replacement, so most rows need not be measured.
	mayBeLong := isTooLong(fmt.Sprintf("octet_length($1) * %dL", len(replacement)+1))
	return Value{SQL: sql, Fails: mayBeLong + " AND " + isTooLong("octet_length($0)")}
}

// javaReplacement rewrites \1 to \9, \& and \\ for a pattern whose groups lie inside one more.
func javaReplacement(replacement string, groups int) string {
	escape := func(text string) string { return javaSpecial.ReplaceAllString(text, `\$0`) }
	return escapedChar.ReplaceAllStringFunc(replacement, func(token string) string {
		if len(token) != 2 || token[0] != '\\' {
			return escape(token)
		}
		switch group := strings.IndexByte("&123456789", token[1]); {
		case token == `\\`:
			return token
		case group < 0:
			return escape(token)
		case group <= groups:
			return "$" + strconv.Itoa(group+1)
		default:
			return ""
		}
	})
}

// javaSpecial matches what has a meaning in a replacement. A digit would extend the number of a group before it.
var javaSpecial = regexp.MustCompile(`[\\$0-9]`)

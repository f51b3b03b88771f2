package expr

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuotedName
	tokenNumber
	tokenString
	tokenSymbol
)

type token struct {
	kind tokenKind
	// text is a word or a number as written, or what stands between quotes.
	text string
	// key is a symbol, or a word in lower case. It is empty for the other kinds.
	key    string
	offset int
}

func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end of the " + cmp.Or(t.text, "expression")
	case tokenString:
		return "the string " + quote(t.text)
	default:
		return quote(t.text)
	}
}

var (
	blankPattern  = regexp.MustCompile(`^(?:\s+|--.*|/\*(?s:.*?)\*/)*`)
	wordPattern   = regexp.MustCompile(`^[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*`)
	numberPattern = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)
	symbolPattern = regexp.MustCompile(`^(?:->>?|#>>?|!?~\*?|<>|=>|@>|<@|\?[|&]?|[<>!]=|\|\||::|[-+*/%^=<>()\[\],])`)
	escapePattern = regexp.MustCompile(`^\\(?:[0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[^uU])`)
)

// commonMistakes are what people write out of habit from other languages.
var commonMistakes = []struct{ prefix, advice string }{
	{"==", "equality is written ="},
	{"&&", "write and"},
	{"/*", "the comment is not closed"},
	{"`", "a name is quoted with double quotes"},
	{".", "a key of a JSON value is read with -> or ->>, and a name with a dot needs double quotes"},
}

// tokenize splits the text into tokens, of which the last is tokenEnd.
func tokenize(text string, isStatement bool) ([]token, error) {
	if !isText(text) {
		return nil, errorAt(0, "an expression must be UTF-8 text without U+0000")
	}
	var tokens []token
	for at := 0; ; {
		at += len(blankPattern.FindString(text[at:]))
		if at == len(text) {
			return append(tokens, token{offset: at}), nil
		}
		if symbol := text[at : at+1]; isStatement && (symbol == ";" || symbol == "." && !numberPattern.MatchString(text[at:])) {
			tokens = append(tokens, token{kind: tokenSymbol, text: symbol, key: symbol, offset: at})
			at++
			continue
		}
		next, length, err := scanToken(text[at:], at)
		if err != nil {
			return nil, err
		}
		next.offset = at
		tokens = append(tokens, next)
		at += length
	}
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func scanToken(rest string, offset int) (t token, length int, err error) {
	switch {
	case rest[0] == '\'':
		return scanQuoted(rest, 1, tokenString, offset)
	case rest[0] == '"':
		return scanQuoted(rest, 1, tokenQuotedName, offset)
	case strings.HasPrefix(rest, "e'"), strings.HasPrefix(rest, "E'"):
		return scanQuoted(rest, 2, tokenString, offset)
	}
	if word := wordPattern.FindString(rest); word != "" {
		return token{kind: tokenWord, text: word, key: strings.ToLower(word)}, len(word), nil
	}
	if number := numberPattern.FindString(rest); number != "" {
		if junk := wordPattern.FindString(rest[len(number):]); junk != "" {
			return t, 0, errorAt(offset, "%s is not a number; a name that starts with a digit needs double quotes", quote(number+junk))
		}
		return token{kind: tokenNumber, text: strings.ToLower(number)}, len(number), nil
	}
	for _, slip := range commonMistakes {
		if strings.HasPrefix(rest, slip.prefix) {
			return t, 0, errorAt(offset, "unexpected %q: %s", slip.prefix, slip.advice)
		}
	}
	if symbol := symbolPattern.FindString(rest); symbol != "" {
		return token{kind: tokenSymbol, text: symbol, key: symbol}, len(symbol), nil
	}
	return t, 0, errorAt(offset, "unexpected %q", rest[:1])
}

// scanQuoted reads a quoted token whose opening is ', " or E'. After E', a backslash starts an escape.
func scanQuoted(rest string, opening int, kind tokenKind, offset int) (t token, length int, err error) {
	mark, hasEscapes := rest[opening-1], opening == 2
	var text []byte
	for at := opening; at < len(rest); {
		switch c := rest[at]; {
		case c == '\\' && hasEscapes:
			escape := escapePattern.FindString(rest[at:])
			if escape == "" {
				return t, 0, errorAt(offset+at, "incomplete escape in a string")
			}
			text, at = appendEscaped(text, escape[1:]), at+len(escape)
		case c != mark:
			text, at = append(text, c), at+1
		case at+1 < len(rest) && rest[at+1] == mark:
			text, at = append(text, c), at+2
		case !isText(string(text)):
			return t, 0, errorAt(offset, "the escapes in this string make U+0000, or bytes that are not UTF-8")
		case kind == tokenQuotedName && len(text) == 0:
			return t, 0, errorAt(offset, "a name cannot be empty; text is written in single quotes")
		default:
			return token{kind: kind, text: string(text)}, at + 1, nil
		}
	}
	return t, 0, errorAt(offset, "the %c that opens here is not closed", mark)
}

// The letters that stand for a control character after a backslash, in SQL and in JSON, and those characters.
const escapeLetters, escapedControls = "bfnrt", "\b\f\n\r\t"

// appendEscaped appends what follows a backslash. An escape that is no character becomes U+0000, which is refused.
func appendEscaped(dst []byte, escape string) []byte {
	if at := strings.Index(escapeLetters, escape); at >= 0 {
		return append(dst, escapedControls[at])
	}
	if code, err := strconv.ParseUint(escape, 8, 16); err == nil {
		return append(dst, byte(code))
	}
	code, err := strconv.ParseUint(escape[1:], 16, 32)
	switch {
	case err != nil:
		return append(dst, escape...)
	case escape[0] == 'x':
		return append(dst, byte(code))
	case !utf8.ValidRune(rune(code)):
		return append(dst, 0)
	default:
		return utf8.AppendRune(dst, rune(code))
	}
}

// quote puts a user's text into a message, at a bounded length.
func quote[T string | []byte](text T) string {
	const longest = 80
	if len(text) <= longest {
		return strconv.Quote(string(text))
	}
	return strconv.Quote(strings.ToValidUTF8(string(text[:longest]), "") + "…")
}

package topology

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/expr"
)

// Expression is a parsed expression and where it stands.
type Expression struct {
	// Syntax is nil if the expression is left out, or is Faulty.
	Syntax *expr.Syntax
	Faulty bool
	At     Position
	// unquoted says what to write instead if YAML may have taken away quotes that belong to the expression.
	unquoted string
}

// Explain words an error in the expression.
func (e Expression) Explain(err error) string {
	if e.unquoted == "" {
		return err.Error()
	}
	return fmt.Sprintf("%v (%s)", err, e.unquoted)
}

func Expr(dst *Expression) Form {
	return Form{
		read:      func(r *Reader, v *Value) { *dst = r.expression(v) },
		schema:    func() Schema { return Schema{"type": anyScalar} },
		takesNull: true,
	}
}

// NamedExprs names one or more expressions.
func NamedExprs(dst *[]Named[Expression]) Form {
	return MapOf(dst, FieldName, Expr).AtLeast(1, "one NAME: EXPRESSION")
}

func (r *Reader) expression(v *Value) Expression {
	e := Expression{At: v.at(r.path), unquoted: lostQuotesHint(v)}
	switch {
	case v.reported || !r.refuseNUL(v):
	case !v.isScalar():
		r.Report(v, "%s must be an expression, but YAML reads it as %s; put it in double quotes", r.key, v)
	case v.isBlank():
		r.Report(v, "%s needs an expression", r.key)
	case v.style == 0 && strings.HasPrefix(v.comment, "#>"):
		r.Report(v, "YAML reads #> as the start of a comment; put the expression in double quotes: %q", v.text+" "+v.comment)
	default:
		if v.kind == numberKind && v.literal != v.text {
			v.kind = textKind
		}
		text := v.literal
		if v.kind == textKind {
			text = v.text
		}
		var err error
		if e.Syntax, err = expr.Parse(text, r.limits.ExpressionDepth); err != nil {
			r.Report(v, "%s: %s", r.key, e.Explain(err))
		} else if strings.Contains(text, " ") {
			e.unquoted = "" // several words that parse were meant as an expression
		}
	}
	e.Faulty = e.Syntax == nil
	return e
}

var onlyWords = regexp.MustCompile(`^[\pL\pN_ .-]*$`)

func lostQuotesHint(v *Value) string {
	switch {
	case v.style == yaml.SingleQuotedStyle && !strings.ContainsAny(v.text, `'"(`):
		return fmt.Sprintf("YAML removed the quotes; for text, quote it twice: %q", "'"+v.text+"'")
	case v.style == yaml.DoubleQuotedStyle && onlyWords.MatchString(v.text):
		hint := fmt.Sprintf("text needs quotes of its own inside the document's: %q", "'"+v.text+"'")
		if strings.ContainsAny(v.text, " .-") {
			hint += fmt.Sprintf("; so does a field with such a name: %q", `"`+v.text+`"`)
		}
		return hint
	default:
		return ""
	}
}

// rejoinExpressions finds where YAML has split an expression at its commas: {v: coalesce(a, b)} is the value
// `coalesce(a` and the key `b)`. It reports each once, and removes the false keys.
func (r *Reader) rejoinExpressions(v *Value) {
	var kept []entry
	for rest := v.entries; len(rest) > 0; {
		e := rest[0]
		pieces := splitParts(e.value, rest[1:])
		if len(pieces) > 1 {
			e.value.reported = true
			r.Report(e.value, "YAML has split this expression at a comma; put it in double quotes: %s: %s",
				e.key.text, strconv.Quote(strings.Join(pieces, ", ")))
		}
		kept, rest = append(kept, e), rest[max(1, len(pieces)):]
	}
	v.entries = kept
}

// splitParts returns first and the keys without a value after it, as far as the one that closes what first left
// open. It returns nothing if there is no such key.
func splitParts(first *Value, following []entry) []string {
	var open nesting
	if !open.scan(first.text) {
		return nil
	}
	pieces := []string{first.text}
	for _, e := range following {
		if e.value.kind != nullKind {
			break
		}
		piece := e.key.text
		if e.key.style == yaml.SingleQuotedStyle {
			piece = "'" + strings.ReplaceAll(piece, "'", "''") + "'"
		}
		if pieces = append(pieces, piece); !open.scan(piece) {
			return pieces
		}
	}
	return nil
}

// nesting follows an expression's parentheses and quotes.
type nesting struct {
	depth  int
	quoted bool
}

// scan reads on, and reports whether something is still open.
func (n *nesting) scan(text string) bool {
	for _, c := range text {
		switch {
		case c == '\'':
			n.quoted = !n.quoted
		case n.quoted:
		case c == '(':
			n.depth++
		case c == ')':
			n.depth--
		}
	}
	return n.quoted || n.depth > 0
}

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
	// Syntax is nil if the expression is left out, or is Invalid.
	Syntax  *expr.Syntax
	Invalid bool
	At      Position
	// quotesHint says what to write instead if YAML may have taken away quotes that belong to the expression.
	quotesHint string
}

// Explain returns the message for an error in the expression, with a hint if YAML's quoting may be the cause.
func (e Expression) Explain(err error) string {
	if e.quotesHint == "" {
		return err.Error()
	}
	return fmt.Sprintf("%v (%s)", err, e.quotesHint)
}

// Expr is an expression. It is parsed here, and its names and types are checked by the planner.
func Expr(dst *Expression) Form {
	return Form{
		read:      func(r *Reader, v *Value) { *dst = r.expression(v) },
		schema:    func() Schema { return Schema{"type": anyScalar} },
		takesNull: true,
	}
}

// NamedExprs is a map from one or more new field names to expressions.
func NamedExprs(dst *[]Named[Expression]) Form {
	return MapOf(dst, FieldName, Expr).AtLeast(1, "one NAME: EXPRESSION")
}

func (r *Reader) expression(v *Value) Expression {
	e := Expression{At: v.at(r.path), quotesHint: lostQuotesHint(v)}
	switch {
	case v.reported || !r.checkNoNUL(v):
	case !v.isScalar():
		r.Report(v, "%s must be an expression, but YAML reads it as %s; put it in double quotes", r.key, v)
	case v.isBlank():
		r.Report(v, "%s needs an expression", r.key)
	case v.style == 0 && strings.HasPrefix(v.comment, "#>"):
		r.Report(v, "YAML reads #> as the start of a comment; put the expression in double quotes: %q", v.text+" "+v.comment)
	default:
		if v.kind == numberKind && v.literal != v.text {
			v.kind = textKind // A number such as 007 or 0x10 is parsed as it was written, not as YAML reads it.
		}
		text := v.literal
		if v.kind == textKind {
			text = v.text
		}
		var err error
		e.Syntax, err = expr.Parse(text, r.limits.ExpressionDepth)
		if err != nil {
			r.Report(v, "%s: %s", r.key, e.Explain(err))
		} else if strings.Contains(text, " ") {
			e.quotesHint = "" // several words that parse were meant as an expression
		}
	}
	e.Invalid = e.Syntax == nil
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

// reportSplitExpressions finds where YAML has split an expression at its commas: {v: coalesce(a, b)} is the value
// `coalesce(a` and the key `b)`. It reports each once, and removes the false keys.
func (r *Reader) reportSplitExpressions(v *Value) {
	var kept []entry
	for rest := v.entries; len(rest) > 0; {
		e := rest[0]
		parts := splitParts(e.value, rest[1:])
		if len(parts) > 1 {
			e.value.reported = true
			r.Report(e.value, "YAML has split this expression at a comma; put it in double quotes: %s: %s",
				e.key.text, strconv.Quote(strings.Join(parts, ", ")))
		}
		kept, rest = append(kept, e), rest[max(1, len(parts)):]
	}
	v.entries = kept
}

// splitParts returns first and the keys without a value after it, as far as the one that closes what first left
// open. It returns nothing if there is no such key.
func splitParts(first *Value, following []entry) []string {
	var open openBrackets
	if !open.scan(first.text) {
		return nil
	}
	parts := []string{first.text}
	for _, e := range following {
		if e.value.kind != nullKind {
			break
		}
		part := e.key.text
		if e.key.style == yaml.SingleQuotedStyle {
			part = "'" + strings.ReplaceAll(part, "'", "''") + "'"
		}
		parts = append(parts, part)
		if !open.scan(part) {
			return parts
		}
	}
	return nil
}

// openBrackets follows an expression's parentheses and quotes.
type openBrackets struct {
	depth  int
	quoted bool
}

// scan reads on, and reports whether something is still open.
func (n *openBrackets) scan(text string) bool {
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

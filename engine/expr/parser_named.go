package expr

// ParseNamed is Parse for an expression that may end in "as NAME". The name is as it is written, or empty if there is none.
func ParseNamed(text string, limit int) (s *Syntax, name string, err error) {
	tokens, err := tokenize(text, false)
	if err != nil {
		return nil, "", err
	}
	p := &parser{tokens: tokens, limit: limit}
	s, rest := p.expression(bindsLoosest), `an operator or "as"`
	if p.accept("as") {
		name, rest = p.identifier("a name").Text, "nothing after the name"
	}
	if p.peek().kind != tokenEnd {
		p.expected(rest)
	}
	if p.err != nil {
		return nil, "", p.err
	}
	return s, name, nil
}

// CutList cuts text at its first comma outside all quotes and brackets. It does not look at what follows that, which
// need not be an expression.
func CutList(text string) (first, rest string, found bool) {
	var quote byte
	depth, hasEscapes := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && hasEscapes && c == '\\', quote != 0 && c == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"':
			quote, hasEscapes = c, c == '\'' && i > 0 && (text[i-1] == 'e' || text[i-1] == 'E')
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth <= 0:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

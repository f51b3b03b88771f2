package expr

// mostCached bounds what is kept of an argument that differs from row to row.
const mostCached = 64

type parseResult struct {
	value any
	err   error
}

// parseCache keeps what was made of an argument: a pattern, a zone or a unit.
type parseCache struct {
	constant *parseResult
	byText   map[string]*parseResult
}

// parsed returns parse's result for a text argument. It parses a constant once, and remembers recent other values.
func parsed[T any](c *call, arg, row int, parse func([]byte) (T, error)) (T, error) {
	return parsedAs(c, arg, c.text(arg, row), c.isConstant(arg), parse)
}

// parsedAs is parsed for a text that may be made of more than that argument.
func parsedAs[T any](c *call, arg int, text []byte, isConstant bool, parse func([]byte) (T, error)) (T, error) {
	if c.parsed == nil {
		c.parsed = make([]parseCache, len(c.args))
	}
	cache := &c.parsed[arg]
	result := cache.constant
	if result == nil {
		result = cache.byText[string(text)]
	}
	if result == nil {
		value, err := parse(text)
		result = &parseResult{value, err}
		cache.keep(text, isConstant, result)
	}
	value, _ := result.value.(T)
	return value, result.err
}

func (cache *parseCache) keep(text []byte, isConstant bool, result *parseResult) {
	const longestCached = 4096
	switch {
	case isConstant:
		cache.constant = result
	case len(text) > longestCached:
	case cache.byText == nil || len(cache.byText) >= mostCached:
		cache.byText = map[string]*parseResult{string(text): result}
	default:
		cache.byText[string(text)] = result
	}
}

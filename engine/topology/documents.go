package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/codec"
)

// The YAML library refuses this directive. It makes no difference here, where scalars are resolved by YAML 1.2's rules.
var versionDirective = regexp.MustCompile(`(?m)^%YAML[ \t]+1\.2\b`)

// readOneDocument turns a document's bytes into a tree.
func readOneDocument(document []byte) (*yaml.Node, error) {
	documents, err := ReadDocuments(document)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, unparsable(Position{}, "the document is empty")
	case len(documents) > 1:
		at := Position{Line: documents[1].Line, Column: documents[1].Column}
		return nil, unparsable(at, "a second document starts here; a topology is one document")
	default:
		return documents[0], nil
	}
}

// ReadDocuments returns the documents of a file in YAML or JSON that are not empty, with their aliases unexpanded.
// Its error is an *Error.
func ReadDocuments(file []byte) ([]*yaml.Node, error) {
	text, err := codec.ToUTF8(file, "")
	if err != nil {
		return nil, unparsable(Position{}, err.Error())
	}
	if err := checkCharacters(text); err != nil {
		return nil, err
	}
	if json.Valid(text) {
		document, err := jsonToNodes(text)
		return []*yaml.Node{document}, err
	}
	var all []yaml.Node
	text = versionDirective.ReplaceAllLiteral(text, []byte("%YAML 1.1"))
	if err := yaml.Load(text, &all, yaml.WithAllDocuments()); err != nil {
		return nil, syntaxError(text, err)
	}
	var documents []*yaml.Node
	for i, document := range all {
		if root := document.Content[0]; root.Kind != yaml.ScalarNode || root.Value != "" {
			documents = append(documents, &all[i])
		}
	}
	return documents, nil
}

func unparsable(at Position, message string) *Error {
	err := fatalError(at, "%s", message)
	err.Unparsable = true
	return err
}

// checkCharacters finds what the YAML library would refuse without saying where.
func checkCharacters(text []byte) error {
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		switch {
		case r == 0:
			return unparsable(newLocator(text).locate(offset), "the document has the character U+0000; if it is UTF-16, it needs a byte-order mark")
		case r == utf8.RuneError && size == 1:
			return unparsable(newLocator(text).locate(offset), "the document is not valid UTF-8")
		}
		offset += size
	}
	return nil
}

// notYAMLLine matches a Markdown fence or a comment of JavaScript's.
var notYAMLLine = regexp.MustCompile("(?m)^[ \t]*(```|//)")

// syntaxError adds the likely cause to an error of the YAML library's.
func syntaxError(text []byte, err error) *Error {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return unparsable(Position{}, "not valid YAML or JSON: "+err.Error())
	}
	message := "not valid YAML or JSON: " + cause.Message
	line, opening := lineAt(text, cause.Mark.Line), lineAt(text, cause.ContextMark.Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case notYAMLLine.Match(text):
		message += "; remove any ``` fence around the document, and start a comment with #"
	case bytes.Contains(text, []byte(":\u00a0")), strings.HasPrefix(line[len(indent):], "\u00a0"):
		message += "; the document has a no-break space (U+00A0) where it needs a plain one"
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		// Meant as JSON, where tabs are fine and expressions are always quoted.
	case strings.Contains(indent, "\t"):
		message = "this line is indented with a tab; YAML is indented with spaces"
	case strings.ContainsAny(line+opening, `'"([*#|>`):
		message += `; if YAML stumbled on an expression, put all of it in double quotes, as in {v: "split_part(a, ' ', 1)"}`
	}
	return unparsable(Position{Line: cause.Mark.Line, Column: cause.Mark.Column}, message)
}

func lineAt(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		number--
		if number == 0 {
			return string(line)
		}
	}
	return ""
}

// locator turns offsets, given in rising order, into lines and columns.
type locator struct {
	text   []byte
	offset int
	at     Position
}

func newLocator(text []byte) *locator { return &locator{text: text, at: Position{Line: 1, Column: 1}} }

func (l *locator) locate(offset int) Position {
	for ; l.offset < offset; l.offset++ {
		if c := l.text[l.offset]; c == '\n' {
			l.at.Line, l.at.Column = l.at.Line+1, 1
		} else if utf8.RuneStart(c) {
			l.at.Column++
		}
	}
	return l.at
}

// jsonToNodes makes the tree of valid JSON. The YAML library would refuse a surrogate pair, and would take U+0085 and
// U+2028 in a string for line breaks.
func jsonToNodes(text []byte) (*yaml.Node, error) {
	decoder, lines := json.NewDecoder(bytes.NewReader(text)), newLocator(text)
	decoder.UseNumber()
	open := []*yaml.Node{{Kind: yaml.DocumentNode}}
	for len(open) > 1 || len(open[0].Content) == 0 {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:"))
		at := lines.locate(start)
		token, err := decoder.Token()
		if err != nil {
			return nil, unparsable(at, "not valid JSON: "+err.Error())
		}
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}, open[len(open)-1]
		parent.Content = append(parent.Content, node)
		switch token := token.(type) {
		case json.Delim:
			node.Kind, open = yaml.SequenceNode, append(open, node)
			if token == '{' {
				node.Kind = yaml.MappingNode
			}
		case string:
			node.Value, node.Style = token, yaml.DoubleQuotedStyle
		default:
			node.Value = string(text[start:decoder.InputOffset()])
		}
	}
	return open[0], nil
}

package plan

import (
	"fmt"
	"strings"
	"unicode"
)

// Mermaid draws the stages as a Mermaid flowchart.
func (p *Plan) Mermaid() string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	d := p.Describe()
	for _, stage := range d.Stages {
		fmt.Fprintf(&out, "  s%d[\"%s\"]\n", stage.ID, escapeLines(stage.label(), "#%d;", "<br/>"))
	}
	for _, edge := range d.Edges {
		fmt.Fprintf(&out, "  s%d -->|\"%s\"| s%d\n", edge.From, escape(edge.label(), "#%d;"), edge.To)
	}
	for i, c := range d.Connectors {
		fmt.Fprintf(&out, "  c%d([\"%s\"])\n", i, escapeLines(c.label(), "#%d;", "<br/>"))
		if from, to, ok := c.arrow(i); ok {
			fmt.Fprintf(&out, "  %s --> %s\n", from, to)
		}
	}
	return out.String()
}

// Dot draws the stages in Graphviz's language.
func (p *Plan) Dot() string {
	var out strings.Builder
	fmt.Fprintf(&out, "digraph \"%s\" {\n  node [shape=box];\n", escape(p.Name, "&#%d;"))
	d := p.Describe()
	for _, stage := range d.Stages {
		fmt.Fprintf(&out, "  s%d [label=\"%s\"];\n", stage.ID, escapeLines(stage.label(), "&#%d;", `\n`))
	}
	for _, edge := range d.Edges {
		fmt.Fprintf(&out, "  s%d -> s%d [label=\"%s\"];\n", edge.From, edge.To, escape(edge.label(), "&#%d;"))
	}
	for i, c := range d.Connectors {
		fmt.Fprintf(&out, "  c%d [label=\"%s\", style=rounded];\n", i, escapeLines(c.label(), "&#%d;", `\n`))
		if from, to, ok := c.arrow(i); ok {
			fmt.Fprintf(&out, "  %s -> %s;\n", from, to)
		}
	}
	out.WriteString("}\n")
	return out.String()
}

func escapeLines(lines []string, entity, lineBreak string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = escape(line, entity)
	}
	return strings.Join(escaped, lineBreak)
}

// escape writes every character that a drawing language might act on as a numbered entity, in this format.
func escape(text, entity string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _-.,[]×", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, entity, r)
		}
	}
	return out.String()
}

package plan

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// maxStepChars is how many characters of a step a drawing shows.
const maxStepChars = 72

// Text draws the stages for a terminal, and lists the fields of all that can be read.
func (p *Plan) Text() (string, error) {
	steps, err := p.stepTexts()
	if err != nil {
		return "", err
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = strings.Map(printable, cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	d := p.Describe()
	for _, stage := range d.Stages {
		row("┌─ " + stage.label()[0])
		for _, path := range stage.Steps {
			row("│  "+path, shortened(steps[path]))
		}
		for _, line := range exits(stage.ID, d.Edges) {
			row(line)
		}
		row()
	}
	for _, v := range d.Views {
		v.draw(row)
	}
	for _, c := range d.Connectors {
		row(c.label()...)
	}
	if d.Connectors != nil {
		row()
	}
	p.listReadable(row)
	err = table.Flush()
	return strings.TrimSpace(out.String()) + "\n", err
}

// exits are the lines that close a stage's box: one for each edge that leaves it.
func exits(stage int, edges []EdgeDescription) []string {
	var lines []string
	for _, edge := range edges {
		if edge.From == stage {
			lines = append(lines, fmt.Sprintf("─▶ stage %d: %s", edge.To, edge.label()))
		}
	}
	if len(lines) == 0 {
		return []string{"└─"}
	}
	for i := range lines {
		corner := "├"
		if i == len(lines)-1 {
			corner = "└"
		}
		lines[i] = corner + lines[i]
	}
	return lines
}

func (v ViewDescription) draw(row func(cells ...string)) {
	row("┌─ view " + v.Name)
	for number, op := range v.Operators {
		line := fmt.Sprintf("│  %d. %s", number, op.Does)
		if len(op.Inputs) > 1 || len(op.Inputs) == 1 && op.Inputs[0] != number-1 {
			line += " ← " + strings.Trim(fmt.Sprint(op.Inputs), "[]")
		}
		row(line)
		switch {
		case op.Grows:
			row("│       stores " + op.Stores + ", which grows without end")
		case op.Stores != "":
			row("│       stores " + op.Stores)
		}
	}
	row("└─")
	row()
}

func (p *Plan) listReadable(row func(cells ...string)) {
	for _, state := range p.States {
		if fields, _ := state.Visible(); state.IsView() {
			row("view", state.Name, formatFields(fields))
		} else if !state.Internal {
			row("state", state.Name, fmt.Sprintf("(%s) → %s", formatFields(fields[:state.KeyCount]), formatFields(fields[state.KeyCount:])))
		}
	}
	for _, output := range p.Outputs {
		row("output", output.Name, formatFields(output.Writer.Schema))
	}
	for _, query := range p.Queries {
		nodes := query.Flow.Nodes
		row("query", query.Name, fmt.Sprintf("(%s) → %s", formatFields(nodes[0].Schema), formatFields(nodes[len(nodes)-1].Schema)))
	}
}

func formatFields(schema column.Schema) string {
	fields := make([]string, len(schema))
	for i, field := range schema {
		fields[i] = field.Name + " " + field.Type.String()
	}
	return strings.Join(fields, ", ")
}

// stepTexts has, by its path, what the document says of each source, merge, join, step and view.
func (p *Plan) stepTexts() (map[string]string, error) {
	documents, err := topology.ReadDocuments(p.Definition)
	if err != nil {
		return nil, err
	}
	root, texts := documents[0].Content[0], map[string]string{}
	for source := range slices.Chunk(childrenAt(root, "sources"), 2) {
		path := "sources." + source[0].Value
		var rules []*yaml.Node
		for entry := range slices.Chunk(source[1].Content, 2) {
			switch entry[0].Value {
			case "fields":
				texts[path] = formatEntries(entry)
			case "postgres", "kafka", "verify": // These have lines of their own.
			default:
				rules = append(rules, entry...)
			}
		}
		texts[path+keyPathSuffix] = formatEntries(rules)
	}
	for stream := range slices.Chunk(childrenAt(root, "streams"), 2) {
		path := "streams." + stream[0].Value
		for entry := range slices.Chunk(stream[1].Content, 2) {
			if key := entry[0].Value; key == "merge" || key == "join" {
				texts[path] = formatEntries(entry)
			}
		}
		for i, step := range childrenAt(stream[1], "steps") {
			texts[fmt.Sprintf("%s.steps[%d]", path, i)] = formatEntries(step.Content)
		}
	}
	for view := range slices.Chunk(childrenAt(root, "views"), 2) {
		texts["views."+view[0].Value] = formatNode(view[1])
		for entry := range slices.Chunk(view[1].Content, 2) {
			if entry[0].Value == "sql" {
				texts["views."+view[0].Value] = formatNode(entry[1])
			}
		}
	}
	return texts, nil
}

// childrenAt returns the content of a map's value for a key.
func childrenAt(node *yaml.Node, key string) []*yaml.Node {
	for entry := range slices.Chunk(node.Content, 2) {
		if entry[0].Value == key {
			return entry[1].Content
		}
	}
	return nil
}

// formatNode writes a node on one line, like YAML but with no quotes.
func formatNode(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "{" + formatEntries(node.Content) + "}"
	case yaml.SequenceNode:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			items[i] = formatNode(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return strings.Join(strings.Fields(node.Value), " ")
	}
}

func formatEntries(keysAndValues []*yaml.Node) string {
	var entries []string
	for entry := range slices.Chunk(keysAndValues, 2) {
		entries = append(entries, formatNode(entry[0])+": "+formatNode(entry[1]))
	}
	return strings.Join(entries, ", ")
}

func shortened(text string) string {
	if characters := []rune(text); len(characters) > maxStepChars {
		return string(characters[:maxStepChars-1]) + "…"
	}
	return text
}

// printable replaces what a terminal would act on.
func printable(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return unicode.ReplacementChar
}

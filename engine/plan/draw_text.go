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

// longestStep is how many characters of a step a drawing shows.
const longestStep = 72

// Text draws the stages for a terminal, and lists the fields of all that can be read.
func (p *Plan) Text() (string, error) {
	steps, err := p.spellSteps()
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
	p.listReadable(row)
	err = table.Flush()
	return strings.TrimSpace(out.String()) + "\n", err
}

// exits are the lines that close a stage's box: one for each edge that leaves it.
func exits(stage int, edges []EdgeDescription) []string {
	var lines []string
	for _, edge := range edges {
		if edge.From == stage {
			lines = append(lines, fmt.Sprintf("├─▶ stage %d: %s", edge.To, edge.label()))
		}
	}
	if len(lines) == 0 {
		return []string{"└─"}
	}
	lines[len(lines)-1] = strings.Replace(lines[len(lines)-1], "├", "└", 1)
	return lines
}

func (p *Plan) listReadable(row func(cells ...string)) {
	for _, state := range p.States {
		if !state.Internal {
			fields := state.Fields()
			row("state", state.Name, fmt.Sprintf("(%s) → %s", spellFields(fields[:state.KeyCount]), spellFields(fields[state.KeyCount:])))
		}
	}
	for _, output := range p.Outputs {
		row("output", output.Name, spellFields(output.Writer.Schema))
	}
	for _, query := range p.Queries {
		nodes := query.Flow.Nodes
		row("query", query.Name, fmt.Sprintf("(%s) → %s", spellFields(nodes[0].Schema), spellFields(nodes[len(nodes)-1].Schema)))
	}
}

func spellFields(schema column.Schema) string {
	fields := make([]string, len(schema))
	for i, field := range schema {
		fields[i] = field.Name + " " + field.Type.String()
	}
	return strings.Join(fields, ", ")
}

// spellSteps has, by its path, what the document says of each source, merge, join and step.
func (p *Plan) spellSteps() (map[string]string, error) {
	documents, err := topology.Load(p.Definition)
	if err != nil {
		return nil, err
	}
	root, spelt := documents[0].Content[0], map[string]string{}
	for source := range slices.Chunk(within(root, "sources"), 2) {
		spelt["sources."+source[0].Value] = spellEntries(source[1].Content)
	}
	for stream := range slices.Chunk(within(root, "streams"), 2) {
		path := "streams." + stream[0].Value
		for entry := range slices.Chunk(stream[1].Content, 2) {
			if key := entry[0].Value; key == "merge" || key == "join" {
				spelt[path] = spellEntries(entry)
			}
		}
		for i, step := range within(stream[1], "steps") {
			spelt[fmt.Sprintf("%s.steps[%d]", path, i)] = spellEntries(step.Content)
		}
	}
	return spelt, nil
}

// within returns the content of a map's value for a key.
func within(node *yaml.Node, key string) []*yaml.Node {
	for entry := range slices.Chunk(node.Content, 2) {
		if entry[0].Value == key {
			return entry[1].Content
		}
	}
	return nil
}

// spell writes a node on one line, like YAML but with no quotes.
func spell(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "{" + spellEntries(node.Content) + "}"
	case yaml.SequenceNode:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			items[i] = spell(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return strings.Join(strings.Fields(node.Value), " ")
	}
}

func spellEntries(keysAndValues []*yaml.Node) string {
	var entries []string
	for entry := range slices.Chunk(keysAndValues, 2) {
		entries = append(entries, spell(entry[0])+": "+spell(entry[1]))
	}
	return strings.Join(entries, ", ")
}

func shortened(text string) string {
	if characters := []rune(text); len(characters) > longestStep {
		return string(characters[:longestStep-1]) + "…"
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

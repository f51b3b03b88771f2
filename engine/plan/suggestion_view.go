package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/topology"
)

// maxSuggestion bounds the bytes of a suggested SELECT. Nobody would read a longer one, and each merge of a stream with
// itself doubles the text.
const maxSuggestion = 2000

// viewSuggester says in SQL what the streams do to versions of rows, from the state that has the rows onwards.
type viewSuggester struct {
	*builder
	leaving []rowVersions
	// bodies has the steps by their paths, and streamEnds the name of a source or a stream that ends with each node.
	bodies     map[string]topology.Body
	streamEnds map[*Node]string
	// known has what selectLeaving has returned.
	known map[*Node]*Suggestion
}

func (b *builder) newViewSuggester(leaving []rowVersions) *viewSuggester {
	v := &viewSuggester{builder: b, leaving: leaving, bodies: map[string]topology.Body{}, streamEnds: map[*Node]string{}, known: map[*Node]*Suggestion{}}
	for _, s := range slices.Backward(b.streams) {
		v.streamEnds[s.output.Node] = s.name.Text
		if s.doc != nil {
			for _, step := range s.doc.Steps {
				v.bodies[step.At.Path] = step.Body
			}
		}
	}
	return v
}

// advise returns the part of a message that shows the view to write in place of a step.
func (v *viewSuggester) advise(node *Node) string {
	s := v.selectThrough(node)
	if s == nil {
		return "write these steps as a view, which follows the rows as they change"
	}
	advice := fmt.Sprintf("a view follows the rows as they change, so write views: {%s: %q}", v.viewName(node), s.String())
	if len(s.inexact) > 0 {
		advice += fmt.Sprintf(" (which does not do all that %s does)", strings.Join(s.inexact, " or "))
	}
	state := versionsEntering(node, v.leaving).of
	if slices.ContainsFunc(v.streams, func(s *stream) bool { return s.name.Text == state.Name && (s.source == nil || s.source.State != state) }) {
		advice += fmt.Sprintf(", and rename the source or stream %q, which a view could not tell from the state", state.Name)
	}
	return advice
}

// viewName returns the name of the state that a step writes, or else one made from that of its stream.
func (v *viewSuggester) viewName(node *Node) string {
	if name := declarationOf(v.bodies[node.Path]).WritesState.Text; name != "" {
		return name
	}
	stream, _, _ := strings.Cut(strings.TrimPrefix(node.Path, "streams."), ".")
	return stream + "_totals"
}

// selectLeaving returns a SELECT for what leaves a node, or nil as selectThrough does. The caller must not change it.
func (v *viewSuggester) selectLeaving(node *Node) *Suggestion {
	s, isKnown := v.known[node]
	if isKnown {
		return s
	}
	switch state := v.leaving[node.ID].of; {
	case state != nil && state.Writer == node:
		s = new(selectAll(QuoteName(state.Name)))
	case state == nil && v.streamEnds[node] != "":
		s = new(selectAll(QuoteName(v.streamEnds[node])))
	default:
		s = v.selectThrough(node)
	}
	v.known[node] = s
	return s
}

// selectThrough returns a SELECT that does to a node's inputs what the node does, or nil if that is too long
// or would be refused.
func (v *viewSuggester) selectThrough(node *Node) *Suggestion {
	inputs, length := make([]Suggestion, len(node.Inputs)), 0
	for i, edge := range node.Inputs {
		input := v.selectLeaving(edge.From)
		if input == nil {
			return nil
		}
		inputs[i], length = *input, length+len(input.String())
		if length > maxSuggestion {
			return nil
		}
	}
	s := inputs[0]
	body := v.bodies[node.Path]
	switch suggester, canSuggest := body.(Suggester); {
	case node.Traits.Kind == MergesInputs:
		s = suggestUnion(node, inputs)
	case node.Traits.Kind == JoinsBatch:
		s = suggestJoin(node, inputs)
	case canSuggest:
		isRefused := false
		s.noteCall = func(name string) { isRefused = isRefused || v.refusesCall(name, node) }
		if suggester.Suggest(&s, node); isRefused {
			return nil
		}
	case body != nil && (node.Traits.Kind != PassesTuples || node.Traits.MayDrop || node.Traits.Lineage != nil):
		s.MarkInexact(node)
	}
	for _, input := range inputs {
		s.addInexact(input.inexact...)
	}
	if len(s.String()) > maxSuggestion {
		return nil
	}
	return &s
}

// refusesCall reports whether a view of rows that change would refuse a call that a node makes. It takes now() only in
// where, which is what a step that drops tuples and computes no fields becomes.
func (v *viewSuggester) refusesCall(name string, node *Node) bool {
	if name == "now" {
		return !node.Traits.MayDrop || node.Traits.Kind != PassesTuples || !slices.Equal(node.Schema, node.Inputs[0].From.Schema)
	}
	return slices.Contains([]string{"first", "last", "approx_top_k", "batch_id", "partition_index", "partition_count"}, name) || v.library.IsOwn(name)
}

func suggestUnion(node *Node, inputs []Suggestion) Suggestion {
	selects := make([]string, len(inputs))
	for i, input := range inputs {
		input.open()
		input.Keep(node.Inputs[i].From.Schema.Names()) // A union goes by position, and a state has its key first.
		selects[i] = input.String()
	}
	return selectAll("(" + strings.Join(selects, " union all ") + ") as t")
}

// suggestJoin joins the inputs from left to right, under the aliases t1, t2 and so on.
func suggestJoin(node *Node, inputs []Suggestion) Suggestion {
	column := func(input, field int) string {
		return fmt.Sprintf("t%d.%s", input+1, QuoteName(node.Inputs[input].From.Schema[field].Name))
	}
	from, optional := inputs[0].relation()+" as t1", node.Traits.OptionalInputs
	// key has the key of the inputs joined so far, and allOptional says that none of those needs to have a row.
	key, allOptional := make([]string, len(node.Inputs[0].Key)), optional[0]
	for at, field := range node.Inputs[0].Key {
		key[at] = column(0, field)
	}
	for i := 1; i < len(inputs); i++ {
		var conditions []string
		for at, field := range node.Inputs[i].Key {
			conditions = append(conditions, column(i, field)+" = "+key[at])
			if allOptional {
				key[at] = fmt.Sprintf("coalesce(%s, %s)", key[at], column(i, field))
			}
		}
		if len(conditions) == 0 {
			conditions = []string{"true"}
		}
		from += fmt.Sprintf(" %s %s as t%d on %s", joinKeyword(allOptional, optional[i]), inputs[i].relation(), i+1, strings.Join(conditions, " and "))
		allOptional = allOptional && optional[i]
	}
	items := make([]string, len(node.Schema))
	for at, field := range node.Schema {
		if at < len(key) {
			items[at] = SelectItem(key[at], field.Name)
		} else {
			lineage := node.Traits.lineageOf(node, at)
			items[at] = SelectItem(column(lineage.Input, lineage.Field), field.Name)
		}
	}
	s := selectAll(from)
	s.Replace(items)
	return s
}

func joinKeyword(leftIsOptional, rightIsOptional bool) string {
	switch {
	case leftIsOptional && rightIsOptional:
		return "full join"
	case leftIsOptional:
		return "right join"
	case rightIsOptional:
		return "left join"
	default:
		return "join"
	}
}

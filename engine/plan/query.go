package plan

import "github.com/tine-stream/tine/engine/topology"

// planQuery plans a query's flow: its arguments, then its streams, then the stream that is its answer.
func (b *builder) planQuery(named topology.Named[topology.Query]) {
	name, doc := named.Name, named.Value
	f := &FlowBuilder{builder: b, isQuery: true}
	arguments := &stream{name: name, output: f.addSpout(name.At, 0, doc.Fields, doc.Incomplete)}

	answer := &stream{name: name, doc: &doc.Answer, isAnswer: true}
	answer.doc.Incomplete = doc.Incomplete
	if len(answer.doc.Inputs()) == 0 {
		answer.doc.From = name
	}
	order := b.newStreamOrder(name.Text)
	order.addStart(arguments)
	order.addStreams(doc.Streams)
	order.visit(answer)
	for _, s := range order.sorted[1:] {
		if b.IsExhausted() {
			return
		}
		f.addStream(s)
	}

	// The engine takes the result from the last node, which an answer with no step of its own need not be.
	if result := answer.output.Node; result != f.nodes[len(f.nodes)-1] {
		f.AddHiddenNode(name.At, &Pass{}, result.Schema, Edge{From: result})
	}
	query := &Query{Name: name.Text, Fields: doc.Fields, Flow: f.finish()}
	query.Flow.BatchGroups[0] = []string{query.Name}
	b.plan.Queries = append(b.plan.Queries, query)
	b.plan.queries[query.Name] = query
}

// StatesRead returns the states that a query looks up or scans. One may come several times.
func (q *Query) StatesRead() (states []*State) {
	for _, node := range q.Flow.Nodes {
		if lookup := node.Traits.Lookup; lookup != nil {
			states = append(states, lookup.State)
		}
	}
	return states
}

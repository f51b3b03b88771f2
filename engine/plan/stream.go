package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/topology"
)

// stream is a source or a stream, and what is known of it so far.
type stream struct {
	name topology.Name
	// Either source or doc is set, or neither for the arguments of a query.
	source *Source
	doc    *topology.Stream
	// isAnswer marks the last stream of a query. Its "fields" key declares the arguments, and so cannot rename a join's.
	isAnswer bool
	// inputs follows doc.Inputs, with nil for one that is unknown or closes a cycle.
	inputs  []*stream
	readers []*stream

	// output is what leaves the last step.
	output Tuples
	// stale says that something that the stream reads has changed since output was worked out.
	stale bool
}

// orderStreams puts the sources first, and then the streams as they are written, but each after those that it reads.
func (b *builder) orderStreams() {
	o := b.newStreamOrder("")
	for i, doc := range b.doc.Sources {
		source := &Source{Name: doc.Name.Text, Index: i, Fields: doc.Value.Fields, Settings: doc.Value.Settings}
		source.Postgres, source.Kafka, source.Verify = doc.Value.Postgres, doc.Value.Kafka, doc.Value.Verify
		b.plan.Sources, b.plan.sources[source.Name] = append(b.plan.Sources, source), source
		o.addStart(&stream{name: doc.Name, source: source})
	}
	o.addStreams(b.doc.Streams)
	b.streams = o.sorted
}

// streamOrder is a depth-first search from readers to what they read.
type streamOrder struct {
	*builder
	// query names the query whose streams these are, and is empty for the topology's own.
	query string
	// sorted has the streams that have been visited, each after those that it reads.
	sorted []*stream
	byName map[string]*stream
	path   []*stream
	// depths has each visited stream's position in path, or visitDone once the search has left it.
	depths map[*stream]int
}

const visitDone = -1

func (b *builder) newStreamOrder(query string) *streamOrder {
	return &streamOrder{builder: b, query: query, byName: map[string]*stream{}, depths: map[*stream]int{}}
}

// addStart adds something that reads no other stream: a source, or a query's arguments.
func (o *streamOrder) addStart(s *stream) {
	o.sorted, o.byName[s.name.Text], o.depths[s] = append(o.sorted, s), s, visitDone
}

func (o *streamOrder) addStreams(docs []topology.Named[topology.Stream]) {
	var streams []*stream
	for _, doc := range docs {
		s := &stream{name: doc.Name, doc: &doc.Value}
		streams = append(streams, s)
		switch {
		case o.byName[s.name.Text] == nil:
			o.byName[s.name.Text] = s
		case o.query != "":
			o.Report(s.name.At, "%q names the query's arguments already; give the stream another name", s.name.Text)
		default:
			o.Report(s.name.At, "%q names a source already; sources and streams share their names", s.name.Text)
		}
	}
	for _, s := range streams {
		o.visit(s)
	}
}

func (o *streamOrder) visit(s *stream) {
	if _, visited := o.depths[s]; visited {
		return
	}
	o.depths[s], o.path = len(o.path), append(o.path, s)
	for _, name := range s.doc.Inputs() {
		input := o.follow(name)
		if input != nil {
			input.readers = append(input.readers, s)
		}
		s.inputs = append(s.inputs, input)
	}
	o.depths[s], o.path = visitDone, o.path[:len(o.path)-1]
	o.sorted = append(o.sorted, s)
}

func (o *streamOrder) follow(name topology.Name) *stream {
	input := o.byName[name.Text]
	if input == nil {
		switch {
		case name.Text == "":
		case o.query != "":
			o.Report(name.At, "a query reads only its arguments, by the name %q, and its own streams, and has no stream %q%s",
				o.query, name.Text, o.hint(name.Text, namesOf(o.byName)))
		case len(o.doc.Sources) > 0:
			o.Report(name.At, "unknown source or stream %q%s", name.Text, o.hint(name.Text, namesOf(o.byName)))
		}
		return nil
	}
	o.visit(input)
	if o.depths[input] == visitDone {
		return input
	}
	if !o.IsExhausted() {
		var names []string
		for _, s := range o.path[o.depths[input]:] {
			names = append(names, s.name.Text)
		}
		o.effort += len(names)
		o.Report(name.At, "streams cannot form a cycle: %s reads %s", strings.Join(names, " reads "), name.Text)
	}
	return nil
}

func namesOf[V any](byName map[string]V) func() []string {
	return func() []string { return slices.Collect(maps.Keys(byName)) }
}

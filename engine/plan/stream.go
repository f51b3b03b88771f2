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
	// Either source or doc is set.
	source *Source
	doc    *topology.Stream
	// inputs follows doc.Inputs, with nil for one that is unknown or closes a cycle.
	inputs  []*stream
	readers []*stream

	// tail is what leaves the last step.
	tail tuples
	// stale says that something that the stream reads has changed since tail was worked out.
	stale bool
}

// orderStreams puts the sources first, and then the streams as they are written, but each after those that it reads.
func (b *builder) orderStreams() {
	o := &streamOrder{builder: b, byName: map[string]*stream{}, depths: map[*stream]int{}}
	for i, doc := range b.doc.Sources {
		source := &Source{Name: doc.Name.Text, Index: i, Fields: doc.Value.Fields}
		b.plan.Sources, b.plan.sources[source.Name] = append(b.plan.Sources, source), source
		s := &stream{name: doc.Name, source: source}
		b.streams, o.byName[source.Name], o.depths[s] = append(b.streams, s), s, ordered
	}
	var streams []*stream
	for _, doc := range b.doc.Streams {
		s := &stream{name: doc.Name, doc: &doc.Value}
		streams = append(streams, s)
		if o.byName[s.name.Text] != nil {
			b.faults.Add(s.name.At, "%q names a source already; sources and streams share their names", s.name.Text)
		} else {
			o.byName[s.name.Text] = s
		}
	}
	for _, s := range streams {
		o.visit(s)
	}
}

// streamOrder is a depth-first search from readers to what they read.
type streamOrder struct {
	*builder
	byName map[string]*stream
	path   []*stream
	// depths has each visited stream's position in path, or ordered once it has left it.
	depths map[*stream]int
}

const ordered = -1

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
	o.depths[s], o.path = ordered, o.path[:len(o.path)-1]
	o.streams = append(o.streams, s)
}

func (o *streamOrder) follow(name topology.Name) *stream {
	input := o.byName[name.Text]
	if input == nil {
		if name.Text != "" && len(o.doc.Sources) > 0 {
			o.faults.Add(name.At, "unknown source or stream %q%s", name.Text, o.hint(name.Text, keysOf(o.byName)))
		}
		return nil
	}
	if o.visit(input); o.depths[input] == ordered {
		return input
	}
	if !o.isExhausted() {
		var names []string
		for _, s := range o.path[o.depths[input]:] {
			names = append(names, s.name.Text)
		}
		o.effort += len(names)
		o.faults.Add(name.At, "streams cannot form a cycle: %s reads %s", strings.Join(names, " reads "), name.Text)
	}
	return nil
}

func keysOf[V any](byName map[string]V) func() []string {
	return func() []string { return slices.Collect(maps.Keys(byName)) }
}

package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
)

// ConnectorKind says what a connector talks to.
type ConnectorKind string

// The kinds are stored, and shown to users: never rename one.
const (
	Postgres ConnectorKind = "postgres"
	Kafka    ConnectorKind = "kafka"
	Webhook  ConnectorKind = "webhook"
	// Secret is that of a source which verifies signatures. It only uses its connection, and nothing runs for it.
	Secret ConnectorKind = "secret"
)

// Connector is a source or a sink that uses one of the server's connections.
type Connector struct {
	// Name is that of the source or the sink. No two connectors have the same name and kind.
	Name string
	Kind ConnectorKind
	topology.Connector
}

// ConnectorsOf lists those of a document: the sources', and then the sinks'.
func ConnectorsOf(doc *topology.Topology) (all []Connector) {
	for _, source := range doc.Sources {
		switch name, s := source.Name.Text, source.Value; {
		case s.Postgres != nil:
			all = append(all, Connector{name, Postgres, s.Postgres.Connector})
		case s.Kafka != nil:
			all = append(all, Connector{name, Kafka, s.Kafka.Connector})
		case s.Verify != nil:
			all = append(all, Connector{name, Secret, s.Verify.Connector})
		}
	}
	for _, sink := range doc.Sinks {
		all = append(all, Connector{sink.Name.Text, Webhook, sink.Value.Webhook})
	}
	return all
}

// planConnectors comes once the sources and the outputs are known.
func (b *builder) planConnectors() {
	b.plan.Connectors = ConnectorsOf(b.doc)
	for _, sink := range b.doc.Sinks {
		b.planSink(sink)
	}
}

// Mirror is what a keyed source that follows a table keeps beside its rows.
type Mirror struct {
	// Signature digests all that decides which values the table's rows give. An update that changes it needs a new copy.
	Signature string
	// Progress has one row, with the fields Failing and HasCopy.
	Progress *State
	// Unheld has the table's rows that the source cannot hold, with those of their values that it can. An update that mends
	// such a row may leave its large values out.
	Unheld *State
}

// HasCopy is the field of a Mirror's Progress that is 1 from a copy of the table on, for as long as no change is missed.
const HasCopy = 1

// SignatureOf returns the Mirror.Signature of a source.
func SignatureOf(source *topology.Source) string {
	digest := sha256.New()
	table := source.Postgres
	_, _ = fmt.Fprintf(digest, "%q %q %q", table.Connection.Text, table.Table.Text, source.Table().Key)
	for _, field := range source.Fields {
		_, _ = fmt.Fprintf(digest, " %q %s %q %t %s", field.Name, field.Type, table.TypeOf(field.Name), field.Nullable, field.Zone)
		if field.Default != nil {
			digest.Write(codec.AppendValue(nil, field.Default, 0))
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// findMirrors sets the Mirrors of each state that users can read, and keeps their counts of failing rows for as long as its history.
func (p *Plan) findMirrors() {
	if !slices.ContainsFunc(p.Connectors, func(c Connector) bool { return c.Kind == Postgres }) {
		return
	}
	for _, state := range p.States {
		if state.Internal {
			continue
		}
		upstream := upstreamOf([]*Node{state.Writer})
		for _, source := range p.Sources {
			if source.Postgres != nil && slices.Contains(upstream, source.Node) {
				mirror := source.State.Mirror
				state.Mirrors, mirror.Progress.History = append(state.Mirrors, mirror), max(mirror.Progress.History, state.History)
			}
		}
	}
}

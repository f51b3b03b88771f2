package plan

import (
	"cmp"
	"fmt"
)

// ConnectorDescription shows where a source gets its tuples from, or what a sink delivers.
type ConnectorDescription struct {
	Name string `json:"name"`
	// Kind is the key that declares it in the document.
	Kind       string `json:"kind"`
	Connection string `json:"connection"`
	// Each kind has one of these.
	Table  string `json:"table,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Scheme string `json:"scheme,omitempty"`
	From   string `json:"from,omitempty"`
	// Stage has the source, or writes the sink's output. It is nil for the dead letters, which any stage can make.
	Stage *int `json:"stage,omitempty"`
}

// DescribeConnectors returns the sources that use a connection, and then the sinks.
func (p *Plan) DescribeConnectors() (all []ConnectorDescription) {
	for _, c := range p.Connectors {
		if c.Kind == Webhook {
			continue
		}
		source := p.Source(c.Name)
		d := ConnectorDescription{Name: c.Name, Kind: string(c.Kind), Connection: c.Connection.Text, Stage: new(source.Node.Stage.ID)}
		switch c.Kind {
		case Postgres:
			d.Table = source.Postgres.Table.Text
		case Kafka:
			d.Topic = source.Kafka.Topic
		default:
			d.Kind, d.Scheme = "verify", source.Verify.Scheme
		}
		all = append(all, d)
	}
	for _, sink := range p.Sinks {
		d := ConnectorDescription{Name: sink.Name, Kind: string(Webhook), Connection: sink.Webhook.Connection.Text, From: sink.From.Text}
		if output := p.Output(sink.From.Text); output != nil {
			d.Stage = new(output.Writer.Stage.ID)
		}
		all = append(all, d)
	}
	return all
}

// IsSink tells a sink from a source.
func (c ConnectorDescription) IsSink() bool { return c.From != "" }

func (c ConnectorDescription) label() []string {
	if c.IsSink() {
		return []string{"sink " + c.Name, c.Kind + " of " + c.From + ", connection " + c.Connection}
	}
	return []string{"source " + c.Name, c.Kind + " " + cmp.Or(c.Table, c.Topic, c.Scheme) + ", connection " + c.Connection}
}

// arrow returns the ends of its edge in a drawing where it is the node of this number. It has none if ok is false.
func (c ConnectorDescription) arrow(number int) (from, to string, ok bool) {
	if c.Stage == nil {
		return "", "", false
	}
	own, stage := fmt.Sprint("c", number), fmt.Sprint("s", *c.Stage)
	if c.IsSink() {
		return stage, own, true
	}
	return own, stage, true
}

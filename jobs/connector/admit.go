package connector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/signature"
)

// describeTimeout bounds the wait for one table's database.
const describeTimeout = 15 * time.Second

// Admission is what the server adds to a document that has connectors.
type Admission struct {
	// Tables is for plan.Options.
	Tables   map[string]topology.Table
	Warnings []topology.Diagnostic
}

// Admit checks the connectors of a document that a client has sent, and reads the columns of its tables. stored is the
// definition that the job has, or an empty one. A table whose database does not answer keeps the columns recorded there.
// If connects is false, they all do, and nothing is checked.
func (c *Connectors) Admit(ctx context.Context, doc, stored *topology.Topology, connects bool) (Admission, error) {
	var mistakes topology.Diagnostics
	for _, connector := range plan.ConnectorsOf(doc) {
		if name := connector.Connection; connects && name.Text != "" {
			if _, err := c.host.Connections.Named(name.Text, connector.Kind); err != nil {
				mistakes.Add(name.At, "%v", err)
			}
		}
	}
	if connects {
		c.checkSecrets(doc, &mistakes)
	}
	a, unreachable := Admission{Tables: map[string]topology.Table{}}, map[string]error{}
	for _, source := range doc.Sources {
		table := source.Value.Postgres
		if table == nil || table.Connection.Text == "" || table.Table.Text == "" {
			continue
		}
		recorded, isRecorded := recordedTable(stored, source)
		connection, unknown := c.host.Connections.Named(table.Connection.Text, plan.Postgres)
		if !connects || unknown != nil || c.tables == nil {
			if isRecorded {
				a.Tables[source.Name.Text] = recorded
			}
			continue
		}
		described, warnings, err := topology.Table{}, []string(nil), unreachable[connection.Name]
		if err == nil {
			limited, cancel := context.WithTimeout(ctx, describeTimeout)
			described, warnings, err = c.tables.Describe(limited, connection, &source.Value)
			cancel()
		}
		if errors.Is(err, ErrUnreachable) {
			if unreachable[connection.Name] = err; isRecorded {
				described, warnings, err = recorded, []string{"the table's columns stay as they were recorded, because " + err.Error()}, nil
			}
		}
		if err != nil {
			mistakes.Add(table.Table.At, "%v", err)
		}
		a.Tables[source.Name.Text] = described
		a.warn(table.Table.At, warnings)
	}
	if len(mistakes) > 0 {
		return a, cmp.Or(ctx.Err(), error(&topology.Error{Diagnostics: mistakes.Sorted()}))
	}
	return a, nil
}

// checkSecrets reports the secrets with which no signature of their source's scheme could be checked.
func (c *Connectors) checkSecrets(doc *topology.Topology, mistakes *topology.Diagnostics) {
	for _, source := range doc.Sources {
		verify := source.Value.Verify
		if verify == nil || signature.Schemes[verify.Scheme] == nil {
			continue
		}
		if connection, err := c.host.Connections.Named(verify.Connection.Text, plan.Secret); err == nil {
			if err := signature.Schemes[verify.Scheme].CheckSecret(connection.Secret()); err != nil {
				mistakes.Add(verify.Connection.At, "the connection %q cannot be used: %v", connection, err)
			}
		}
	}
}

// warn leaves out what has been said of another table.
func (a *Admission) warn(at topology.Position, messages []string) {
	for _, message := range messages {
		if !slices.ContainsFunc(a.Warnings, func(d topology.Diagnostic) bool { return d.Message == message }) {
			(*topology.Diagnostics)(&a.Warnings).Add(at, "%s", message)
		}
	}
}

// recordedTable returns the columns that a source would have if its table were as the stored definition has recorded it.
func recordedTable(stored *topology.Topology, source topology.Named[topology.Source]) (table topology.Table, found bool) {
	wanted := source.Value.Postgres
	at := slices.IndexFunc(stored.Sources, func(s topology.Named[topology.Source]) bool {
		had := s.Value.Postgres
		return s.Name.Text == source.Name.Text && had != nil && had.Connection.Text == wanted.Connection.Text && had.Table.Text == wanted.Table.Text
	})
	if at < 0 {
		return table, false
	}
	table = stored.Sources[at].Value.Table()
	names := source.Value.ColumnNames()
	if names == nil {
		return table, true
	}
	all := table.Columns
	table.Columns = nil
	for _, name := range names {
		position := slices.IndexFunc(all, func(c topology.Column) bool { return c.Name == name })
		if position < 0 {
			return table, false
		}
		table.Columns = append(table.Columns, all[position])
	}
	return table, true
}

// AwaitFresh returns once the job's log has all that its tables' databases had committed at the call.
func (c *Connectors) AwaitFresh(ctx context.Context, j *registry.Job) error {
	var done []string
	for _, connector := range j.Plan.Connectors {
		if connector.Kind != plan.Postgres || slices.Contains(done, scopeOf(connector)) {
			continue
		}
		done = append(done, scopeOf(connector))
		connection, err := c.host.Connections.Named(connector.Connection.Text, plan.Postgres)
		if err != nil {
			return joberr.Wrap(joberr.ErrUnavailable, err)
		}
		if err := c.tables.AwaitLogged(ctx, j, connection); err != nil {
			return err
		}
	}
	return nil
}

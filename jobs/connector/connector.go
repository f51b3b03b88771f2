// Package connector runs the connectors that jobs declare: it keeps the server's connections, has one server at a time run
// each connector, tries it again after a failure, and stores how it stands.
//
// What a connector does is left to a [Kind]. The kinds are under jobs/source and jobs/sink, which this package does not know.
package connector

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/cluster"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Kind is the code of one kind of connector. It must be safe for concurrent use.
type Kind interface {
	// Name is the kind of the connectors that it runs, and of their connections.
	Name() plan.ConnectorKind
	// CheckURL refuses a connection that could never work. It connects to nothing, and its error has no part of the URL.
	CheckURL(Connection) error
	// Run works until ctx ends, which it does when the lease is lost or the topology is updated. Until then two servers may both
	// be at work, so each write must name the task's lease. After any error Run is called again, and must then start from
	// its checkpoints. The error is shown to users, less the connection's secrets.
	Run(ctx context.Context, task *Task) error
}

// TableKind is the kind whose sources follow tables. All of a job's on one connection share a Task.
type TableKind interface {
	Kind
	// Start comes before any other call but CheckURL, and Close after the last.
	Start(Host)
	Close()
	// Describe checks that a source can follow its table, and returns the columns that it is to read. Its error is for users.
	// It is an ErrUnreachable if the database has said nothing either way.
	Describe(ctx context.Context, c Connection, source *topology.Source) (table topology.Table, warnings []string, err error)
	// AwaitLogged returns once the job's log has all that the connection's database had committed at the call.
	AwaitLogged(ctx context.Context, job *registry.Job, c Connection) error
	// Refresh says that a topology has been updated or deleted. It must not block.
	Refresh()
}

// Host is what a server gives its connectors.
type Host struct {
	Store       *store.Store
	Jobs        *registry.Registry
	Group       *background.Group
	Logger      *slog.Logger
	Connections Connections
	// Limits has the server's limits on decoding.
	Limits codec.Options
}

// Connectors runs this server's share of all jobs' connectors. It is safe for concurrent use.
type Connectors struct {
	host  Host
	kinds map[plan.ConnectorKind]Kind
	// tables is nil if no kind follows tables.
	tables TableKind
	duties *cluster.Duties
}

// CheckConnections refuses those that could never work.
func CheckConnections(connections Connections, kinds []Kind) error {
	for _, kind := range kinds {
		for _, c := range connections {
			if c.Kind != kind.Name() {
				continue
			}
			if err := kind.CheckURL(c); err != nil {
				return fmt.Errorf("the connection %q cannot be used: %s", c.Name, c.Redact(err.Error()))
			}
		}
	}
	return nil
}

// New returns connectors of which this server runs none until Start is called.
func New(host Host, kinds []Kind) *Connectors {
	c := &Connectors{host: host, kinds: map[plan.ConnectorKind]Kind{}}
	for _, kind := range kinds {
		c.kinds[kind.Name()] = kind
		if tables, ok := kind.(TableKind); ok {
			c.tables = tables
		}
	}
	c.duties = cluster.NewDuties(host.Store, host.Group, "connectors", c.listDuties)
	return c
}

// Start runs this server's share of the connectors until the group stops.
func (c *Connectors) Start() {
	if c.tables != nil {
		c.tables.Start(c.host)
	}
	c.duties.Start()
}

// Close comes after the group has stopped.
func (c *Connectors) Close() {
	if c.tables != nil {
		c.tables.Close()
	}
}

// Refresh says that a topology has been created, updated or deleted. It does not block.
func (c *Connectors) Refresh() {
	c.duties.Refresh()
	if c.tables != nil {
		c.tables.Refresh()
	}
}

// Connections returns the server's.
func (c *Connectors) Connections() Connections { return c.host.Connections }

// scopeOf names the task that runs a connector, and the scope of its checkpoints.
func scopeOf(connector plan.Connector) string {
	if connector.Kind == plan.Postgres {
		return TableScope(connector.Connection.Text)
	}
	return string(connector.Kind) + "/" + connector.Name
}

// TableScope returns the Task.Scope of a job's tables on a connection.
func TableScope(connection string) string { return string(plan.Postgres) + "/" + FoldName(connection) }

// runnable returns those of a job's connectors that have work to do.
func runnable(j *registry.Job) []plan.Connector {
	if j.Plan == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Plan.Connectors), func(c plan.Connector) bool { return c.Kind == plan.Secret })
}

// listDuties makes a duty of each task. It moves with its job, because an owner on the same server takes its batches from memory.
func (c *Connectors) listDuties(context.Context) (duties []cluster.Duty, _ error) {
	for _, j := range c.host.Jobs.ByID() {
		var scopes []string
		for _, connector := range runnable(j) {
			scope := scopeOf(connector)
			if j.Unusable != nil || slices.Contains(scopes, scope) {
				continue
			}
			scopes = append(scopes, scope)
			duties = append(duties, cluster.Duty{
				Duty: store.Duty{Name: fmt.Sprint(j.ID, "/", scope), Job: j.ID, FollowsJob: true},
				Run: func(ctx context.Context, lease store.Lease) {
					(&worker{connectors: c, jobID: j.ID, topology: j.Name, scope: scope, lease: lease}).run(ctx)
				},
			})
		}
	}
	return duties, nil
}

// Package postgres makes keyed sources follow tables, by logical replication.
//
// A job has one slot for each connection, so that a transaction over several of its tables is one batch. Its checkpoint has
// the position in the database's WAL up to which the log has every transaction (position.go), and the slot is never told of
// a later one. Whenever the two cannot be shown to fit, or the catalog shows a change that sends no message, the tables that
// are in doubt are copied again (copy.go). The engine compares such a copy with the rows that it has.
package postgres

import (
	"fmt"
	"sync"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

// DefaultMaxSlotLag is the default of --max-slot-lag.
const DefaultMaxSlotLag = 10 << 30

// Connector is the connector.TableKind.
type Connector struct {
	// MaxSlotLag is how many bytes of WAL a slot may fall behind before it is dropped.
	MaxSlotLag int64

	host connector.Host
	// databases has one for each of the server's connections, by its name. It does not change after Start.
	databases map[string]*database
}

// database is what this server keeps for one connection.
type database struct {
	*upstream.Database
	connection connector.Connection
	// wakeup has the keeper look at the slots at once.
	wakeup background.Wakeup
	// followers has, by the name of its slot, the last *follower that has worked for it on this server. A report to one
	// whose task has ended goes nowhere.
	followers sync.Map
	markers   markers
}

// Name implements connector.Kind.
func (*Connector) Name() plan.ConnectorKind { return plan.Postgres }

// CheckURL implements connector.Kind.
func (*Connector) CheckURL(c connector.Connection) error { return upstream.CheckURL(c.URL()) }

// Start implements connector.TableKind.
func (k *Connector) Start(host connector.Host) {
	k.host, k.databases = host, map[string]*database{}
	for _, c := range host.Connections {
		if c.Kind != plan.Postgres {
			continue
		}
		if opened, err := upstream.Open(c.URL()); err == nil { // Otherwise each use reports it.
			db := &database{Database: opened, connection: c, wakeup: background.NewWakeup(), markers: markers{byJob: map[store.JobID]*marker{}}}
			k.databases[c.Name] = db
			host.Group.Repeat("keep the slots of "+c.Name, (&keeper{Connector: k, db: db}).keep)
		}
	}
	host.Group.Go(k.warnOfUnkeptSlots)
}

// Close implements connector.TableKind.
func (k *Connector) Close() {
	for _, db := range k.databases {
		db.Close()
	}
}

// Refresh implements connector.TableKind.
func (k *Connector) Refresh() {
	for _, db := range k.databases {
		db.wakeup.Notify()
	}
}

func (k *Connector) database(c connector.Connection) (*database, error) {
	if db := k.databases[c.Name]; db != nil {
		return db, nil
	}
	return nil, connector.Failed(fmt.Errorf("the URL of the connection %q cannot be used", c.Name))
}

// explain makes an error of the database's one for users, so that it is not taken for one of tine's own. It returns nil for nil.
func (db *database) explain(err error) error {
	if err == nil {
		return nil
	}
	explained := fmt.Errorf("the connection %q: %s", db.connection, db.connection.Redact(upstream.Explain(err)))
	if upstream.IsRefusal(err) {
		return connector.Failed(explained)
	}
	return passing{explained}
}

// passing is a database's failure that may pass by itself.
type passing struct{ error }

func (passing) Is(target error) bool { return target == connector.ErrUnreachable }

func failf(format string, args ...any) error { return connector.Failed(fmt.Errorf(format, args...)) }

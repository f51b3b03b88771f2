package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/store/upstream"
)

// oldestVersion is the first whose catalog has all that is read of publications.
const oldestVersion = 150000

// Describe implements connector.TableKind. It only reads.
func (k *Connector) Describe(ctx context.Context, c connector.Connection, source *topology.Source) (_ topology.Table, warnings []string, err error) {
	db, err := k.database(c)
	if err != nil {
		return topology.Table{}, nil, err
	}
	server, err := db.checkServer(ctx)
	if err != nil {
		return topology.Table{}, nil, err
	}
	table, err := db.readTable(ctx, server, source.Postgres, source.Postgres.Publication)
	if err != nil {
		return topology.Table{}, nil, err
	}
	described, leftOut, err := chooseColumns(table, source)
	if err != nil {
		return described, nil, err
	}
	var names []string
	for _, c := range described.Columns {
		names = append(names, c.Name)
	}
	if err := checkAccess(server, table, source.Postgres, names); err != nil {
		return described, nil, err
	}
	if err := db.checkReplication(ctx, server); err != nil {
		return described, nil, err
	}
	if len(leftOut) > 0 {
		warnings = append(warnings, fmt.Sprintf("the source leaves out %s of %s, since Postgres sends no generated column; compute it in a view",
			quoteAll(leftOut), table.Name))
	}
	return described, append(warnings, db.warnOf(server)...), nil
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

func (db *database) checkServer(ctx context.Context) (upstream.Server, error) {
	server, err := db.Server(ctx)
	switch {
	case err != nil:
		return server, db.explain(err)
	case server.Version < oldestVersion:
		return server, failf("the connection %q is to PostgreSQL %d, and tine follows tables from version %d on", db.connection, server.Version/10000, oldestVersion/10000)
	case server.IsStandby:
		return server, failf("the connection %q is to a standby; name the primary", db.connection)
	case server.WALLevel != "logical":
		return server, failf("the server of the connection %q has wal_level = %s; as a superuser run ALTER SYSTEM SET wal_level = logical; and restart it",
			db.connection, server.WALLevel)
	}
	return server, nil
}

func (db *database) checkReplication(ctx context.Context, server upstream.Server) error {
	err := db.TryReplication(ctx)
	if upstream.IsForbidden(err) {
		return failf("the role %s may not replicate; as a superuser run ALTER ROLE %[1]s REPLICATION; or on Amazon RDS, GRANT rds_replication TO %[1]s;", server.Role)
	}
	return db.explain(err)
}

func (db *database) warnOf(server upstream.Server) (warnings []string) {
	if server.KeepsAnyWAL {
		warnings = append(warnings, fmt.Sprintf("max_slot_wal_keep_size is unlimited on the server of the connection %q, so its disk can fill while no tine runs; "+
			"as a superuser run ALTER SYSTEM SET max_slot_wal_keep_size = '20GB'; SELECT pg_reload_conf();", db.connection))
	}
	if server.WaitsForAnyStandby {
		warnings = append(warnings, fmt.Sprintf("synchronous_standby_names has a * on the server of the connection %q, so it can take tine for a standby, "+
			"and make commits wait for it; name the standbys instead", db.connection))
	}
	return warnings
}

// readTable returns a table that can be published without harm, as it stands in this publication.
func (db *database) readTable(ctx context.Context, server upstream.Server, declared *topology.Postgres, publication string) (*upstream.Table, error) {
	name := declared.Table.Text
	table, err := db.Table(ctx, name, publication)
	switch {
	case errors.Is(err, upstream.ErrBadName):
		return nil, failf(`%q is not the name of a table; write it as in SQL, such as public.orders or public."Line Items"`, name)
	case errors.Is(err, upstream.ErrNoTable):
		known, _ := db.TableNames(ctx) // Without them there is only no hint.
		return nil, failf("the database %s has no table %s; make it with CREATE TABLE %[2]s (... PRIMARY KEY); or name another%s", server.Database, name, nearest.Hint(name, known))
	case upstream.IsForbidden(err):
		if schema, parseErr := db.SchemaOf(ctx, name); parseErr == nil {
			return nil, failf("the role %s may not use the schema %s; run GRANT USAGE ON SCHEMA %[2]s TO %[1]s;", server.Role, schema)
		}
	}
	if err != nil {
		return nil, db.explain(err)
	}
	return table, checkPublishable(table)
}

// chooseColumns returns those that a source is to read, and those that it leaves out without having said so.
func chooseColumns(table *upstream.Table, source *topology.Source) (described topology.Table, leftOut []string, err error) {
	names := source.ColumnNames()
	if names == nil {
		for _, c := range table.Columns {
			if c.IsGenerated && !slices.Contains(table.Key, c.Name) {
				leftOut = append(leftOut, c.Name)
			} else {
				names = append(names, c.Name)
			}
		}
	}
	var mistakes []string
	for _, name := range names {
		chosen, err := chooseColumn(table, name, source.Fields)
		if err != nil {
			mistakes = append(mistakes, err.Error())
		}
		described.Columns = append(described.Columns, chosen)
	}
	for _, name := range table.Key {
		if !slices.Contains(names, name) {
			mistakes = append(mistakes, fmt.Sprintf("fields must have %q, which is in the primary key of %s", name, table.Name))
		}
	}
	described.Key = table.Key
	if declared := source.Table().Key; declared != nil && !haveSameNames(declared, table.Key) {
		mistakes = append(mistakes, fmt.Sprintf("the source's key must be the primary key of %s, which is %s; leave it out", table.Name, quoteAll(table.Key)))
	}
	if mistakes != nil {
		return described, nil, errors.New(strings.Join(mistakes, "\n"))
	}
	return described, leftOut, nil
}

func haveSameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// findColumn returns nil if the table has none of that name.
func findColumn(table *upstream.Table, name string) *upstream.Column {
	if at := slices.IndexFunc(table.Columns, func(c upstream.Column) bool { return c.Name == name }); at >= 0 {
		return &table.Columns[at]
	}
	return nil
}

// chooseColumn checks a column against its field, if that is among those declared.
func chooseColumn(table *upstream.Table, name string, declared []codec.Field) (chosen topology.Column, err error) {
	c := findColumn(table, name)
	if c == nil {
		var known []string
		for _, other := range table.Columns {
			known = append(known, other.Name)
		}
		return chosen, fmt.Errorf("%s has no column %q%s", table.Name, name, nearest.Hint(name, known))
	}
	nearestType, isMapped := typeOf(c)
	chosen = topology.Column{Field: column.Field{Name: name, Type: nearestType}, PostgresType: c.Type}
	switch at := codec.Schema(declared).Find(name); {
	case c.IsGenerated:
		return chosen, fmt.Errorf("the column %q of %s is generated, and Postgres sends no such column; leave it out of fields, and compute it in a view", name, table.Name)
	case !isMapped && (at < 0 || declared[at].Type != nearestType):
		return chosen, fmt.Errorf("the column %q of %s is %s, for which tine has no type; list the other columns in fields, or declare it there as text", name, table.Name, c.Type)
	case at >= 0 && declared[at].Type != nearestType && declared[at].Type.Kind != column.Unknown:
		return chosen, fmt.Errorf("the column %q of %s is %s, so its field must be %s and not %s", name, table.Name, c.Type, nearestType, declared[at].Type)
	}
	return chosen, nil
}

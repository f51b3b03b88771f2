package postgres

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/store/upstream"
)

// The values of pg_class's columns that matter here.
const (
	kindTable       = "r"
	kindPartitioned = "p"
	persistent      = "p"
	identityKey     = "d"
	identityFull    = "f"
	identityIndex   = "i"
)

// checkPublishable refuses a table whose changes could not all be followed, or that could no longer be changed once published.
func checkPublishable(table *upstream.Table) error {
	for _, m := range table.Members {
		switch {
		case m.Kind != kindTable && m.Kind != kindPartitioned:
			return failf("%s is not a plain or a partitioned table, so Postgres sends none of its changes; follow the tables that it is made of", m.Name)
		case m.Persistence != persistent:
			return failf("%s is unlogged or temporary, so Postgres sends none of its changes; run ALTER TABLE %[1]s SET LOGGED;", m.Name)
		case m.IsHeir:
			return failf("%s inherits from %s, whose primary key then does not tell all its rows apart; follow tables that have no heirs", m.Name, table.Name)
		case len(table.Key) == 0:
			return failf("%s has no primary key, which a source needs as its key; run ALTER TABLE %[1]s ADD PRIMARY KEY (...);", table.Name)
		case !m.HasKey:
			return failf("the primary key of %s is deferrable, so it is no replica identity, and two rows can share it for a while; "+
				"make it again without DEFERRABLE", m.Name)
		case m.Kind == kindTable && m.Identity != identityKey && m.Identity != identityFull && (m.Identity != identityIndex || !m.IdentityHasKey):
			return failf("%s has no replica identity that includes its primary key; run ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT;", m.Name)
		}
	}
	return nil
}

// checkAccess refuses a table of which the role could not read and publish these columns.
func checkAccess(server upstream.Server, table *upstream.Table, declared *topology.Postgres, columns []string) error {
	alternative := fmt.Sprintf("or have the table's owner run CREATE PUBLICATION tine FOR TABLE %s; and give the source publication: tine", table.Name)
	switch {
	case slices.ContainsFunc(columns, func(name string) bool { return !findColumn(table, name).IsReadable }):
		return failf("the role %s may not read %s; run GRANT SELECT ON %[2]s TO %[1]s;", server.Role, table.Name)
	case table.IsFiltered:
		return failf("row security hides rows of %s from a copy, but not from the changes; as a superuser run ALTER ROLE %s BYPASSRLS;", table.Name, server.Role)
	case declared.Publication != "":
		return checkPublication(table, declared.Publication, columns)
	case !table.IsOwned:
		return failf("only the owner of %s may publish it; run GRANT %s TO %s; %s", table.Name, table.Owner, server.Role, alternative)
	case !server.MayCreate:
		return failf("the role %s may not make a publication; run GRANT CREATE ON DATABASE %s TO %[1]s; %[3]s", server.Role, server.Database, alternative)
	}
	return nil
}

// checkPublication refuses one that would leave out any change of these columns.
func checkPublication(table *upstream.Table, name string, columns []string) error {
	p, quoted := table.Publication, upstream.Quote(name)
	switch {
	case p == nil:
		return failf("the database has no publication %q; as the table's owner run CREATE PUBLICATION %s FOR TABLE %s;", name, quoted, table.Name)
	case !p.HasAllActions:
		return failf("the publication %q leaves some kinds of change out; run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');", name, quoted)
	case p.NamesAncestor:
		return failf("the publication %q sends the changes of %s as those of its parent; follow that, or run ALTER PUBLICATION %s SET (publish_via_partition_root = false);",
			name, table.Name, quoted)
	}
	for _, m := range table.Members {
		if m.Kind == kindTable && m.Entries == nil && !p.HasAllTables {
			return failf("the publication %q does not have %s; run ALTER PUBLICATION %s ADD TABLE %s;", name, m.Name, quoted, table.Name)
		}
		for _, e := range m.Entries {
			if e.HasFilter || e.Columns != nil && slices.ContainsFunc(columns, func(c string) bool { return !slices.Contains(e.Columns, c) }) {
				return failf("the publication %q leaves rows or columns of %s out; run ALTER PUBLICATION %s DROP TABLE %[2]s; ALTER PUBLICATION %[3]s ADD TABLE %[2]s;",
					name, table.Name, quoted)
			}
		}
	}
	return nil
}

// checkUnchanged refuses a table that no longer has the columns and the key which its source has recorded.
func checkUnchanged(table *upstream.Table, source *plan.Source) error {
	const advice = "; put the topology again, which reads the table's columns anew"
	for _, field := range source.Fields {
		switch c, recorded := findColumn(table, field.Name), source.Postgres.TypeOf(field.Name); {
		case c == nil:
			return failf("the column %q of %s has been dropped or renamed"+advice, field.Name, table.Name)
		case c.Type != recorded:
			return failf("the type of the column %q of %s has changed from %s to %s"+advice, field.Name, table.Name, recorded, c.Type)
		case c.IsGenerated:
			return failf("the column %q of %s is now generated"+advice, field.Name, table.Name)
		}
	}
	if !haveSameNames(table.Key, source.State.Columns[:source.State.KeyCount].Names()) {
		return failf("the primary key of %s has changed to %s"+advice, table.Name, quoteAll(table.Key))
	}
	return nil
}

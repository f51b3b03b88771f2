package upstream

import (
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Table is what the catalog says of one. Its names are quoted for SQL, but not those of its columns.
type Table struct {
	Name, Schema, Owner string
	// Members has the table itself, and then its partitions or other heirs at every depth.
	Members []Member
	Columns []Column
	// Key names the columns of the primary key, and is empty if there is none.
	Key []string
	// IsOwned says that the connection's role has the rights of the owner, and IsFiltered that policies hide rows from it.
	IsOwned, IsFiltered bool
	// Pages is about how large it is.
	Pages int64
	// Publication is nil if there is none of the name that was asked for.
	Publication *Publication
}

// Member is a table or one of its partitions.
type Member struct {
	OID  uint32
	Name string
	// Kind, Persistence and Identity are pg_class's relkind, relpersistence and relreplident.
	Kind, Persistence, Identity string
	// IsHeir says that it inherits from the table and is no partition.
	IsHeir bool
	// HasKey says that it has a primary key which is not deferrable, and IdentityHasKey that its replica identity is an index
	// with all of that key's columns.
	HasKey, IdentityHasKey bool
	// Storage changes when its rows do without a message: when it is rewritten, truncated, attached or detached.
	Storage string
	// Entries are those of the publication that cover it.
	Entries []PublicationEntry
}

// Column is one of a table's.
type Column struct {
	Name   string
	Number int
	// Type is its name in SQL, without a length or a precision.
	Type string
	// Base is the type of its values or their elements, under any domains. Depth counts the arrays around that.
	Base  uint32
	Depth int
	// Labels is nil unless that is an enum. They are in the order in which they were made.
	Labels                  []string
	IsGenerated, IsReadable bool
}

// Publication says which changes a database sends.
type Publication struct {
	// Version changes when it is made again, or its options are.
	Version string
	// HasAllActions says that it has inserts, updates, deletes and truncates.
	HasAllActions, HasAllTables bool
	// NamesAncestor says that it sends the table's changes as those of a table that this is a partition of.
	NamesAncestor bool
}

// PublicationEntry is a table or a schema in a publication.
type PublicationEntry struct {
	OID       uint32
	HasFilter bool
	// Columns is nil unless it has a list of them.
	Columns []string
}

// tableSQL reads only the catalog's own tables. The functions that would be shorter, such as pg_partition_tree, lock the
// user's tables, and so would wait for their migrations.
const tableSQL = `
	WITH RECURSIVE members (oid, link) AS (
		SELECT to_regclass($1)::oid, ''
		UNION ALL
		SELECT inhrelid, i.xmin::text FROM members JOIN pg_inherits i ON inhparent = members.oid),
	lineage (member, oid) AS (
		SELECT oid, oid FROM members
		UNION ALL
		SELECT member, inhparent FROM lineage JOIN pg_inherits ON inhrelid = lineage.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition),
	publication AS (SELECT xmin, * FROM pg_publication WHERE pubname = $2),
	entries AS (
		SELECT member, lineage.oid AS named, e.* FROM lineage, publication p, LATERAL (
			SELECT r.oid, prqual IS NOT NULL AS has_filter,
			       (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY(prattrs)) AS columns
			FROM pg_publication_rel r WHERE prpubid = p.oid AND prrelid = lineage.oid
			UNION ALL
			SELECT n.oid, false, NULL FROM pg_publication_namespace n
			WHERE pnpubid = p.oid AND pnnspid = (SELECT relnamespace FROM pg_class WHERE oid = lineage.oid)) e),
	entries_by_member AS (
		SELECT jsonb_object_agg(member, list) FROM (
			SELECT member, jsonb_agg(jsonb_build_object('OID', oid::bigint, 'HasFilter', has_filter, 'Columns', columns) ORDER BY oid) AS list
			FROM entries GROUP BY member) lists)
	SELECT json_build_object(
		'Name', format('%I.%I', nspname, t.relname), 'Schema', quote_ident(nspname), 'Owner', quote_ident(pg_get_userbyid(t.relowner)),
		'IsOwned', pg_has_role(t.relowner, 'USAGE'), 'IsFiltered', row_security_active(t.oid),
		'Pages', (SELECT sum(greatest((SELECT relpages FROM pg_class WHERE oid = members.oid), 0)) FROM members),
		'Key', (
			SELECT json_agg(attname ORDER BY place) FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (number, place), pg_attribute
			WHERE conrelid = t.oid AND contype = 'p' AND attrelid = t.oid AND attnum = number),
		'Members', (
			SELECT json_agg((
				SELECT json_build_object(
					'OID', c.oid::bigint, 'Name', format('%s.%I', relnamespace::regnamespace, relname),
					'Kind', relkind, 'Persistence', relpersistence, 'Identity', relreplident, 'IsHeir', c.oid <> t.oid AND NOT relispartition,
					'Storage', concat(relfilenode, ' ', link), 'HasKey', coalesce(k.indimmediate, false),
					'IdentityHasKey', EXISTS (
						SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisreplident
						AND (i.indkey::int2[])[:i.indnkeyatts - 1] @> (k.indkey::int2[])[:k.indnkeyatts - 1]),
					'Entries', (TABLE entries_by_member) -> c.oid::text)
				FROM pg_class c LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisprimary WHERE c.oid = members.oid
			) ORDER BY members.oid <> t.oid, members.oid) FROM members),
		'Columns', (
			SELECT json_agg(json_build_object(
				'Name', attname, 'Number', attnum, 'Type', format_type(atttypid, NULL), 'Base', base.oid::bigint, 'Depth', depth,
				'Labels', CASE WHEN (SELECT typtype FROM pg_type WHERE oid = base.oid) = 'e' THEN
					(SELECT coalesce(json_agg(enumlabel ORDER BY oid), '[]') FROM pg_enum WHERE enumtypid = base.oid) END,
				'IsGenerated', attgenerated <> '', 'IsReadable', has_column_privilege(t.oid, attnum, 'SELECT')) ORDER BY attnum)
			FROM pg_attribute, LATERAL (
				WITH RECURSIVE types (oid, depth, step) AS (
					SELECT atttypid, 0, 0
					UNION ALL
					SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, depth + (typtype <> 'd')::int, step + 1
					FROM types, LATERAL (SELECT * FROM pg_type WHERE oid = types.oid OFFSET 0) own
					WHERE typtype = 'd' OR typoutput = 'array_out'::regproc)
				SELECT * FROM types ORDER BY step DESC LIMIT 1) base
			WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
		'Publication', (
			SELECT json_build_object(
				'Version', concat(oid, ' ', xmin), 'HasAllActions', pubinsert AND pubupdate AND pubdelete AND pubtruncate, 'HasAllTables', puballtables,
				'NamesAncestor', pubviaroot AND t.relispartition AND (puballtables OR EXISTS (SELECT FROM entries WHERE member = t.oid AND named <> t.oid)))
			FROM publication))
	FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace WHERE t.oid = to_regclass($1)`

var (
	// ErrNoTable says that the database has none of that name.
	ErrNoTable = errors.New("no such table")
	// ErrBadName says that no table could have it.
	ErrBadName = errors.New("not the name of a table")
)

// Table reads what the catalog now says of a table, whose name is written as in SQL, and of a publication that should have it.
func (d *Database) Table(ctx context.Context, name, publication string) (*Table, error) {
	var t Table
	switch err := d.queryRow(ctx, tableSQL, []any{name, publication}, &t); {
	case errors.Is(err, pgx.ErrNoRows):
		// From PostgreSQL 16 on, to_regclass gives null for a malformed name too.
		if codeOf(d.exec(ctx, `SELECT parse_ident($1)`, name)) == pgerrcode.InvalidParameterValue {
			return nil, ErrBadName
		}
		return nil, ErrNoTable
	case codeOf(err) == pgerrcode.InvalidName, codeOf(err) == pgerrcode.SyntaxError, codeOf(err) == pgerrcode.FeatureNotSupported:
		return nil, ErrBadName
	default:
		return &t, err
	}
}

// SchemaOf returns the quoted name of the schema that a table's name starts with.
func (d *Database) SchemaOf(ctx context.Context, table string) (schema string, err error) {
	err = d.queryRow(ctx, `SELECT quote_ident(parts[cardinality(parts) - 1]) FROM parse_ident($1) parts`, []any{table}, &schema)
	return schema, err
}

// TableNames returns those of some of the tables that the role can read, for a hint.
func (d *Database) TableNames(ctx context.Context) (names []string, err error) {
	err = d.queryRow(ctx, `
		SELECT ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND has_table_privilege(oid, 'SELECT')
		AND relnamespace::regnamespace::text !~ '^(pg_catalog|information_schema|tine)$' ORDER BY 1 LIMIT 1000)`, nil, &names)
	return names, err
}

// AreVisible reports whether queries see these transactions, which a stream has sent. A commit is streamed once it is on disk, but is
// seen only a moment later, or once a synchronous standby has it. If that standby could be the stream itself, it reports true.
func (d *Database) AreVisible(ctx context.Context, xids []uint32) (visible bool, err error) {
	// A stream has only the low 32 bits of an id. The whole one is that nearest to the snapshot's.
	err = d.queryRow(ctx, `
		SELECT strpos(current_setting('synchronous_standby_names'), '*') > 0 OR NOT EXISTS (
			SELECT FROM pg_current_snapshot() snapshot, CAST(pg_snapshot_xmax(snapshot)::text AS bigint) near, unnest($1::bigint[]) low
			WHERE NOT pg_visible_in_snapshot((near + ((low - near + 2147483648) & 4294967295) - 2147483648)::text::xid8, snapshot))`, []any{xids}, &visible)
	return visible, err
}

package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// ErrDependents refuses an update that would break something that a user has built on a state's view.
var ErrDependents = errors.New("drop or change that first")

// viewColumns returns the columns of a state's view, in order: each one's name, and what it selects.
func (t *Table) viewColumns() (names []string, sources map[string]string) {
	sources = map[string]string{"_batch_id": "_batch_id"}
	for position, field := range t.Columns[:t.KeyCount+t.ValueCount] {
		names, sources[field.Name] = append(names, field.Name), columnName(position)
	}
	return append(names, "_batch_id"), sources
}

// viewSQL starts with these columns, which the state must have, and goes on with its others.
func (t *Table) viewSQL(schema string, first ...string) string {
	names, sources := t.viewColumns()
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(first, name) })
	var columns []string
	for _, name := range slices.Concat(first, names) {
		columns = append(columns, sources[name]+" AS "+quote(name))
	}
	// The subquery makes the view read-only, since the owner's cache would not see a write. It costs a reader nothing.
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s.%s AS SELECT %s FROM (SELECT * FROM %s WHERE %s) state",
		schema, quote(t.Name), strings.Join(columns, ", "), t.name, t.liveCondition("now()"))
}

// view is a state's view as an update finds it. One that nothing depends on is made anew, with the same grants.
// Otherwise it is replaced where it stands, which Postgres allows only if new columns come last and none goes.
type view struct {
	State, Name    string
	Columns, Types []string
	Dependents     []string
	// Grants are statements.
	Grants []string
}

const viewsSQL = `
	SELECT relname, format('%s.%I', $1::text, relname),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0 ORDER BY attnum),
		ARRAY(SELECT format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0 ORDER BY attnum),
		ARRAY(SELECT DISTINCT coalesce(pg_describe_object('pg_class'::regclass, ev_class, 0), pg_describe_object(classid, objid, 0))
			FROM pg_depend LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
			WHERE deptype = 'n' AND ev_class IS DISTINCT FROM v.oid
			  AND (refclassid, refobjid) IN (('pg_class'::regclass, v.oid), ('pg_type'::regclass, v.reltype)) ORDER BY 1),
		ARRAY(SELECT format('GRANT SELECT ON %s.%I TO %s %s', $1::text, relname,
				coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
			FROM aclexplode(relacl) WHERE privilege_type = 'SELECT')
	FROM pg_class v WHERE relnamespace = to_regnamespace($1) AND relkind = 'v' AND relname = ANY($2)`

// readViews returns the old version's views by state, or ErrDependents.
func (u Update) readViews(ctx context.Context, tx pgx.Tx) (map[string]view, error) {
	var names []string
	for _, t := range u.Tables {
		if !t.Internal {
			names = append(names, t.Name)
		}
	}
	found, err := collect(ctx, tx, pgx.RowToStructByPos[view], viewsSQL, viewSchema(u.Job.Name), names)
	views := map[string]view{}
	for _, v := range found {
		views[v.State] = v
		if len(v.Dependents) > 0 && !u.keepsColumnsOf(v.State) {
			return nil, fmt.Errorf("the view %s would go, or lose a column, and is used by %s; %w", v.Name, strings.Join(v.Dependents, " and "), ErrDependents)
		}
	}
	return views, err
}

// keepsColumnsOf reports whether the new version has this state, with all of its fields.
func (u Update) keepsColumnsOf(state string) bool {
	old := u.Tables[slices.IndexFunc(u.Tables, func(t *Table) bool { return t.Name == state })]
	return slices.ContainsFunc(u.States, func(next State) bool {
		for _, field := range old.Columns[:old.KeyCount+old.ValueCount] {
			if !slices.Contains(next.Columns[:next.KeyCount+next.ValueCount], field) {
				return false
			}
		}
		return next.Name == state
	})
}

// detachSQL frees the view's table to be altered or dropped.
func (v view) detachSQL() string {
	if len(v.Dependents) == 0 {
		return "DROP VIEW " + v.Name
	}
	nulls := make([]string, len(v.Columns))
	for i, name := range v.Columns {
		nulls[i] = "NULL::" + v.Types[i] + " AS " + quote(name)
	}
	return "CREATE OR REPLACE VIEW " + v.Name + " AS SELECT " + strings.Join(nulls, ", ")
}

// attachSQL has the view show a table. The zero view is made from nothing.
func (v view) attachSQL(schema string, t *Table) string {
	if len(v.Dependents) > 0 {
		return t.viewSQL(schema, v.Columns...)
	}
	return strings.Join(append([]string{t.viewSQL(schema)}, v.Grants...), ";")
}

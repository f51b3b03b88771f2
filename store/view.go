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
	for _, position := range t.ShownPositions() {
		name := t.Columns[position].Name
		names, sources[name] = append(names, name), t.valueSQL(position)
	}
	return append(names, "_batch_id"), sources
}

// viewOrder starts with these columns, which the state must have, and goes on with its others.
func (t *Table) viewOrder(first ...string) []string {
	names, _ := t.viewColumns()
	return slices.Concat(first, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(first, name) }))
}

// viewQuery selects the state's columns in this order.
func (t *Table) viewQuery(names []string) string {
	_, sources := t.viewColumns()
	var columns []string
	for _, name := range names {
		columns = append(columns, sources[name]+" AS "+quote(name))
	}
	// The subquery in FROM makes the view read-only, which it must be because the owner's cache would not see a write.
	// The one around require_generation keeps the planner from calling that function itself, which it would do with a
	// snapshot from before its wait for the view's lock.
	return fmt.Sprintf("SELECT %s FROM %s state WHERE %s AND (SELECT tine.require_generation(%d, %d))",
		strings.Join(columns, ", "), t.lookupRowsSQL(t.name), t.liveCondition("now()"), t.job, t.Generation)
}

// createViewSQL makes all that SQL reads a state through, in a schema that is new.
func (t *Table) createViewSQL(schema string) []string {
	names := t.viewOrder()
	statements := []string{fmt.Sprintf("CREATE VIEW %s.%s AS %s", schema, quote(t.Name), t.viewQuery(names))}
	if t.History == 0 {
		return statements
	}
	return append(append(statements, t.createPastSQL(schema, names)...), t.grantPastSQL(schema))
}

// view is a state's view as an update finds it, with all that its users have set on it.
//
// If it can be, it is replaced in place, which keeps those settings. Postgres allows this only if new columns come
// last and none goes. Otherwise the view is made anew, and its settings are applied to it again.
type view struct {
	State, Name    string
	Columns, Types []string
	// Dependents are the user's objects that depend on it, or on the function of its past. PastDependents are the latter.
	Dependents, PastDependents []string
	// Past names the view of its versions, or is empty.
	Past        string
	HasFunction bool
	// Options is a WITH clause, or empty.
	Options string
	// HasGrants is false if the view has only its owner's rights, and was never granted or revoked one.
	// PassedOn says that one of its grants was not made by the owner. It must be made again by the same role, so that
	// revoking that role's right still revokes it. ForeignGrantors are those as whom tine cannot do that.
	HasGrants, PassedOn bool
	ForeignGrantors     []string
	// Settings are statements, and SettingColumns has the column that each is about, or nothing.
	Settings, SettingColumns []string

	inPlace, keepsHistory bool
}

const viewsSQL = `
	SELECT relname, name,
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0 ORDER BY attnum),
		ARRAY(SELECT format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0 ORDER BY attnum),
		dependents.*, coalesce(past::regclass::text, ''), function IS NOT NULL,
		coalesce('WITH (' || array_to_string(reloptions, ', ') || ')', ''), relacl IS NOT NULL, settings.*
	FROM pg_class v LEFT JOIN LATERAL (SELECT * FROM ` + pastsSQL + ` pasts WHERE reads = v.oid LIMIT 1) own ON true,
	format('%s.%I', $1::text, relname) name, LATERAL (
		SELECT array_agg(DISTINCT object), array_agg(DISTINCT object) FILTER (WHERE refclassid = 'pg_proc'::regclass)
		FROM pg_depend LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid,
			coalesce(pg_describe_object('pg_class'::regclass, nullif(ev_class, v.oid), 0), pg_describe_object(classid, objid, 0)) object
		WHERE deptype IN ('n', 'a') AND (rulename = '_RETURN' AND ev_class IN (v.oid, past) OR classid = 'pg_proc'::regclass AND objid = function) IS NOT TRUE
		  AND (refclassid, refobjid) IN (('pg_class'::regclass, v.oid), ('pg_type'::regclass, v.reltype), ('pg_proc'::regclass, function))
	) dependents, LATERAL (
		WITH parts AS (
			SELECT 0 AS number, '' AS attname, coalesce(relacl, acldefault('r', relowner)) AS acl
			UNION ALL SELECT attnum, attname::text, attacl FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0)
		SELECT bool_or(grantor <> relowner),
			array_agg(DISTINCT grantor::regrole::text) FILTER (WHERE grantor <> relowner AND NOT (
				pg_has_role(session_user, grantor, CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
				AND has_schema_privilege(grantor, relnamespace, 'USAGE'))),
			array_agg(CASE WHEN grantor = relowner THEN statement
				ELSE format('SET LOCAL ROLE %s; %s; SET LOCAL role = %L', grantor::regrole, statement, current_setting('role')) END
				ORDER BY attname <> '', turn),
			array_agg(attname ORDER BY attname <> '', turn)
		FROM (
			SELECT 1 AS turn, relowner AS grantor, '' AS attname, format('ALTER VIEW %s OWNER TO %s', name, relowner::regrole) AS statement
			UNION ALL
			SELECT 2, relowner, attname, CASE WHEN number = 0 THEN format('COMMENT ON VIEW %s IS %L', name, description)
				ELSE format('COMMENT ON COLUMN %s.%I IS %L', name, attname, description) END
			FROM parts JOIN pg_description ON (classoid, objoid, objsubid) = ('pg_class'::regclass, v.oid, number)
			UNION ALL
			SELECT 2 + place, grantor, attname, format('GRANT %s %s ON %s TO %s %s',
				privilege_type, CASE WHEN number > 0 THEN format('(%I)', attname) END, name,
				coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
			FROM parts, aclexplode(acl) WITH ORDINALITY grants (grantor, grantee, privilege_type, is_grantable, place)
			WHERE number > 0 OR relacl IS NOT NULL
		) statements) settings
	WHERE relnamespace = to_regnamespace($1) AND relkind = 'v' AND relname = ANY($2)`

// readViews returns the views of the old tables by state. It returns ErrDependents if the next tables' views cannot
// take their place without harm to something of the user's.
func readViews(ctx context.Context, tx pgx.Tx, jobName string, old, next []*Table) (map[string]*view, error) {
	schema, oldNames := viewSchema(jobName), readableNames(old)
	found, err := collect(ctx, tx, pgx.RowToAddrOfStructByPos[view], viewsSQL, schema, oldNames)
	if err != nil {
		return nil, err
	}
	views := map[string]*view{}
	for _, v := range found {
		views[v.State] = v
		successor := tableNamed(next, v.State)
		v.keepsHistory = successor != nil && successor.History > 0
		switch {
		case !v.keepsHistory && len(v.PastDependents) > 0:
			return nil, fmt.Errorf("the function %s_as_of would go with the state's history, and is used by %s; %w", v.State, strings.Join(v.PastDependents, " and "), ErrDependents)
		case successor != nil && v.fits(tableNamed(old, v.State), successor):
			names, _ := successor.viewColumns()
			v.inPlace = len(v.Dependents) > 0 || v.PassedOn || slices.Equal(v.Columns, names)
		case len(v.Dependents) > 0:
			return nil, fmt.Errorf("the view %s would go, or lose a column, and is used by %s; %w", v.Name, strings.Join(v.Dependents, " and "), ErrDependents)
		case successor != nil && len(v.ForeignGrantors) > 0:
			return nil, fmt.Errorf("the view %s would lose a column, and has a grant by %s, as whom tine cannot grant it again; %w",
				v.Name, strings.Join(v.ForeignGrantors, " and "), ErrDependents)
		}
	}
	fresh := slices.DeleteFunc(readableNames(next), func(name string) bool { return views[name] != nil })
	taken, err := collect(ctx, tx, pgx.RowTo[string], `
		SELECT pg_describe_object('pg_class'::regclass, oid, 0) FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relname = ANY($2)`, schema, fresh)
	if len(taken) > 0 {
		return nil, fmt.Errorf("a state's view needs the name of your %s; %w", strings.Join(taken, " and "), ErrDependents)
	}
	return views, err
}

func readableNames(tables []*Table) (names []string) {
	for _, t := range tables {
		if !t.Internal {
			names = append(names, t.Name)
		}
	}
	return names
}

// fits reports whether the next table has each of the view's columns, with the same type.
func (v *view) fits(old, next *Table) bool {
	for _, field := range old.ShownFields() {
		if !slices.Contains(next.Fields(), field) {
			return false
		}
	}
	_, sources := next.viewColumns()
	return !slices.ContainsFunc(v.Columns, func(name string) bool { return sources[name] == "" })
}

// detach frees a view's table to be altered or dropped.
func (d *ddl) detach(ctx context.Context, v *view) {
	d.detachPast(ctx, v)
	if v.inPlace {
		d.emptyView(ctx, v.Name, v.Columns, v.Types)
	} else {
		d.run(ctx, "DROP VIEW "+v.Name)
	}
}

// emptyView has a view read nothing, and keep its columns.
func (d *ddl) emptyView(ctx context.Context, view string, names, types []string) {
	nulls := make([]string, len(names))
	for i, name := range names {
		nulls[i] = "NULL::" + types[i] + " AS " + quote(name)
	}
	d.run(ctx, "CREATE OR REPLACE VIEW "+view+" AS SELECT "+strings.Join(nulls, ", "))
}

// attach has a detached view show a table. If the view is nil, it makes one.
func (d *ddl) attach(ctx context.Context, schema string, t *Table, v *view) {
	names := t.viewOrder()
	switch {
	case v == nil:
		d.run(ctx, "CREATE VIEW "+schema+"."+quote(t.Name)+" AS "+t.viewQuery(names))
	case v.inPlace:
		names = t.viewOrder(v.Columns...)
		d.run(ctx, "CREATE OR REPLACE VIEW "+v.Name+" "+v.Options+" AS "+t.viewQuery(names))
	default:
		d.run(ctx, "CREATE VIEW "+v.Name+" "+v.Options+" AS "+t.viewQuery(names))
		d.restoreSettings(ctx, t, v)
	}
	d.attachPast(ctx, schema, t, v, names)
}

func (d *ddl) restoreSettings(ctx context.Context, t *Table, v *view) {
	// Default privileges have just given the new view grants that the old one may have been stripped of.
	statements := d.texts(ctx, `
		SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', $1::text, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
		FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
		WHERE oid = $1::text::regclass AND ($2 OR grantee <> relowner)`, v.Name, v.HasGrants)
	_, sources := t.viewColumns()
	for i, statement := range v.Settings {
		if about := v.SettingColumns[i]; about == "" || sources[about] != "" {
			statements = append(statements, statement)
		}
	}
	d.run(ctx, strings.Join(statements, ";"))
}

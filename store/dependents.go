package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// DependentsError says that dropping tine's tables, views or schema would drop objects of the user's with them.
type DependentsError struct {
	// Objects has the type and qualified name of each, such as "materialized view public.invoices".
	Objects []string
}

func (e *DependentsError) Error() string {
	return "these objects in Postgres depend on it: " + strings.Join(e.Objects, ", ")
}

// dependentsSQL follows pg_depend as DROP ... CASCADE does, from the relations $1 and the schema $2.
// It neither names nor goes past the views $3, which are tine's and will have been pointed at other tables.
//
// The past of a state, with its function, stays if the state's view does, and otherwise goes with whatever it reads.
// "ours" adds the parts of all these, such as row types, indexes and the rule that defines a view. Postgres also counts triggers,
// policies, statistics and other rules as parts, and drops them even without CASCADE, but tine makes none of those.
// "theirs" is all else that would go. It has an internal object's owner in its place: a view, and not the view's rule.
const dependentsSQL = `
	WITH RECURSIVE pasts AS (
		SELECT past, function, bool_and(is_dropped) AS is_dropped
		FROM (SELECT unnest($1::text[]), true UNION ALL SELECT unnest($3::text[]), false) named (name, is_dropped),
			LATERAL (SELECT * FROM ` + pastsSQL + ` pasts WHERE reads = to_regclass(name) OFFSET 0) found
		GROUP BY past, function),
	ours (classid, objid, is_dropped) AS (
		SELECT 'pg_class'::regclass::oid, to_regclass(name)::oid, true FROM unnest($1::text[]) name
		UNION SELECT 'pg_namespace'::regclass::oid, oid, true FROM pg_namespace WHERE oid = to_regnamespace(nullif($2, ''))
		UNION SELECT 'pg_class'::regclass::oid, to_regclass(name)::oid, false FROM unnest($3::text[]) name
		UNION SELECT 'pg_class'::regclass::oid, past, is_dropped FROM pasts
		UNION SELECT 'pg_proc'::regclass::oid, function, is_dropped FROM pasts
		UNION SELECT d.classid, d.objid, is_dropped FROM ours JOIN pg_depend d ON (d.refclassid, d.refobjid) = (ours.classid, ours.objid)
		WHERE d.deptype = 'i' OR d.deptype = 'a' AND d.classid <> ALL ('{pg_trigger, pg_policy, pg_statistic_ext, pg_rewrite}'::regclass[])),
	theirs (classid, objid, objsubid, is_ours, is_named) AS (
		SELECT classid, objid, 0, true, false FROM ours WHERE is_dropped
		UNION SELECT next.*, false, is_ours OR d.deptype = 'n'
		FROM theirs t
		JOIN pg_depend d ON (d.refclassid, d.refobjid) = (t.classid, t.objid) AND t.objsubid IN (0, d.refobjsubid)
		LEFT JOIN pg_depend owner ON (owner.classid, owner.objid, owner.objsubid) = (d.classid, d.objid, d.objsubid)
			AND owner.deptype = 'i' AND d.deptype = 'n' AND (owner.refclassid, owner.refobjid) <> (owner.classid, owner.objid),
		LATERAL (SELECT coalesce(owner.refclassid, d.classid), coalesce(owner.refobjid, d.objid), coalesce(owner.refobjsubid, d.objsubid))
			next (classid, objid, objsubid)
		WHERE (next.classid, next.objid) NOT IN (SELECT classid, objid FROM ours WHERE objid IS NOT NULL))
	SELECT DISTINCT (type || ' ' || identity) COLLATE "C" FROM theirs, pg_identify_object(classid, objid, objsubid)
	WHERE is_named AND identity IS NOT NULL ORDER BY 1`

// dependentsOf returns the user's objects that would be dropped with these tables and views of tine's, and with this
// schema unless it is empty. It leaves out the kept views and what depends only on them. All names are quoted as in SQL.
func dependentsOf(ctx context.Context, tx pgx.Tx, relations []string, schema string, keptViews ...string) ([]string, error) {
	// The planner overrates a recursive query, and would spend seconds on compiling it. With little work_mem it
	// would not hash the NOT IN, whose time would then grow with the square of the number of tables.
	if err := execute(ctx, tx, `SET LOCAL jit = off; SET LOCAL work_mem = '64MB'`); err != nil {
		return nil, err
	}
	return collect(ctx, tx, pgx.RowTo[string], dependentsSQL, relations, schema, keptViews)
}

// refuseAbandoning returns ErrDependents if an object of the user's depends on one of these tables, which an update is
// about to stop writing. The object would go on showing the old figures, and nothing would tell its readers.
func refuseAbandoning(ctx context.Context, tx pgx.Tx, tables []string, keptViews ...string) error {
	if len(tables) == 0 {
		return nil
	}
	dependents, err := dependentsOf(ctx, tx, tables, "", keptViews...)
	if len(dependents) > 0 {
		return fmt.Errorf("one of tine's own tables would go, and is used by %s; %w", strings.Join(dependents, " and "), ErrDependents)
	}
	return err
}

// refuseForeignOwners returns ErrDependents if one of these views has been given to a role that tine's is not a member
// of. tine could then neither change the view, nor make it again with the same owner.
func refuseForeignOwners(ctx context.Context, tx pgx.Tx, views []string) error {
	foreign, err := collect(ctx, tx, pgx.RowTo[string], `
		SELECT format('the owner of the view %s is %s', name, relowner::regrole)
		FROM unnest($1::text[]) name JOIN pg_class ON oid = to_regclass(name) WHERE NOT pg_has_role(relowner, 'USAGE') ORDER BY 1`, views)
	if len(foreign) > 0 {
		return fmt.Errorf("%s, and tine's role is not a member of it; %w", strings.Join(foreign, " and "), ErrDependents)
	}
	return err
}

// tablesWithPrefix returns the qualified names of the tables in tine's own schema that start so.
func tablesWithPrefix(ctx context.Context, db querier, prefix string) ([]string, error) {
	return collect(ctx, db, pgx.RowTo[string], `
		SELECT format('tine.%I', relname) FROM pg_class
		WHERE relnamespace = 'tine'::regnamespace AND relkind = 'r' AND starts_with('tine.' || relname, $1) ORDER BY relname`, prefix)
}

// viewsOfJob returns the qualified names of the views in a schema that read a job's tables directly.
// Unless states is nil, it returns only those that have the name of one.
func viewsOfJob(ctx context.Context, db querier, job JobID, schema string, states []string) ([]string, error) {
	return collect(ctx, db, pgx.RowTo[string], `
		SELECT format('%s.%I', $2::text, v.relname) FROM pg_class v
		WHERE v.relnamespace = to_regnamespace($2) AND v.relkind = 'v' AND ($3::text[] IS NULL OR v.relname = ANY($3)) AND (
			SELECT bool_or(starts_with('tine.' || t.relname, $1)) FROM pg_rewrite r
			JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
			JOIN pg_class t ON t.oid = d.refobjid AND t.relnamespace = 'tine'::regnamespace
			WHERE r.ev_class = v.oid)
		ORDER BY v.relname`, job.table(""), schema, states)
}

package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A state with a history has the function STATE_as_of beside its view. A function with tine's rights could not tell who
// calls it, and would hide its query from the planner. So it has the caller's rights, is inlined, and reads the state's
// past: a view of the versions, in tine's own schema. Everyone is granted that view, and it asks in each query what the
// current role may read of the state's view. So there are no grants to keep in step.

// pastsSQL has a row for each past and each relation that it reads, which include its state's view. function may be null.
// The offsets fix the order of the joins. Otherwise Postgres may search all of pg_class for each of a job's thousands of tables.
const pastsSQL = `(
	SELECT DISTINCT d.refobjid AS reads, past.oid AS past, (
		SELECT min(p.oid) FROM pg_depend f JOIN pg_proc p ON p.oid = f.objid AND p.proname ~ '_as_of$'
		WHERE (f.classid, f.refclassid, f.refobjid) = ('pg_proc'::regclass, 'pg_class'::regclass, past.oid)) AS function
	FROM pg_depend d,
		LATERAL (SELECT ev_class FROM pg_rewrite WHERE oid = d.objid OFFSET 0) r,
		LATERAL (SELECT oid, relnamespace, relname FROM pg_class WHERE oid = r.ev_class OFFSET 0) past
	WHERE (d.classid, d.refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass)
		AND past.relnamespace = 'tine'::regnamespace AND past.relname ~ '^job_[0-9]+_past_')`

// pastName outlasts updates, unlike a table's name. A state's whole name might not fit in it.
func (t *Table) pastName() string {
	digest := sha256.Sum256([]byte(t.Name))
	return t.job.table(fmt.Sprintf("past_%x", digest[:8]))
}

// pastColumns names the columns of a past. A version is current from the batch _since and before _until, and is gone from
// the time _expiry. Then come the columns of the state's view.
func pastColumns(viewColumns int) []string {
	names := []string{"_since", "_until", "_expiry"}
	for i := range viewColumns {
		names = append(names, fmt.Sprint("column_", i+1))
	}
	return names
}

var pastTypes = []string{"bigint", "bigint", "timestamptz"}

// permissionSQL is true if the current role may read these columns of a view, by their numbers, and otherwise raises.
// A LIMIT is evaluated by the planner too. So a role that is refused gets no plan, whose estimates would tell it of the rows.
func permissionSQL(view string, numbers ...string) string {
	return fmt.Sprintf("(SELECT true LIMIT tine.require_columns('%s', '{%s}'))", view, strings.Join(numbers, ","))
}

// pastQuery is that of the past of a view with these columns. Each column but the key's is checked only if a query reads
// it. The key's are checked always, since behind a check they could not use their index.
func (t *Table) pastQuery(view string, names []string) string {
	expiry := "'infinity'::timestamptz"
	if t.Expires() {
		expiry = t.expiry()
	}
	// The planner must not use the index of batches, most of which a lookup would read. So the first column is no plain
	// one and, as in soughtVersionsSQL, the key is named in two comparisons.
	columns := []string{"_batch_id + 0", fmt.Sprintf(`coalesce((
		SELECT _batch_id FROM %s WHERE _key >= version._key AND _key <= version._key AND _batch_id > version._batch_id
		ORDER BY _key, _batch_id LIMIT 1), %d)`, t.versions(), int64(math.MaxInt64)), expiry}
	_, sources := t.viewColumns()
	var keyNumbers []string
	for i, name := range names {
		if number := strconv.Itoa(i + 1); t.Key().Find(name) >= 0 {
			columns, keyNumbers = append(columns, sources[name]), append(keyNumbers, number)
		} else {
			columns = append(columns, fmt.Sprintf("CASE WHEN %s THEN %s END", permissionSQL(view, number), sources[name]))
		}
	}
	// tine.histories names a table as one generation does, so an older snapshot could not tell how far back the history goes.
	return fmt.Sprintf("SELECT %s FROM %s version WHERE NOT _gone AND %s AND (SELECT tine.require_generation(%d, %d))",
		strings.Join(columns, ", "), t.lookupRowsSQL(t.versions()), permissionSQL(view, keyNumbers...), t.job, t.generation)
}

func (t *Table) functionName(schema string) string { return schema + "." + quote(t.Name+"_as_of") }

// createPastSQL makes or replaces the past of a view that has these columns, and its function.
//
// The ORDER BY sorts nothing. It keeps the query a subquery, into which conditions are still pushed. If batch_id comes
// from another table of the caller's query, each batch is then checked once, and even if it has no rows.
func (t *Table) createPastSQL(schema string, names []string) []string {
	past, view, columns := t.pastName(), schema+"."+quote(t.Name), pastColumns(len(names))
	at := fmt.Sprintf("(SELECT tine.require_history(%d, '%s', batch_id))", t.job, t.Name)
	// The planner would take a comparison with null for false, and leave the check out with the rest.
	conditions := at + " IS NOT NULL AND _since <= coalesce(batch_id, 0) AND _until > coalesce(batch_id, 0)"
	if t.Expires() {
		conditions += " AND _expiry > " + at
	}
	return []string{
		fmt.Sprintf("CREATE OR REPLACE VIEW %s (%s) AS %s", past, strings.Join(columns, ", "), t.pastQuery(view, names)),
		fmt.Sprintf(`CREATE OR REPLACE FUNCTION %s(batch_id bigint) RETURNS SETOF %s LANGUAGE sql STABLE PARALLEL SAFE
			BEGIN ATOMIC SELECT %s FROM %s WHERE %s ORDER BY 0 + 0; END`,
			t.functionName(schema), view, strings.Join(columns[len(pastTypes):], ", "), past, conditions),
		"GRANT SELECT ON " + past + " TO PUBLIC",
	}
}

// grantPastSQL is for a new function, which default privileges may have kept from the state's readers.
func (t *Table) grantPastSQL(schema string) string {
	return "GRANT EXECUTE ON FUNCTION " + t.functionName(schema) + "(bigint) TO PUBLIC"
}

// dropPasts drops the pasts that read any of these relations, and their functions.
func (d *ddl) dropPasts(ctx context.Context, relations ...string) {
	for _, statement := range d.texts(ctx, `
		SELECT DISTINCT concat('DROP FUNCTION ' || function::regprocedure || ';', 'DROP VIEW ' || past::regclass) FROM `+pastsSQL+` pasts
		WHERE reads = ANY(ARRAY(SELECT to_regclass(name)::oid FROM unnest($1::text[]) name))`, relations) {
		d.run(ctx, statement)
	}
}

// detachPast frees the versions of a view's table to be altered or dropped.
func (d *ddl) detachPast(ctx context.Context, v *view) {
	switch {
	case v.Past == "":
	case v.inPlace && v.keepsHistory:
		d.emptyView(ctx, v.Past, pastColumns(len(v.Columns)), slices.Concat(pastTypes, v.Types))
	default:
		d.dropPasts(ctx, v.Name)
	}
}

// attachPast comes once a table's view has been attached with these columns. v is the view as it was before, or nil.
// A function of the user's that has the name is left as it is.
func (d *ddl) attachPast(ctx context.Context, schema string, t *Table, v *view, names []string) {
	if t.History == 0 {
		return
	}
	statements := t.createPastSQL(schema, names)
	if v == nil || !v.inPlace || !v.HasFunction {
		d.dropPasts(ctx, t.pastName()) // One is left if the user has renamed the state's view.
		if len(d.texts(ctx, `SELECT proname::text FROM pg_proc WHERE oid = to_regprocedure($1)`, t.functionName(schema)+"(bigint)")) > 0 {
			d.run(ctx, "DROP VIEW IF EXISTS "+t.pastName())
			return
		}
		statements = append(statements, t.grantPastSQL(schema))
	}
	d.run(ctx, strings.Join(statements, ";"))
}

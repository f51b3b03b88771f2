package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
)

// role makes a role for the test, and returns its name.
func (n server) role() string {
	name := "role_" + strings.ToLower(rand.Text())
	conn := n.session("CREATE ROLE " + name)
	n.t.Cleanup(func() {
		_, err := conn.Exec(context.Background(), "DROP OWNED BY "+name+"; DROP ROLE "+name)
		check(n.t, err)
	})
	return name
}

// viewSettings spells all that users can set on the view of the state totals, and on its columns key and total.
func (n server) viewSettings() (settings string) {
	check(n.t, n.session("").QueryRow(n.t.Context(), `
		SELECT concat_ws(' | ', relowner::regrole, coalesce(relacl, acldefault('r', relowner)), reloptions, obj_description(oid, 'pg_class'), (
			SELECT string_agg(concat_ws(' ', attname, attacl, col_description(attrelid, attnum)), ', ' ORDER BY attname)
			FROM pg_attribute WHERE attrelid = v.oid AND attname IN ('key', 'total')))
		FROM pg_class v WHERE oid = 'tine_t.totals'::regclass`).Scan(&settings))
	return settings
}

func TestViewsKeepTheirSettingsThroughEveryUpdate(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"none": `ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO REVOKED`,
		"all": `
			ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO REVOKED;
			GRANT SELECT ON tine_t.totals TO REVOKED;
			REVOKE ALL ON tine_t.totals FROM REVOKED;
			GRANT SELECT (total, gone) ON tine_t.totals TO READER WITH GRANT OPTION;
			GRANT REFERENCES ON tine_t.totals TO READER;
			GRANT SELECT (key) ON tine_t.totals TO PUBLIC;
			COMMENT ON VIEW tine_t.totals IS 'it''s \ billed';
			COMMENT ON COLUMN tine_t.totals.total IS 'in cents';
			COMMENT ON COLUMN tine_t.totals.gone IS 'soon';
			ALTER VIEW tine_t.totals SET (security_barrier)`,
		"grants passed on": `
			GRANT USAGE ON SCHEMA tine_t TO READER;
			GRANT SELECT, REFERENCES ON tine_t.totals TO READER WITH GRANT OPTION;
			SET ROLE READER;
			GRANT SELECT ON tine_t.totals TO REVOKED;
			GRANT REFERENCES (key) ON tine_t.totals TO REVOKED;
			RESET ROLE`,
		"an owner": `ALTER VIEW tine_t.totals OWNER TO READER; GRANT SELECT ON tine_t.totals TO REVOKED`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startWith(t, summing("{total: sum(n), gone: max(n)}"))
			n.session(strings.NewReplacer("REVOKED", n.role(), "READER", n.role()).Replace(settings))
			before := n.viewSettings()
			n.update(totalsOf(keyAndNumber, "{filter: n > 0}, ", "{total: sum(n), gone: max(n)}"), catalog.UpdateRequest{})
			want(t, n.viewSettings(), before)
			n.update(summing("{least: min(n), total: sum(n), gone: max(n)}"), catalog.UpdateRequest{})
			want(t, n.viewSettings(), before)
			n.update(summing("{total: sum(n)}"), catalog.UpdateRequest{Discard: true})
			want(t, n.viewSettings(), before)
			n.update(summing("{total: count(*)}"), rebuilding)
			want(t, n.rebuilt().Version, 5)
			want(t, n.viewSettings(), before)
			n.session(`DROP VIEW tine_t.totals`) // A role cannot be dropped while it has a grant that another passed on.
		})
	}
}

func TestAnUpdateLeavesWhatUsersHavePutOnOrBesideAView(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.session(`CREATE VIEW tine_t.sums AS SELECT 1 AS key; CREATE RULE quiet AS ON DELETE TO tine_t.totals DO INSTEAD NOTHING`)
	_, err := n.tryUpdate(summing("{most: max(n)}"), catalog.UpdateRequest{Discard: true})
	wantError(t, err, joberr.ErrConflict, "rule quiet")
	_, err = n.tryUpdate(strings.Replace(summing("{total: sum(n)}"), "{output: changes}", "{partition_persist: {state: sums, key: [key]}}", 1), catalog.UpdateRequest{DryRun: true})
	wantError(t, err, joberr.ErrConflict, "needs the name of your view tine_t.sums")
	n.update(summing("{most: max(n), total: sum(n)}"), catalog.UpdateRequest{})
	n.wantCount(1, `pg_rules WHERE rulename = 'quiet'`)
}

func TestAnUpdateIsRefusedIfAGrantCannotBeMadeAgainByItsGrantor(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n), gone: max(n)}"))
	grantor := n.role()
	n.session(strings.ReplaceAll(`
		GRANT USAGE ON SCHEMA tine_t TO GRANTOR; GRANT SELECT ON tine_t.totals TO GRANTOR WITH GRANT OPTION;
		SET ROLE GRANTOR; GRANT SELECT ON tine_t.totals TO PUBLIC; RESET ROLE;
		REVOKE USAGE ON SCHEMA tine_t FROM GRANTOR`, "GRANTOR", grantor))
	_, err := n.tryUpdate(summing("{total: sum(n)}"), catalog.UpdateRequest{Discard: true})
	wantError(t, err, joberr.ErrConflict, "a grant by "+grantor)
	n.update(summing("{total: sum(n), gone: max(n), least: min(n)}"), catalog.UpdateRequest{})
}

func TestAnOldSnapshotNeverSeesARebuiltStateAsEmpty(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	const read = `SELECT coalesce(sum(total), 0)::bigint FROM tine_t.totals`
	snapshot := "SET ROLE " + n.role()
	snapshot = "GRANT USAGE ON SCHEMA tine_t TO PUBLIC; GRANT SELECT ON tine_t.totals TO PUBLIC; COMMIT; " + snapshot + "; COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"
	kept, rebuilt := n.session(snapshot), n.session(snapshot)

	n.update(summing("{total: sum(n), most: max(n)}"), catalog.UpdateRequest{})
	var total int64
	check(t, kept.QueryRow(t.Context(), read).Scan(&total))
	want(t, total, 1)
	check(t, kept.Close(t.Context()))

	n.update(summing("{total: sum(n * 10), most: max(n)}"), rebuilding)
	want(t, n.rebuilt().Version, 3)
	refusal, refused := errors.AsType[*pgconn.PgError](rebuilt.QueryRow(t.Context(), read).Scan(&total))
	want(t, refused && refusal.Code == pgerrcode.SerializationFailure, true)
	_, err := rebuilt.Exec(t.Context(), "ROLLBACK")
	check(t, err)
	check(t, rebuilt.QueryRow(t.Context(), read).Scan(&total))
	want(t, total, 10)
}

func TestAnOldSnapshotNeverSeesANewValueUnfilled(t *testing.T) {
	t.Parallel()
	n := startWith(t, summing("{total: sum(n)}"))
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	reader := n.session(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT`)
	n.update(summing("{total: sum(n), label: upper(key) || count(*)::text}"), catalog.UpdateRequest{})
	_, err := reader.Exec(t.Context(), `SELECT label FROM tine_t.totals`)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	want(t, refused && refusal.Code == pgerrcode.SerializationFailure, true)
}

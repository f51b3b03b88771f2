package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

// newPlainFixture works as a role that may only create schemas in its database.
func newPlainFixture(t *testing.T) *fixture {
	role, password := "tine_test_"+strings.ToLower(rand.Text()), rand.Text()
	adminURL := pgtest.Database(t)
	admin := connect(t, adminURL)
	_, err := admin.Exec(t.Context(), fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT CREATE ON DATABASE %s TO %[1]s`,
		role, password, admin.Config().Database))
	check(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(context.Background(), fmt.Sprintf(`DROP OWNED BY %s; DROP ROLE %[1]s`, role))
		check(t, err)
	})
	address, err := url.Parse(adminURL)
	check(t, err)
	query := address.Query()
	query.Set("user", role)
	query.Set("password", password)
	address.RawQuery = query.Encode()
	f := &fixture{Store: open(t, address.String()), t: t, url: address.String()}
	f.create("job", counts)
	return f
}

// frozen begins a transaction as the fixture's server, and goes no further.
func (f *fixture) frozen(sql string) pgx.Tx {
	f.t.Helper()
	conn, err := pgx.ConnectConfig(f.t.Context(), f.owners.Config().ConnConfig)
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	tx, err := conn.Begin(f.t.Context())
	check(f.t, err)
	_, err = tx.Exec(f.t.Context(), sql)
	check(f.t, err)
	return tx
}

func (f *fixture) expire() {
	f.exec(fmt.Sprintf(`UPDATE tine.nodes SET seen_at = now() - interval '1 minute' WHERE id = %d`, f.node))
}

func TestTakeoverEndsAFrozenOwner(t *testing.T) {
	t.Parallel()
	f, ctx := newPlainFixture(t), t.Context()
	commit := f.frozen(fmt.Sprintf(`SELECT tine.fence(1, 1, %d, 0, 5, now(), 0, 0, 1, 0, 0, NULL)`, f.claim.token))
	f.expire()
	grant, err := open(t, f.url).Claim(ctx, f.job.ID, 1)
	check(t, err)
	if grant.Start.BatchID != 0 || commit.Commit(ctx) == nil {
		t.Fatalf("the frozen commit went through; the claim starts after batch %d", grant.Start.BatchID)
	}
}

func TestAppendEndsAFrozenAppender(t *testing.T) {
	t.Parallel()
	f, ctx := newPlainFixture(t), t.Context()
	other := open(t, f.url)
	for i, keys := range [][]Key{nil, {testKey("k", 0, 0)}} {
		frozen := f.frozen(`SELECT tine.append(1, 1, 3, 0, 0, '', 1000, NULL, NULL, NULL, NULL, NULL)`)
		if i > 0 {
			f.expire() // It need not be: the first is ended for keeping its backend waiting.
		}
		firstID, _, err := other.Append(ctx, f.run(1, keys...))
		check(t, err)
		if firstID != BatchID(i+1) || frozen.Commit(ctx) == nil {
			t.Fatalf("the frozen append went through; the next got batch %d", firstID)
		}
	}
}

func TestOthersSessionsAreNeverEnded(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	user := connect(t, f.url)
	_, err := user.Exec(ctx, `BEGIN; SELECT FROM tine.progress FOR UPDATE`)
	check(t, err)
	attempts := 0
	check(t, f.retryOnLock(ctx, "tine.progress", 1, func() error {
		attempts++
		if attempts > 1 {
			return nil
		}
		_, err := f.reads.Exec(ctx, `SELECT FROM tine.progress FOR UPDATE NOWAIT`)
		return err
	}))
	_, err = user.Exec(ctx, `COMMIT`)
	check(t, err)
}

func TestClaimEndsWithTheEra(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	f.exec(`ALTER TABLE tine.progress RENAME TO lost;
		CREATE TABLE tine.progress (LIKE tine.lost INCLUDING ALL); INSERT INTO tine.progress TABLE tine.lost`)
	wantError(t, f.commit(Changes{}), ErrFenced)
	f.reclaim()
	check(t, f.commit(Changes{}))
}

func TestStrikesNeedTheSameTrialInARow(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`UPDATE tine.counters SET accepted = 9`)
	var got []int
	for _, trial := range []Presence{
		{}, {TrialJob: 1, TrialBatch: 4}, {TrialJob: 1, TrialBatch: 4}, {TrialJob: 1, TrialBatch: 5}, {TrialJob: 2, TrialBatch: 5},
	} {
		check(t, f.Heartbeat(ctx, func(p *Presence) { *p = trial }))
		f.expire()
		f.Close()
		f.Store = open(t, f.url)
		grant, err := f.Claim(ctx, 1, 1)
		check(t, err)
		got = append(got, grant.Deaths, grant.Strikes)
	}
	if fmt.Sprint(got) != "[1 0 2 1 3 2 4 1 5 0]" {
		t.Fatalf("got deaths and strikes %v", got)
	}
}

func TestOwnMistakeIsNoOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	_, err := collect(t.Context(), f.reads, pgx.RowTo[int64], `SELECT $1::bigint`, struct{}{})
	if err == nil || errors.Is(err, ErrUnavailable) {
		t.Fatalf("a value that cannot be encoded gave %v", err)
	}
	_, err = collect(t.Context(), f.reads, pgx.RowTo[bool], `SELECT pg_terminate_backend(pg_backend_pid())`)
	wantError(t, err, ErrUnavailable)
	f.Close()
	wantError(t, f.Ping(t.Context()), ErrUnavailable)
}

// A server has no lease during its first heartbeat, and with track_activities off its transaction shows no start.
func TestYoungTransactionIsNoOrphan(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	other := open(t, f.url)
	f.expire()
	young := f.frozen(`SET track_activities = off; SELECT pg_current_xact_id()`)
	check(t, other.EndOrphans(t.Context()))
	_, err := young.Exec(t.Context(), `SELECT`)
	check(t, err)
}

func TestNodeStartsThoughItsFirstHeartbeatIsEnded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	f.exec(`CREATE SEQUENCE public.attempts;
		CREATE FUNCTION public.end_first() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('public.attempts') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10); END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER end_first BEFORE INSERT ON tine.nodes FOR EACH ROW EXECUTE FUNCTION public.end_first()`)
	open(t, f.url)
	attempts, err := collect(t.Context(), f.reads, pgx.RowTo[int64], `SELECT last_value FROM public.attempts`)
	if err != nil || attempts[0] != 2 {
		t.Fatalf("got %v attempts, and %v", attempts, err)
	}
}

// The server lives on, but has lost the connection of a transaction that Postgres still has open.
func TestStrandedTransactionIsEndedWithoutTrackActivities(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	stranded := f.frozen(`SET track_activities = off; UPDATE tine.progress SET committed = 5`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	grant, err := f.Claim(ctx, f.job.ID, 1)
	check(t, err)
	if grant.Start.BatchID != 0 || stranded.Commit(ctx) == nil {
		t.Fatalf("the stranded commit went through; the claim starts after batch %d", grant.Start.BatchID)
	}
}

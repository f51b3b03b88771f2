package postgres_test

import (
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/tine-stream/tine/store/embedded"
	"github.com/tine-stream/tine/store/pgtest"
)

// newWorldOnOwnServer has the user's database on a server with these settings, in which no other test writes. tine is not started.
func newWorldOnOwnServer(t *testing.T, statements string, settings ...string) *world {
	w := newStoppedWorld(t, "")
	server, err := embedded.Start(t.Context(), embedded.Options{
		Dir: t.TempDir(), BinDir: os.Getenv("TINE_POSTGRES_BIN"), Mirror: os.Getenv("TINE_POSTGRES_MIRROR"), Settings: settings, Logger: slog.New(slog.DiscardHandler),
	})
	w.check(err)
	t.Cleanup(func() { w.check(server.Stop()) })
	w.appURL, w.app = server.URL(), connect(t, server.URL())
	w.sql(statements)
	return w
}

func TestAServerWithoutLogicalWALIsRefusedWithTheStatement(t *testing.T) {
	w := newWorldOnOwnServer(t, shopTables, "wal_level=replica")
	w.start()
	w.send(http.StatusUnprocessableEntity, http.MethodPut, job, shop, "has wal_level = replica", "ALTER SYSTEM SET wal_level = logical;")
}

func TestOneTableIsCopiedAgainOnAServerWithOneWALSender(t *testing.T) {
	w := newWorldOnOwnServer(t, shopTables, "max_wal_senders=1")
	w.start()
	// The check of each table takes the one sender for a moment, and the next may come too soon after it.
	w.await("the topology to be taken", func() bool {
		status, _ := w.request(http.MethodPut, job, shop)
		return status == http.StatusCreated
	})
	w.wantSame("revenue", revenue)
	w.sql(`TRUNCATE orders; INSERT INTO orders VALUES (7, 1, 'paid', 70); UPDATE customers SET country = 'es'`)
	w.wantSame("revenue", revenue)
}

func TestASlotIsLimitedWhileTinesOwnDatabaseIsAway(t *testing.T) {
	w := newWorldOnOwnServer(t, shopTables)
	w.maxSlotLag = 2 << 20
	w.start()
	w.create(shop)
	w.wantSame("revenue", revenue)
	w.sql(`CREATE TABLE other (filler text)`)
	w.await("the slot to be known", func() bool {
		_, metrics := w.request(http.MethodGet, "/metrics", "")
		return regexp.MustCompile(`tine_connector_retained_wal_bytes{.*} [1-9]`).MatchString(metrics)
	})
	// A database cannot be closed from within.
	admin, own := connect(t, pgtest.Database(t)), w.askOf(connect(t, w.config.DatabaseURL), `SELECT current_database()`)
	for _, statement := range []string{
		`ALTER DATABASE ` + own + ` ALLOW_CONNECTIONS false`, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '` + own + `'`,
	} {
		_, err := admin.Exec(t.Context(), statement)
		w.check(err)
	}
	w.sql(`UPDATE orders SET total = total * 2;` + busy)
	w.await("the slot to be dropped", func() bool { return w.holdings() == "0 1" })
	_, err := admin.Exec(t.Context(), `ALTER DATABASE `+own+` ALLOW_CONNECTIONS true`)
	w.check(err)
	w.await("a read", func() bool {
		status, _ := w.request(http.MethodGet, job+"/states/revenue?fresh=true", "")
		return status == http.StatusOK
	})
	w.wantSame("revenue", revenue)
}

func TestATransactionThatIsStreamedBeforeItIsVisibleIsNotSeenInPart(t *testing.T) {
	w := newWorldOnOwnServer(t, `
		CREATE TABLE live (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE old PARTITION OF live DEFAULT; INSERT INTO live VALUES (1);
		CREATE TABLE archive (id int PRIMARY KEY)`, "synchronous_standby_names=absent", "synchronous_commit=local")
	w.start()
	w.create(follow("live", "archive") + "views: {ids: select id from live union all select id from archive}")
	before := w.wantSame("ids", `TABLE live`)
	mover, moved := connect(t, w.appURL), make(chan error, 1)
	go func() {
		_, err := mover.Exec(t.Context(), `SET synchronous_commit = on; INSERT INTO archive TABLE old; DROP TABLE old`)
		moved <- err
	}()
	const waiting = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	w.await("the commit to wait for the standby", func() bool { return w.ask(`SELECT count(*) `+waiting) == "1" })
	w.awaitIdleStream()
	if accepted := w.job().AcceptedBatchID; accepted != before.BatchID {
		t.Errorf("the job has taken batch %d, which has the new row and still the dropped one", accepted)
	}
	w.sql(`SELECT pg_cancel_backend(pid) ` + waiting)
	w.check(<-moved)
	w.wantSame("ids", `TABLE archive`)
}

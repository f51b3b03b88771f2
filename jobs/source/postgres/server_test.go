package postgres_test

import (
	"log/slog"
	"net/http"
	"os"
	"testing"

	"github.com/tine-stream/tine/store/embedded"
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

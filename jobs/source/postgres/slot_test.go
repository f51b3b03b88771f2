package postgres_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/jobs/connector"
)

// busy writes a few megabytes of WAL, in a table that no source follows.
const busy = `CREATE TABLE IF NOT EXISTS other (filler text); INSERT INTO other SELECT repeat('x', 1000) FROM generate_series(1, 3000)`

func TestTheSlotAdvancesWhileOnlyOtherTablesChange(t *testing.T) {
	w := newShop(t)
	batch := w.job().AcceptedBatchID
	w.sql(busy)
	written := w.ask(`SELECT pg_current_wal_lsn()`)
	w.await("the slot to advance", func() bool {
		return w.ask(`SELECT confirmed_flush_lsn >= $1::text::pg_lsn `+ownSlots, written) == "true"
	})
	if now := w.job().AcceptedBatchID; now != batch {
		t.Errorf("the job has gone from batch %d to %d", batch, now)
	}
	w.send(http.StatusOK, http.MethodGet, "/metrics", "", `tine_connector_retained_wal_bytes{connector="orders",kind="postgres"`, "tine_connector_lag{")
}

func TestThePublicationKeepsTheUserFromNothing(t *testing.T) {
	w := newShop(t)
	if lists := w.ask(`SELECT count(prattrs) + count(prqual) FROM pg_publication_rel`); lists != "0" {
		t.Errorf("the publication has %s column lists or filters", lists)
	}
	w.sql(`ALTER TABLE customers REPLICA IDENTITY NOTHING`)
	w.awaitStatus("failed", "ALTER TABLE public.customers REPLICA IDENTITY DEFAULT")
	w.sql(`UPDATE customers SET country = 'es'`)
	w.sql(`ALTER TABLE customers REPLICA IDENTITY DEFAULT`)
	w.wantSame("revenue", revenue)

	// Nor does a failure of one table hide that of another.
	w.sql(`ALTER TABLE orders RENAME TO former`)
	w.awaitStatus("failed", "has no table public.orders")
	w.sql(`ALTER TABLE former REPLICA IDENTITY NOTHING; DELETE FROM former; ALTER TABLE customers DROP CONSTRAINT customers_pkey`)
	w.await("the publication to go", func() bool { return w.holdings() == "1 0" })
}

func TestACopyGivesWayToASessionThatWaitsForItsTable(t *testing.T) {
	w := newWorld(t, `CREATE TABLE wide (id int PRIMARY KEY, filler text); INSERT INTO wide SELECT i, repeat('x', 1000) FROM generate_series(1, 40000) i`)
	// The copy stops at its first chunk, for as long as this lock is held.
	own := connect(t, w.config.DatabaseURL)
	_, err := own.Exec(t.Context(), `BEGIN; LOCK tine.stages IN SHARE MODE`)
	w.check(err)
	w.create(follow("wide"))
	w.await("the copy to lock the table", func() bool {
		return w.ask(`SELECT count(*) > 0 FROM pg_locks WHERE relation = 'wide'::regclass AND mode = 'AccessShareLock' AND pid IN (SELECT active_pid `+ownSlots+
			` UNION SELECT pid FROM pg_stat_activity WHERE backend_type = 'walsender' AND datname = current_database())`) == "true"
	})
	if first := w.read("wide"); !first.Copying || string(first.Rows) != "[]" {
		t.Errorf("during the copy, a read gives %+v", first)
	}
	w.sql(`TRUNCATE wide; INSERT INTO wide VALUES (1, 'one')`)
	_, err = own.Exec(t.Context(), `ROLLBACK`)
	w.check(err)
	w.wantTable("wide")
}

func TestASlotThatIsTooFarBehindIsDropped(t *testing.T) {
	w := newShop(t)
	w.send(http.StatusOK, http.MethodPost, job+"/job/pause", "")
	w.maxSlotLag = 1 << 20
	w.start()
	w.sql(`UPDATE orders SET total = total * 2; DELETE FROM orders WHERE id = 1;` + busy)
	w.await("the slot to be dropped", func() bool { return w.holdings() == "0 1" })
	w.awaitStatus("retrying", "--max-slot-lag")
	w.maxSlotLag = 0 // Other tests write WAL too.
	w.start()
	w.send(http.StatusOK, http.MethodPost, job+"/job/resume", "")
	w.wantSame("revenue", revenue)
}

func TestAPausedJobCatchesUpWithoutACopy(t *testing.T) {
	w := newShop(t)
	w.send(http.StatusOK, http.MethodPost, job+"/job/pause", "")
	w.sql(`UPDATE orders SET total = total * 2`)
	w.send(http.StatusGatewayTimeout, http.MethodGet, job+"/states/revenue?fresh=true&timeout=1s", "", "paused")
	w.send(http.StatusOK, http.MethodPost, job+"/job/resume", "")
	w.wantSame("revenue", revenue)
	w.wantCopies("orders", 1)
}

func TestAfterALostSlotOnlyTheDifferenceIsPassedOn(t *testing.T) {
	w := newWorld(t, shopTables)
	w.create(follow("orders") + "streams: {s: {from: orders, steps: [{map: {id: id}}, {output: ids}]}}")
	w.wantTable("orders")
	w.stop()
	w.dropSlot()
	w.sql(`DELETE FROM orders WHERE id = 1; UPDATE orders SET total = 0 WHERE id = 2; INSERT INTO orders VALUES (4)`)
	w.start()
	w.wantTable("orders")
	if got := strings.Join(w.feed("/outputs/ids")[3:], ""); got != `{"id":2}{"id":4}` {
		t.Errorf("the stream has then seen %s", got)
	}
}

func TestASlotThatIsAheadOfTheJobLeadsToACopy(t *testing.T) {
	w := newShop(t)
	w.stop()
	w.sql(`DELETE FROM orders WHERE id = 1`)
	w.await("the slot to be moved", func() bool {
		_, err := w.app.Exec(t.Context(), `SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) `+ownSlots)
		return err == nil
	})
	w.start()
	w.wantSame("revenue", revenue)
}

func TestARebuildFromASweptLogEndsWithACopy(t *testing.T) {
	w := newWorld(t, shopTables)
	w.create(shop + "retain: 1s")
	w.wantSame("revenue", revenue)
	w.await("the log to be swept", func() bool {
		_, answer := w.request(http.MethodPut, job+"?rebuild=true&dry_run=true", shop)
		return strings.Contains(answer, "no longer reaches back")
	})
	w.update("?rebuild=true&discard=true", shop)
	w.wantSame("revenue", revenue)
}

func TestNothingIsLeftBehindEvenIfTheDatabaseIsAway(t *testing.T) {
	const pushed = "  pushed: {fields: {n: int}}\n"
	for name, remove := range map[string]func(*world){
		"the topology": func(w *world) { w.send(http.StatusNoContent, http.MethodDelete, job, "") },
		"the sources": func(w *world) {
			w.send(http.StatusOK, http.MethodPut, job+"?discard=true", follow("orders")+pushed, "stay as they were recorded")
			w.update("?discard=true", "sources:\n"+pushed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, shopTables)
			w.create(follow("orders", "customers") + pushed)
			w.wantTable("orders")
			own, database := connect(t, w.config.DatabaseURL), w.ask(`SELECT current_database()`)
			_, err := own.Exec(t.Context(), `ALTER DATABASE `+database+` ALLOW_CONNECTIONS false`)
			w.check(err)
			w.sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'tine%'`)
			w.awaitStatus("retrying", "not currently accepting connections")
			w.send(http.StatusOK, http.MethodPost, job+"/sources/pushed?wait=true", `{"n": 1}`)
			remove(w)
			w.start()
			if held := w.holdings(); held != "1 1" {
				t.Fatalf("the database has %s slots and publications", held)
			}
			_, err = own.Exec(t.Context(), `ALTER DATABASE `+database+` ALLOW_CONNECTIONS true`)
			w.check(err)
			w.await("the slot and the publication to go", func() bool { return w.holdings() == "0 0" })
		})
	}
}

func TestAServerWithoutTheConnectionSaysWhichSlotIsLeft(t *testing.T) {
	w := newShop(t)
	w.config.Connections = connector.Connections{}
	w.start()
	w.awaitStatus("failed", "start it with --connection app=")
	slot := w.ask(`SELECT slot_name ` + ownSlots)
	w.await("the warning", func() bool { return strings.Contains(w.logged.String(), `of this name there" slot=`+slot) })
}

func TestASourceThatIsAddedOrRemovedLeavesTheOthersAlone(t *testing.T) {
	w := newWorld(t, shopTables)
	w.create(follow("orders"))
	w.wantTable("orders")
	w.update("", shop)
	w.wantSame("revenue", revenue)
	w.update("?discard=true", follow("orders"))
	w.sql(`UPDATE customers SET country = 'es'; DELETE FROM orders WHERE id = 1`)
	w.wantTable("orders")
	if published := w.ask(`SELECT string_agg(tablename, ' ') FROM pg_publication_tables`); published != "orders" {
		t.Errorf("the publication has %s", published)
	}
	w.update("?rebuild=true", shop)
	w.wantSame("revenue", revenue)
	w.wantCopies("orders", 1)
}

func TestASessionThatOutlastsTheSlotAndThePublicationIsEnded(t *testing.T) {
	w := newShop(t)
	slot := w.ask(`SELECT slot_name ` + ownSlots)
	w.send(http.StatusNoContent, http.MethodDelete, job, "")
	w.await("the slot and the publication to go", func() bool { return w.holdings() == "0 0" })
	// This is what a server holds that has frozen in the copy of one table.
	frozen := connect(t, w.appURL)
	w.askOf(frozen, `SELECT pg_create_logical_replication_slot($1, 'pgoutput', true)`, slot+"_copy")
	_, _ = frozen.Exec(t.Context(), `SET application_name = `+slot) // It may be ended before it has answered.
	w.await("the temporary slot to go", func() bool { return w.holdings() == "0 0" })
}

// awaitIdleStream returns once the stream has been sent all that is written, and tine has since had the time for a few ticks.
func (w *world) awaitIdleStream() {
	w.Helper()
	const stream = `FROM pg_stat_replication WHERE pid = (SELECT active_pid ` + ownSlots + `)`
	written := w.ask(`SELECT pg_current_wal_flush_lsn()`)
	w.await("the stream to be sent", func() bool { return w.ask(`SELECT sent_lsn >= $1::text::pg_lsn `+stream, written) == "true" })
	for range 3 {
		last := w.ask(`SELECT reply_time ` + stream)
		w.await("tine to answer", func() bool { return w.ask(`SELECT reply_time `+stream) != last })
	}
}

func TestAStreamThatWaitsForTheBacklogStillWatchesItsDatabase(t *testing.T) {
	w := newStoppedWorld(t, shopTables)
	w.config.MaxBacklog = 2
	w.start()
	w.create(shop)
	w.wantSame("revenue", revenue)
	own := connect(t, w.config.DatabaseURL)
	states := w.askOf(own, `SELECT string_agg(oid::regclass::text, ', ') FROM pg_class WHERE relkind = 'r' AND relname LIKE 'job%generation%'`)
	_, err := own.Exec(t.Context(), `BEGIN; LOCK `+states+` IN SHARE MODE`)
	w.check(err)
	for range 2 {
		w.sql(`UPDATE orders SET total = total + 1`)
		w.awaitIdleStream()
	}
	if j := w.job(); j.AcceptedBatchID != j.CommittedBatchID+1 {
		t.Fatalf("the job has accepted batch %d, and committed %d", j.AcceptedBatchID, j.CommittedBatchID)
	}
	// The second time, it is a new round that waits for the job.
	for range 2 {
		const published = `SELECT count(*) FROM pg_publication_tables WHERE tablename = 'customers'`
		w.sql(`ALTER TABLE customers REPLICA IDENTITY NOTHING`)
		w.await("the table to leave the publication", func() bool { return w.ask(published) == "0" })
		w.sql(`ALTER TABLE customers REPLICA IDENTITY DEFAULT`)
		w.await("the table to be published again", func() bool { return w.ask(published) == "1" })
	}
	_, err = own.Exec(t.Context(), `ROLLBACK`)
	w.check(err)
	w.wantSame("revenue", revenue)
}

func TestASkippedBatchLeadsToACopy(t *testing.T) {
	w := newStoppedWorld(t, shopTables)
	var panics atomic.Bool
	w.config.Operators = &operator.Registry{}
	w.config.Operators.AddFunction("fragile", func(operator.Partition, operator.Config) (operator.Function, error) {
		return func(operator.Tuple, operator.Emit) error {
			if panics.Load() {
				panic("broken")
			}
			return nil
		}, nil
	})
	w.start()
	w.create(shop + "streams: {s: {from: orders, steps: [{call: {function: fragile, input: [id]}}, {output: none}]}}")
	w.wantSame("revenue", revenue)
	panics.Store(true)
	w.sql(`UPDATE orders SET total = 1; UPDATE customers SET country = 'es'`)
	w.await("the job to fail", func() bool { return w.job().Status == "failed" })
	panics.Store(false)
	w.send(http.StatusOK, http.MethodPost, fmt.Sprint(job, "/job/skip?batch_id=", w.job().CommittedBatchID+1), "")
	w.wantSame("revenue", revenue)
}

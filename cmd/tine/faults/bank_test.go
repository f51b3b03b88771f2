package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

const (
	bankPath = "/v1/topologies/bank"
	// Each of the two tables has this many accounts, which start with 1000 each.
	bankAccounts = 600
	bankTotal    = 2 * bankAccounts * 1000
)

// bankTables has terms that an update leaves out, and that make a copy large enough to be staged in chunks.
// A client sets its own mark, and then expects to read it.
var bankTables = fmt.Sprintf(`
	CREATE TABLE checking (id int PRIMARY KEY, branch int NOT NULL, balance bigint NOT NULL, moves bigint NOT NULL, terms text NOT NULL);
	ALTER TABLE checking ALTER terms SET STORAGE EXTERNAL;
	CREATE TABLE savings (id int PRIMARY KEY, balance bigint NOT NULL) PARTITION BY RANGE (id);
	CREATE TABLE savings_low PARTITION OF savings FOR VALUES FROM (0) TO (100);
	CREATE TABLE savings_high PARTITION OF savings DEFAULT;
	CREATE TABLE marks (client int PRIMARY KEY, mark bigint NOT NULL);
	CREATE TABLE unfollowed (filler text);
	INSERT INTO checking SELECT i, i %% 7, 1000, 0, repeat('x', CASE i %% 20 WHEN 0 THEN 80000 ELSE 9 END) FROM generate_series(1, %d) i;
	INSERT INTO savings SELECT id, 1000 FROM checking`, bankAccounts)

// bankViews are valid in tine and in Postgres.
var bankViews = map[string]string{
	"total":    `select sum(balance) as total, sum(moves) as moves from (select balance, moves from checking union all select balance, 0 from savings) a`,
	"branches": `select branch, count(*) as n, sum(c.balance + s.balance) as balance from checking c join savings s using (id) group by branch`,
	"accounts": `select id, c.balance as checking, s.balance as savings, moves, length(terms) as terms from checking c full join savings s using (id)`,
}

// A bank is a Postgres in which pgbench makes transfers, a job that follows its tables, and that job's readers.
type bank struct {
	*cluster
	source *postgres
	// The nodes and the clients reach the source through the proxy, which leads to address.
	proxy   *proxy
	address atomic.Pointer[string]

	lastMark atomic.Int64
	// era is odd while either database may go back in time.
	era atomic.Int64
	// hasCopy says that a read has seen the job's first copy.
	hasCopy atomic.Bool

	stopClients func()
	clients     sync.WaitGroup
}

// newBank starts the source. Its role for tine has only what the manual asks for, and settings that tine must not depend on.
func newBank(c *cluster) *bank {
	b := &bank{cluster: c, stopClients: func() {}}
	b.expose(c.startPostgres(c.t.TempDir()))
	b.proxy = startProxy(c.t, &b.address, new(atomic.Pointer[trap]))
	c.must(b.source.execute(`CREATE ROLE teller LOGIN; CREATE ROLE follower LOGIN REPLICATION IN ROLE teller`,
		`GRANT CREATE ON DATABASE postgres TO follower; GRANT CREATE ON SCHEMA public TO teller`,
		pgtest.OddSettingsSQL("follower"), `SET ROLE teller`, bankTables))
	return b
}

func (b *bank) url(role string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/postgres?sslmode=disable", role, b.proxy.port())
}

// hide keeps the nodes and the clients from making new connections to the source, until one is exposed.
func (b *bank) hide() { b.address.Store(new(filepath.Join(b.files, "nowhere"))) }

func (b *bank) expose(source *postgres) {
	b.source = source
	b.address.Store(source.socket.Load())
}

func (b *bank) creation() request {
	document := "sources:\n"
	for _, table := range []string{"checking", "savings", "marks"} {
		document += fmt.Sprintf("  %s: {postgres: {connection: bank, table: public.%[1]s}}\n", table)
	}
	document += "views:\n"
	for name, query := range bankViews {
		document += fmt.Sprintf("  %s: %s\n", name, query)
	}
	return request{method: http.MethodPut, path: bankPath, body: document}
}

// open starts the clients, and creates the job under them.
func (b *bank) open() {
	pgbench := b.findPgbench()
	running, stop := context.WithCancel(b.t.Context())
	b.stopClients = stop
	b.hasCopy.Store(false)
	repeat := func(step func()) {
		b.clients.Go(func() {
			for ; running.Err() == nil; time.Sleep(readInterval) {
				step()
			}
		})
	}
	// It exits whenever it loses the database. If it cannot run at all, advance waits for a transfer in vain.
	repeat(func() {
		transfers := exec.CommandContext(running, pgbench, "--no-vacuum", "--client=3", "--rate=100", "--time=86400",
			"--file=testdata/transfer.pgbench", fmt.Sprint("--define=accounts=", bankAccounts), b.url("teller"))
		transfers.Env = []string{"PGGSSENCMODE=disable"}
		_ = transfers.Run()
	})
	repeat(b.newSumReader())
	repeat(func() { b.readOwnWrite(1) })
	b.mustSucceed(b.creation(), nil)
}

func (b *bank) stop() {
	b.stopClients()
	b.clients.Wait()
}

// findPgbench prefers the one that came with the server.
func (b *bank) findPgbench() string {
	var dir string
	b.must(b.source.session(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT setting FROM pg_config WHERE name = 'BINDIR'`).Scan(&dir)
	}))
	path, err := exec.LookPath(filepath.Join(dir, "pgbench"))
	if err != nil {
		path, err = exec.LookPath("pgbench")
	}
	b.must(err)
	return path
}

type sumPage struct {
	Copying bool
	Rows    []struct{ Total, Moves json.Number }
}

// readSum demands the sum that the bank began with, and returns how many transfers are in it.
func (b *bank) readSum() (moves int64, ok bool) {
	var page sumPage
	hadCopy := b.hasCopy.Load()
	if !b.send(b.anyNode(), request{path: bankPath + "/states/total", giveUpAfter: 5 * time.Second}, &page).ok() {
		return 0, false
	}
	if page.Copying && !hadCopy && (len(page.Rows) == 0 || page.Rows[0].Total == "") {
		return 0, false
	}
	if len(page.Rows) != 1 || page.Rows[0].Total.String() != fmt.Sprint(bankTotal) {
		b.t.Errorf("a read of the sum of all balances gives %+v, want %d", page, bankTotal)
		return 0, false
	}
	b.hasCopy.Store(true)
	b.tally.sums.Add(1)
	moves, err := page.Rows[0].Moves.Int64()
	return moves, err == nil
}

// isSteadySince reports whether no database can have gone back in time since an era was noted.
func (b *bank) isSteadySince(era int64) bool { return era%2 == 0 && b.era.Load() == era }

// newSumReader returns the step of a client, which also demands that no transfer that it has seen is undone.
func (b *bank) newSumReader() func() {
	var seen, seenIn int64
	return func() {
		era := b.era.Load()
		if moves, ok := b.readSum(); ok {
			if moves < seen && b.isSteadySince(seenIn) {
				b.t.Errorf("a read has %d transfers, after one that had %d", moves, seen)
			}
			seen, seenIn = moves, era
		}
	}
}

// readOwnWrite reports whether both a write and a fresh read after it have been answered.
func (b *bank) readOwnWrite(client int) bool {
	era, mark := b.era.Load(), b.lastMark.Add(1)
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, b.url("teller"))
	if err != nil {
		return false
	}
	defer conn.Close(ctx)
	// The mark only rises, since a write that was not answered may still be on its way.
	if _, err := conn.Exec(ctx, `INSERT INTO marks VALUES ($1, $2) ON CONFLICT (client) DO UPDATE SET mark = greatest(marks.mark, $2)`, client, mark); err != nil {
		return false
	}
	var page struct{ Rows []struct{ Mark int64 } }
	read := request{path: fmt.Sprint(bankPath, "/states/marks?fresh=true&timeout=2s&client=", client), giveUpAfter: 5 * time.Second}
	if !b.send(b.anyNode(), read, &page).ok() {
		return false
	}
	// Client 0 is the test itself, under which nothing is restored.
	if (len(page.Rows) != 1 || page.Rows[0].Mark != mark) && (client == 0 || b.isSteadySince(era)) {
		b.t.Errorf("after a write of the mark %d, a fresh read gives %+v", mark, page.Rows)
	}
	b.tally.ownWrites.Add(1)
	return true
}

// advance returns once the job has caught up, and has then taken a new transfer.
func (b *bank) advance() {
	// On a slow machine, a server with a starved cache would never catch up with pgbench.
	const headStart = 10 * time.Second
	began := time.Now()
	b.await("a fresh read", func() bool {
		if time.Since(began) < headStart {
			return b.readOwnWrite(0)
		}
		return b.withoutTransfers(func(context.Context, *pgx.Conn) error {
			b.await("a fresh read", func() bool { return b.readOwnWrite(0) })
			return nil
		}) == nil
	})
	first := int64(-1)
	b.await("a transfer of pgbench's", func() bool {
		moves, ok := b.readSum()
		if ok && first < 0 {
			first = moves
		}
		return ok && moves > first || b.t.Failed()
	})
}

// withoutTransfers runs work in the source, while pgbench is held back.
func (b *bank) withoutTransfers(work func(context.Context, *pgx.Conn) error) error {
	return b.source.session(func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(1)`); err != nil {
			return err
		}
		return work(ctx, conn)
	})
}

// verify demands that each view has the rows of its SELECT on the source.
func (b *bank) verify() {
	b.must(b.withoutTransfers(func(ctx context.Context, conn *pgx.Conn) error {
		for name, query := range bankViews {
			var page struct {
				Copying bool
				Rows    json.RawMessage
			}
			b.mustSucceed(request{path: bankPath + "/states/" + name + "?fresh=true&limit=100000"}, &page)
			var difference string
			err := conn.QueryRow(ctx, `
				WITH theirs AS (SELECT to_jsonb(r.*) FROM (`+query+`) r), ours AS (SELECT jsonb_array_elements($1))
				SELECT left(coalesce(string_agg(side || row::text, E'\n'), ''), 1000) FROM (
					SELECT 'extra ', * FROM (TABLE ours EXCEPT ALL TABLE theirs) e UNION ALL SELECT 'missing ', * FROM (TABLE theirs EXCEPT ALL TABLE ours) m
				) d (side, row)`, page.Rows).Scan(&difference)
			if err != nil || difference != "" || page.Copying {
				return cmp.Or(err, fmt.Errorf("the view %s, with copying %t, differs from its SELECT:\n%s", name, page.Copying, difference))
			}
		}
		return nil
	}))
}

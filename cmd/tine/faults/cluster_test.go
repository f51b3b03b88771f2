package faults

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

// patience is how long anything may take before the test calls it stuck. It is no promise of tine's.
const patience = 3 * time.Minute

// A cluster is a Postgres, some nodes, and two jobs with their clients. Each node has a proxy in front of Postgres.
// Only the test's goroutine changes it.
type cluster struct {
	t     *testing.T
	tine  apptest.Binary
	dice  dice
	tally *tally
	env   []string

	postgres *postgres
	// socket is where the nodes' proxies lead, and trap is what they watch for.
	socket atomic.Pointer[string]
	trap   atomic.Pointer[trap]
	nodes  []*node

	// A cluster has either ledgers or a bank.
	ledgers []*ledger
	bank    *bank
	// files is the folder that loads may read.
	files string
	http  *http.Client
	// hush is held by each client during a step, so that the test can silence them all.
	hush sync.RWMutex
	// turnedAway counts the answers 429 and 503.
	turnedAway atomic.Int64
}

// A node is a place for one server at a time.
type node struct {
	proxy  *proxy
	server atomic.Pointer[apptest.Server]
	// shunned keeps new requests from a frozen server, as a load balancer would.
	shunned atomic.Bool
}

// serving returns nil while the node takes no requests.
func (n *node) serving() *apptest.Server {
	if server := n.server.Load(); server.Serving() && !n.shunned.Load() {
		return server
	}
	return nil
}

// A setup describes a cluster.
type setup struct {
	tine  apptest.Binary
	seed  uint64
	nodes int
	tally *tally
	// env has settings for every server, in place of the usual ones.
	env []string
	// dir holds Postgres's data, if a temporary folder will not do.
	dir string
	// pooler returns the socket of what it has put in front of Postgres. It may be nil.
	pooler func(*cluster) string
	// hasBank gives the cluster a job that follows the tables of a second Postgres, in place of those that take pushes.
	hasBank bool
}

// run starts a cluster, injects each fault under load and waits for the jobs to go on, and checks the histories.
func (s setup) run(t *testing.T, faults iter.Seq[fault]) {
	t.Logf("seed %d", s.seed)
	c := &cluster{t: t, tine: s.tine, dice: newDice(s.seed), tally: s.tally, env: s.env, files: t.TempDir()}
	c.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: patience}, Timeout: patience}
	defer c.abandon()
	c.start(s)
	for f := range faults {
		began := time.Now()
		t.Log(f.name)
		f.inject(c)
		c.awaitNodes()
		c.advance()
		if c.bank != nil {
			c.bank.verify() // A later copy would mend what this fault has done.
		}
		if c.tally.addFault(f.name, time.Since(began)); t.Failed() {
			return
		}
	}
	for _, l := range c.ledgers {
		l.verify()
	}
}

func (c *cluster) start(s setup) {
	if s.dir == "" {
		s.dir = c.t.TempDir()
	}
	c.postgres = c.startPostgres(s.dir)
	// The nodes are no superusers, and may do no more than own their database.
	c.must(c.postgres.execute(`CREATE ROLE tine LOGIN`, `CREATE DATABASE tine OWNER tine STRATEGY file_copy`))
	// Their sessions start with settings that tine must not depend on, such as synchronous_commit = off.
	pgtest.Execute(c.t, c.postgres.URL()+"&dbname=tine", pgtest.OddSettingsSQL("tine"))
	c.socket.Store(c.postgres.socket.Load())
	if s.pooler != nil {
		c.socket.Store(new(s.pooler(c)))
	}
	if s.hasBank {
		c.bank = newBank(c)
	}
	// They all find the database empty, and race to migrate it.
	for range s.nodes {
		n := &node{proxy: startProxy(c.t, &c.socket, &c.trap)}
		c.nodes = append(c.nodes, n)
		c.startNode(n)
	}
	c.awaitNodes()
	if s.hasBank {
		c.bank.open()
	} else {
		c.ledgers = append(c.ledgers, newLedger(c, "with_output", true))
		c.ledgers = append(c.ledgers, newLedger(c, "bare", false))
	}
	c.advance()
}

// abandon ends the nodes and then the clients, whatever state a failed test has left them in.
func (c *cluster) abandon() {
	for _, n := range c.nodes {
		if server := n.server.Load(); server != nil && !server.Exited() {
			server.Kill(c.t)
		}
		c.inspectLog(n)
	}
	for _, l := range c.ledgers {
		l.stop()
	}
	if c.bank != nil {
		c.bank.stop()
	}
	c.http.CloseIdleConnections()
}

// startNode gives each server other sizes for its caches, commits and vectors. Settings in env take their place.
func (c *cluster) startNode(n *node, env ...string) {
	c.inspectLog(n)
	tine := c.tine
	tine.Env = append([]string{
		"TINE_MEMORY=" + pick(c.dice, "32KiB", "1MiB", "64MiB", "64MiB"),
		"TINE_MAX_COMMIT_DELAY=" + pick(c.dice, "1ms", "30ms", "10s"),
		"TINE_FAULT_VECTOR_SIZE=" + pick(c.dice, "7", "64", "1000", "2048"),
		"TINE_MAX_RETAINED_BATCHES=16KiB", // The log is then swept all the time.
		"TINE_LOAD_FROM=" + c.files,
		"GORACE=atexit_sleep_ms=0",
	}, slices.Concat(c.env, env)...)
	if c.bank != nil {
		// A copy outgrows the smaller size. With still less memory, it takes too long.
		tine.Env = append(tine.Env, "TINE_CONNECTION_BANK="+c.bank.url("follower"), "TINE_MEMORY="+pick(c.dice, "2MiB", "64MiB"))
	}
	if c.dice.IntN(2) == 0 {
		tine.Env = append(tine.Env, fmt.Sprint("TINE_FAULT_COMMIT_SEED=", 1+c.dice.Int32()))
	}
	url := fmt.Sprintf("postgres://tine@127.0.0.1:%d/tine?sslmode=disable&pool_max_conns=4", n.proxy.port())
	n.server.Store(tine.Start(c.t, "--database-url="+url))
	n.shunned.Store(false)
}

// inspectLog looks for what a server that was killed had no chance to say with its exit status.
func (c *cluster) inspectLog(n *node) {
	server := n.server.Load()
	for _, alarm := range []string{"DATA RACE", "panic: "} {
		if server != nil && strings.Contains(server.Log(), alarm) {
			c.t.Errorf("a server's log has %q", alarm)
		}
	}
}

func (c *cluster) awaitNodes() {
	for _, n := range c.nodes {
		c.await("a node to serve", func() bool {
			if n.server.Load().Exited() {
				c.t.Fatal("a server has exited by itself")
			}
			return n.server.Load().Serving()
		})
	}
}

// anyNode prefers one that is serving. Which those are depends on timing, so a seed would fix nothing here.
func (c *cluster) anyNode() *node {
	first := rand.IntN(len(c.nodes))
	for _, n := range slices.Concat(c.nodes[first:], c.nodes[:first]) {
		if n.serving() != nil {
			return n
		}
	}
	return c.nodes[first]
}

func (c *cluster) advance() {
	for _, l := range c.ledgers {
		l.advance()
	}
	if c.bank != nil {
		c.bank.advance()
	}
}

// await polls, since other processes give no signal.
func (c *cluster) await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

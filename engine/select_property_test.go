package engine

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store/pgtest"
)

var (
	selects     = flag.Int("selects", 400, "how many random SELECTs to compare with PostgreSQL")
	firstSelect = flag.Int("first-select", 0, "the seed of the first of them")
)

// The SELECTs read two keyed sources and one that only grows, which all have these fields.
const (
	selectFields = `{id: int, k: int or null, n: int or null, d: decimal or null, s: text or null,
    at: timestamp, f: float or null, ok: bool or null, tags: text array, doc: json}`
	selectSources = `
sources:
  a: {key: [id], delete_if: n = 99, fields: ` + selectFields + `}
  b: {key: [id], delete_if: n = 99, fields: ` + selectFields + `}
  e: {fields: ` + selectFields + `}
`
)

// selectColumns are those that the random SELECTs use.
var selectColumns = []sqlValue{{"id", sqlInt}, {"k", sqlInt}, {"n", sqlInt}, {"d", sqlDecimal}, {"s", sqlText}}

func connectToOracle(t *testing.T) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), `
		SET jit = off; SET timezone = 'UTC';
		CREATE TYPE tuple AS (id bigint, k bigint, n bigint, d numeric, s text COLLATE "C", at timestamptz, f float8, ok boolean, tags text[] COLLATE "C", doc jsonb)`)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// Each line of the file is a SELECT in a form that the random ones do not take.
func TestWrittenSelectsAgreeWithPostgres(t *testing.T) {
	conn := connectToOracle(t)
	text, err := os.ReadFile("testdata/selects.sql")
	if err != nil {
		t.Fatal(err)
	}
	for number, line := range strings.Split(string(text), "\n") {
		if line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		t.Run(fmt.Sprint("line ", number+1), func(t *testing.T) {
			hadRows := false
			for seed := 0; seed < 3 || !hadRows && seed < 30; seed++ {
				c := newCase(number*30+seed, line)
				c.run(t, conn, mustPlan(t, string(c.document()), nil))
				hadRows = hadRows || c.hadRows
			}
			if !hadRows {
				t.Errorf("%s never has a row", line)
			}
		})
	}
}

// These batches are too large for an operator to gather whole, or for the job's memory.
func TestLargeBatchesAgreeWithPostgres(t *testing.T) {
	const sum = "select count(*) as rows, sum(x::numeric * id) as total from (%s) t (id, x)"
	var parts []string
	for _, sql := range []string{
		"select id, sum(n) over (partition by ok order by s, id) from a",
		"select id, n - lead(n, 2) over (order by s, id) from a",
		"select id, n from (select id, n, s from a order by s desc, id limit 5000 offset 10) t",
		"select count(distinct s || id), length(max(s || id)) from a group by k",
		"select id, count(*) from a group by id, s",
		"select a.id, length(a.s) + g.total from a left join (select k, sum(n) as total from a group by k) g using (k)",
	} {
		parts = append(parts, fmt.Sprintf(sum, sql))
	}
	c := newCase(1, strings.Join(parts, " union all "))
	c.keys = 30_000
	p, db, conn := mustPlan(t, string(c.document()), nil), newCommitted(t), connectToOracle(t)
	for id, count := range []int{c.keys, c.keys / 2, 3} {
		batch, tx := batchOf(t, p, id+1, `{"a": [`+strings.Join(c.tuples("a", count, 10), ",")+`]}`), &transaction{db: db}
		batch.Transaction = tx
		e := New(p, db, withBudget(Options{}, 4<<20))
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
		if !tx.commitIfOpen(e) {
			db.apply(e.Take())
		}
	}
	c.compare(t, conn, p, db)
}

func TestRandomSelectsAgreeWithPostgres(t *testing.T) {
	conn := connectToOracle(t)
	refusals, refused, withRows, failed := map[string]int{}, 0, 0, 0
	for seed := *firstSelect; seed < *firstSelect+*selects && failed < 10; seed++ {
		c := newRandomCase(seed)
		p, err := steps.Build(c.document(), plan.Options{DefaultName: "test"})
		if err != nil {
			_, why, _ := strings.Cut(err.Error(), "views.")
			if refusals[why]++; !strings.Contains(why, "not supported") && !strings.Contains(why, "too large to plan") {
				t.Errorf("seed %d: %v\n%s", seed, err, c.document())
			}
			refused++
			continue
		}
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { c.run(t, conn, p) }) {
			failed++
		}
		if bare := newRandomCase(seed); seed%3 == 0 {
			bare.hasOutput = false
			t.Run(fmt.Sprint("seed ", seed, " without an output"), func(t *testing.T) { bare.run(t, conn, mustPlan(t, string(bare.document()), nil)) })
		}
		if c.hadRows {
			withRows++
		}
	}
	t.Logf("%d of %d had rows, and %d were refused: %v", withRows, *selects, refused, refusals)
	if *selects >= 100 && (refused > *selects/20 || withRows < *selects/2) {
		t.Error("too few of the SELECTs test anything")
	}
}

// selectCase is a view, which may read another, and the tuples that it has been given.
type selectCase struct {
	*rand.Rand
	inner, sql string
	// keys is how many rows a keyed source can have. With many, texts are long too, so that trees have several pages.
	keys    int
	keyed   map[string]map[int]string
	events  []string
	hadRows bool
	// hasOutput is sometimes false, since a view whose changes nothing reads may write them in another way.
	hasOutput bool
	// frequent has, for the fields k and s, any value that a third of the tuples are to have there.
	frequent map[string]string
}

func newCase(seed int, sql string) *selectCase {
	return &selectCase{Rand: rand.New(rand.NewPCG(uint64(seed), 15)), inner: "select 1 as c0", sql: sql, keys: 6, hasOutput: true, keyed: map[string]map[int]string{"a": {}, "b": {}}}
}

func newRandomCase(seed int) *selectCase {
	c := newCase(seed, "")
	g := &selectGenerator{Rand: c.Rand, tablesLeft: 4}
	if g.chance(20) {
		c.keys, g.tablesLeft = 60, 2
	}
	for _, name := range oneOf(c.Rand, []string{"a", "b", "e"}, []string{"a", "b", "e"}, []string{"a", "b"}, []string{"e"}) {
		g.tables = append(g.tables, sqlTable{name, selectColumns})
	}
	if g.chance(20) {
		inner := g.query(nil, g.anyKinds(), 1, true)
		c.inner, g.tables = inner.text, append(g.tables, sqlTable{"under", inner.columns}, sqlTable{"under", inner.columns})
	}
	c.sql = g.query(nil, g.anyKinds(), 3, true).text
	return c
}

func (c *selectCase) document() []byte {
	output := ""
	if c.hasOutput {
		output = "output: changes"
	}
	return fmt.Appendf(nil, "%sviews:\n  under: |\n    %s\n  v:\n    %s\n    sql: |\n      %s\n", selectSources, c.inner, output, c.sql)
}

// push returns the body of a random push.
func (c *selectCase) push() string {
	var sources []string
	for _, name := range []string{"a", "b", "e"} {
		count, deletions := oneOf(c.Rand, 0, 0, 1, 2, c.keys), oneOf(c.Rand, 10, 20, 30, 90)
		if name == "e" {
			count = min(count, c.keys/3)
		}
		if tuples := c.tuples(name, count, deletions); tuples != nil {
			sources = append(sources, fmt.Sprintf("%q: [%s]", name, strings.Join(tuples, ",")))
		}
	}
	return "{" + strings.Join(sources, ",") + "}"
}

// tuples makes some for a source, of which about this percentage are deletions, and applies them to its table.
func (c *selectCase) tuples(name string, count, deletions int) (tuples []string) {
	for range count {
		id, n := c.IntN(c.keys), oneOf(c.Rand, "0", "1", "2", "3", "4", "null")
		if name != "e" && c.IntN(100) < deletions {
			n = "99"
		}
		tuple := fmt.Sprintf(`{"id": %d, "k": %s, "n": %s, "d": %s, "s": %s, %s}`, id, c.frequentOr("k", oneOf(c.Rand, "0", "1", "1", "2", "null")), n,
			oneOf(c.Rand, "1.5", "1.50", "2", "2.0", "-0.25", "null"), c.frequentOr("s", c.text()), c.otherFields())
		switch tuples = append(tuples, tuple); {
		case name == "e":
			c.events = append(c.events, tuple)
		case n == "99":
			delete(c.keyed[name], id)
		default:
			c.keyed[name][id] = tuple
		}
	}
	return tuples
}

func (c *selectCase) frequentOr(field, other string) string {
	if value := c.frequent[field]; value != "" && c.IntN(3) == 0 {
		return value
	}
	return other
}

func (c *selectCase) text() string {
	if c.keys > 10 && c.IntN(4) > 0 {
		return `"` + strings.Repeat(oneOf(c.Rand, "x", "y", "z"), 200+c.IntN(4)) + `"`
	}
	return oneOf(c.Rand, `"x"`, `"y"`, `"z"`, `""`, "null")
}

func (c *selectCase) otherFields() string {
	return fmt.Sprintf(`"at": "2026-0%d-%02dT%02d:30:00Z", "f": %s, "ok": %s, "tags": %s, "doc": %s`, 1+c.IntN(3), 1+c.IntN(3)*13, c.IntN(3)*11,
		oneOf(c.Rand, "0.125", "2.5", "-3", "8", "null"), oneOf(c.Rand, "true", "false", "null"), oneOf(c.Rand, `[]`, `["x"]`, `["y", "x", "y"]`),
		oneOf(c.Rand, `{}`, `{"p": 1}`, `{"p": 2, "q": "x", "list": [1, "y", null, {"r": 1}]}`, `{"q": null, "list": []}`))
}

// newEngine has vectors of any size, and may have next to no memory.
func (c *selectCase) newEngine(p *plan.Plan, db *committed) *Engine {
	options := Options{VectorSize: oneOf(c.Rand, 1, 3, 0, 0)}
	if c.IntN(3) == 0 {
		options = withBudget(options, oneOf[int64](c.Rand, 1, 20_000))
	}
	return New(p, db, options)
}

func (c *selectCase) run(t *testing.T, conn *pgx.Conn, p *plan.Plan) {
	defer func() {
		if t.Failed() {
			t.Logf("%s", c.document())
		}
	}()
	db := newCommitted(t)
	if seeds := Seed(t.Context(), p, 0); seeds != nil && c.IntN(2) == 0 {
		db.apply(seeds)
		c.compare(t, conn, p, db)
	}
	e := c.newEngine(p, db)
	for id := 1; id <= 10; id++ {
		batch, tx := batchOf(t, p, id, c.push()), &transaction{db: db}
		batch.Transaction = tx
		if err := e.Run(t.Context(), batch); err != nil {
			t.Fatalf("batch %d: %v", id, err)
		}
		if !tx.commitIfOpen(e) {
			if c.IntN(8) == 0 {
				continue // The next commit covers this batch too.
			}
			db.apply(e.Take())
			e.Confirm()
		}
		c.compare(t, conn, p, db)
		switch c.IntN(6) {
		case 0:
			e = c.newEngine(p, db)
		case 1:
			e.Trim(0)
		}
	}
}

// checkedRows returns the view's rows, which it checks against the sum of its output.
func (c *selectCase) checkedRows(t *testing.T, p *plan.Plan, db *committed) []string {
	state := p.State("v")
	fields, shown := state.Visible()
	stored := db.all(state)
	rows, copies := []string{}, map[string]int{}
	for row := range stored.Len {
		rows = append(rows, string(codec.AppendTuple(nil, fields, column.Pick(stored.Cols, shown), row)))
		copies[rows[row]]++
	}
	c.hadRows = c.hadRows || len(rows) > 0
	for _, line := range db.feeds["changes"] {
		_, tuple, _ := strings.Cut(line, " ")
		row, change, _ := strings.Cut(tuple, `,"_change":`)
		copies[row+"}"] -= map[string]int{`"insert"}`: 1, `"delete"}`: -1}[change]
	}
	for row, excess := range copies {
		if excess != 0 && c.hasOutput {
			t.Fatalf("the view has %d more of %s than its output adds up to", excess, row)
		}
	}
	if letters := db.feeds[DeadLetterFeed]; len(letters) > 0 {
		t.Fatalf("dead letters: %v", letters)
	}
	return rows
}

// compare checks the view's rows against PostgreSQL's.
func (c *selectCase) compare(t *testing.T, conn *pgx.Conn, p *plan.Plan, db *committed) {
	rows := c.checkedRows(t, p, db)
	list := func(tuples []string) json.RawMessage { return json.RawMessage("[" + strings.Join(tuples, ",") + "]") }
	a, b := list(slices.Sorted(maps.Values(c.keyed["a"]))), list(slices.Sorted(maps.Values(c.keyed["b"])))
	var extra, missing *string
	err := conn.QueryRow(t.Context(), fmt.Sprintf(`
		WITH a AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::tuple, $1)),
		     b AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::tuple, $2)),
		     e AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::tuple, $3)),
		     under AS MATERIALIZED (%s), v AS MATERIALIZED (%s), 
		     theirs AS (SELECT replace(to_jsonb(v.*)::text, '+00:00"', 'Z"')::jsonb FROM v), ours AS (SELECT jsonb_array_elements($4))
		SELECT (SELECT jsonb_agg(extra)::text FROM (TABLE ours EXCEPT ALL TABLE theirs) t (extra)),
		       (SELECT jsonb_agg(missing)::text FROM (TABLE theirs EXCEPT ALL TABLE ours) t (missing))`, c.inner, c.sql),
		a, b, list(c.events), list(rows)).Scan(&extra, &missing)
	if err != nil {
		t.Fatal(err)
	}
	if extra != nil || missing != nil {
		difference, _ := json.Marshal(map[string]*string{"extra": extra, "missing": missing})
		t.Fatalf("%.600s\na: %.800s\nb: %.800s\ne: %.800s", difference, a, b, list(c.events))
	}
}

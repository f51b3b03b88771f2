package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

func mustPlan(t testing.TB, document string, operators *operator.Registry) *plan.Plan {
	t.Helper()
	p, err := steps.Build([]byte(document), plan.Options{DefaultName: "test", Operators: operators})
	if err != nil {
		t.Fatalf("%v\n%s", err, document)
	}
	return p
}

// batchOf decodes the body of a push to several sources.
func batchOf(t testing.TB, p *plan.Plan, id int, body string) *Batch {
	t.Helper()
	var decoders []*codec.Decoder
	for _, source := range p.Sources {
		decoders = append(decoders, codec.NewDecoder(source.Name, source.Fields))
	}
	decoded, err := codec.DecodeSources(decoders, []byte(body), codec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &Batch{ID: BatchID(id), Sources: decoded.Tables}
}

// committed holds what an engine's changes add up to, and refuses those that Postgres would.
type committed struct {
	t     testing.TB
	mu    sync.Mutex
	rows  map[string]map[string]storedRow
	feeds map[string][]string
	// versions has the history of the states that keep one, by state, batch and key.
	versions map[string]string
	// counts has the sum of the steps' counts, and placed the number of tuples that each batch has added to each feed.
	counts []StepCounts
	placed map[string]int
	// inPieces says that this is an open transaction, in which a version may replace one of the same batch.
	inPieces bool
	reads    int
}

type storedRow struct {
	from *column.StateRows
	row  int
}

func newCommitted(t testing.TB) *committed {
	return &committed{
		t: t, rows: map[string]map[string]storedRow{}, feeds: map[string][]string{}, versions: map[string]string{}, placed: map[string]int{},
	}
}

func (c *committed) apply(changes *Changes) {
	c.counts = append(c.counts, make([]StepCounts, max(len(changes.Steps)-len(c.counts), 0))...)
	for i, more := range changes.Steps {
		c.counts[i] = StepCounts{In: c.counts[i].In + more.In, Out: c.counts[i].Out + more.Out, Failed: c.counts[i].Failed + more.Failed}
	}
	for _, changed := range changes.States {
		c.addVersions(changed)
		if c.rows[changed.State.Name] == nil {
			c.rows[changed.State.Name] = map[string]storedRow{}
		}
		rows := c.rows[changed.State.Name]
		for row := range changed.Deletes.Len() {
			key := string(changed.Deletes.Text(row))
			if _, exists := rows[key]; !exists {
				c.t.Fatalf("state %s, key %q: there is no row to delete", changed.State.Name, key)
			}
			delete(rows, key)
		}
		for _, written := range []*column.StateRows{changed.Inserts, changed.Updates} {
			for row := range written.Len {
				key := string(written.Keys.Text(row))
				if _, exists := rows[key]; exists != (written == changed.Updates) {
					c.t.Fatalf("state %s, key %q: exists is %v", changed.State.Name, key, exists)
				}
				rows[key] = storedRow{written, row}
			}
		}
	}
	for _, chunk := range changes.Chunks {
		schema, table, err := codec.DecodeChunk(chunk.Data)
		if err != nil || table.Len != chunk.Count {
			c.t.Fatalf("chunk of %d tuples: %v", chunk.Count, err)
		}
		place := fmt.Sprint(chunk.Feed, " ", chunk.BatchID)
		if chunk.First != c.placed[place] {
			c.t.Fatalf("feed and batch %q: a chunk starts at %d, after %d tuples", place, chunk.First, c.placed[place])
		}
		c.placed[place] += chunk.Count
		for row := range table.Len {
			tuple := codec.AppendTuple(nil, schema, table.Cols, row)
			c.feeds[chunk.Feed] = append(c.feeds[chunk.Feed], strconv.FormatInt(int64(chunk.BatchID), 10)+" "+string(tuple))
		}
	}
}

func (c *committed) addVersions(changed StateChanges) {
	versions, added := changed.Versions, map[string]bool{}
	for row, gone := range versions.Gone {
		key := fmt.Sprintf("%s %d %q", changed.State.Name, versions.BatchIDs[row], versions.Keys.Text(row))
		if _, exists := c.versions[key]; added[key] || exists && !c.inPieces {
			c.t.Fatalf("the version %s is written twice", key)
		}
		added[key] = true
		c.versions[key] = fmt.Sprint(versions.At[row], gone, string(codec.AppendTuple(nil, changed.State.Fields(), versions.Cols, row)))
	}
}

// transaction is a Transaction on a copy of what is committed, which takes the original's place if it is committed.
type transaction struct {
	db *committed
	// awaitCommit commits the changes that were last taken.
	awaitCommit func()

	mu sync.Mutex
	// The copy is nil until the transaction is opened.
	*committed
	blocks [][]byte
	writes int
}

func (x *transaction) open() {
	if x.committed != nil {
		return
	}
	x.db.mu.Lock()
	defer x.db.mu.Unlock()
	if x.awaitCommit != nil {
		x.awaitCommit()
	}
	x.committed = newCommitted(x.db.t)
	for name, rows := range x.db.rows {
		x.rows[name] = maps.Clone(rows)
	}
	x.feeds, x.versions, x.placed, x.counts, x.inPieces = x.db.feeds, x.db.versions, x.db.placed, x.db.counts, true
}

func (x *transaction) Write(_ context.Context, states []StateChanges, chunks []FeedChunk) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.open()
	x.committed.mu.Lock()
	defer x.committed.mu.Unlock()
	x.apply(&Changes{States: states, Chunks: chunks})
	x.writes++
	return nil
}

func (x *transaction) Spill(_ context.Context, data []byte) (int64, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.open()
	x.blocks = append(x.blocks, data)
	return int64(len(x.blocks) - 1), nil
}

func (x *transaction) ReadSpilled(_ context.Context, block int64) ([]byte, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.blocks[block], nil
}

// commitIfOpen does what the engine's caller must do after a batch, and reports whether the transaction was open.
func (x *transaction) commitIfOpen(e *Engine) bool {
	if x.committed == nil {
		return false
	}
	x.apply(e.Take())
	x.db.rows, x.db.counts = x.rows, x.counts
	e.Confirm()
	return true
}

// withBudget returns options under which a job may hold about this many bytes.
func withBudget(options Options, bytes int64) Options {
	options.Account = memory.NewPool(bytes).Open()
	return options
}

// update keeps what the next plan inherits, and returns that plan.
func (c *committed) update(old, next *plan.Plan) *plan.Plan {
	inherited := map[string]map[string]storedRow{}
	for i, mapping := range layout.Compare(old.Layout(), next.Layout()).Mappings {
		if mapping.From == nil {
			continue
		}
		state := next.States[i]
		inherited[state.Name] = map[string]storedRow{}
		for key, stored := range c.rows[mapping.From.Name] {
			row := &column.StateRows{Table: column.Table{Len: 1}, BatchIDs: stored.from.BatchIDs[stored.row:]}
			before := stored.from.Slice(stored.row, stored.row+1).Cols
			for position, from := range mapping.Columns {
				if from < 0 {
					row.Cols = append(row.Cols, state.Initial(position, before[:state.KeyCount], 1))
				} else {
					row.Cols = append(row.Cols, before[from])
				}
			}
			inherited[state.Name][key] = storedRow{row, 0}
		}
	}
	c.rows = inherited
	return next
}

// state returns each row after the batch that last changed it, in the order of the keys.
func (c *committed) state(state *plan.State) []string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(c.rows[state.Name])) {
		stored := c.rows[state.Name][key]
		tuple := codec.AppendTuple(nil, state.Fields(), stored.from.Cols, stored.row)
		all = append(all, strconv.FormatInt(stored.from.BatchIDs[stored.row], 10)+" "+string(tuple))
	}
	return all
}

// read returns the rows with these keys, or all rows in the order of their keys if there are none.
func (c *committed) read(state *plan.State, keys []string) *column.StateRows {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads++
	if keys == nil {
		keys = slices.Sorted(maps.Keys(c.rows[state.Name]))
	}
	found := column.NewStateRows(state.Columns)
	for _, key := range keys {
		if stored, ok := c.rows[state.Name][key]; ok {
			found.Append(column.Rows{Cols: stored.from.Cols, Sel: []int32{int32(stored.row)}})
			found.Keys.AppendText([]byte(key))
			found.BatchIDs = append(found.BatchIDs, stored.from.BatchIDs[stored.row])
		}
	}
	return found
}

func (c *committed) Lookup(_ context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	wanted := []string{}
	for row := range keys.Len() {
		wanted = append(wanted, string(keys.Text(row)))
	}
	return c.read(state, wanted), nil
}

func (c *committed) Scan(_ context.Context, state *plan.State, _ int, yield func(*column.StateRows) error) error {
	return yield(c.all(state))
}

func (c *committed) Seek(_ context.Context, state *plan.State, seek column.Seek) (column.Found, error) {
	return seek.Among(c.all(state), state.Columns), nil
}

func (c *committed) all(state *plan.State) *column.StateRows {
	return c.read(state, nil)
}

// runAll runs the pushes, each on a new engine, so that every accumulator goes through its stored form.
func runAll(t testing.TB, p *plan.Plan, options Options, pushes ...string) (*committed, error) {
	t.Helper()
	db := newCommitted(t)
	for i, push := range pushes {
		e := New(p, db, options)
		if err := e.Run(t.Context(), batchOf(t, p, i+1, push)); err != nil {
			return db, err
		}
		db.apply(e.Take())
	}
	return db, nil
}

func wantLines(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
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
	return &Batch{ID: int64(id), Sources: decoded.Tables}
}

// committed holds what an engine's changes add up to, and refuses those that Postgres would.
type committed struct {
	t     testing.TB
	mu    sync.Mutex
	rows  map[string]map[string]storedRow
	feeds map[string][]string
	reads int
}

type storedRow struct {
	from *column.StateRows
	row  int
}

func newCommitted(t testing.TB) *committed {
	return &committed{t: t, rows: map[string]map[string]storedRow{}, feeds: map[string][]string{}}
}

func (c *committed) apply(changes *Changes) {
	for _, changed := range changes.States {
		if c.rows[changed.State.Name] == nil {
			c.rows[changed.State.Name] = map[string]storedRow{}
		}
		rows := c.rows[changed.State.Name]
		for _, written := range []*column.StateRows{changed.Inserts, changed.Updates} {
			for row := range written.Len {
				key := string(written.Keys.Text(row))
				if _, exists := rows[key]; exists != (written == changed.Updates) {
					c.t.Fatalf("state %s, key %q: exists is %v", changed.State.Name, key, exists)
				}
				rows[key] = storedRow{written, row}
			}
		}
		for row := range changed.Deletes.Len() {
			key := string(changed.Deletes.Text(row))
			if _, exists := rows[key]; !exists {
				c.t.Fatalf("state %s, key %q: there is no row to delete", changed.State.Name, key)
			}
			delete(rows, key)
		}
	}
	for _, chunk := range changes.Chunks {
		schema, table, err := codec.DecodeChunk(chunk.Data)
		if err != nil || table.Len != chunk.Count {
			c.t.Fatalf("chunk of %d tuples: %v", chunk.Count, err)
		}
		for row := range table.Len {
			tuple := codec.AppendTuple(nil, schema, table.Cols, row)
			c.feeds[chunk.Feed] = append(c.feeds[chunk.Feed], strconv.FormatInt(chunk.BatchID, 10)+" "+string(tuple))
		}
	}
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

func (c *committed) read(state *plan.State, keys []string) *column.StateRows {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads++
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
	var wanted []string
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
	return c.read(state, slices.Sorted(maps.Keys(c.rows[state.Name])))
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

package engine

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/views"
	"github.com/tine-stream/tine/engine/views/viewtest"
)

var erasures = flag.Int("erasures", 120, "how many random SELECTs to erase a value from")

// erasedValue is a value of a field, as JSON.
type erasedValue struct{ field, value string }

var (
	erasedText = erasedValue{"s", `"forget-me"`}
	erasedInt  = erasedValue{"k", "7770001234567"}
	// erasedCommon is in other fields too, whose rows stay. So it cannot be searched for, but no operator may lose count of those.
	erasedCommon = erasedValue{"k", "1"}
)

func (v erasedValue) in(t testing.TB, p *plan.Plan) *Erasure {
	value, err := erasure.Parse(json.RawMessage(v.value))
	if err != nil {
		t.Fatal(err)
	}
	return &Erasure{Trace: p.Trace(v.field), Value: value}
}

// spellings returns the bytes that the value has in rows, keys and sums.
func (v erasedValue) spellings() [][]byte {
	all := [][]byte{[]byte(strings.Trim(v.value, `"`))}
	if n, err := strconv.ParseInt(v.value, 10, 64); err == nil {
		all = append(all, binary.AppendVarint(nil, n), binary.BigEndian.AppendUint64(nil, uint64(n))[1:])
	}
	return all
}

// runErasure does what the engine's caller must: it removes the value's rows from the tables that views read, and runs the batch.
func runErasure(t *testing.T, p *plan.Plan, db *committed, e *Engine, batch *Batch) {
	t.Helper()
	var removed []Amendment
	for _, state := range p.States {
		if state.View != nil || state.Internal {
			continue
		}
		stored := db.all(state)
		rows := stored.Rows()
		rows.Sel = batch.Erasure.Value.Select(rows, batch.Erasure.OwnersIn(state))
		for _, row := range rows.Sel {
			delete(db.rows[state.Name], string(stored.Keys.Text(int(row))))
			removed = append(removed, Amendment{State: state, Rows: stored.Slice(int(row), int(row)+1).Rows(), IsRemoval: true})
		}
	}
	batch.Amendments = func(yield func(Amendment, error) bool) {
		_ = slices.ContainsFunc(removed, func(a Amendment) bool { return !yield(a, nil) })
	}
	runAndCommit(t, e, db, batch)
}

// tablesWith returns the tables of views that have the value in any form.
func tablesWith(v erasedValue, p *plan.Plan, db *committed) (names []string) {
	for _, state := range p.States {
		if state.View == nil {
			continue
		}
		stored := db.all(state)
		has := func(col *column.Vector) bool {
			for row := range stored.Len {
				var data []byte
				if col.Type.Is(column.Bytes) && !col.IsNull(row) {
					data = col.Text(row)
				} else if col.Type.Kind != column.Bytes {
					data = codec.AppendTuple(nil, column.Schema{{Name: "v", Type: col.Type}}, []*column.Vector{col}, row)
				}
				if slices.ContainsFunc(v.spellings(), func(sought []byte) bool { return viewtest.Has(data, sought) }) {
					return true
				}
			}
			return false
		}
		if has(stored.Keys) || slices.ContainsFunc(stored.Cols, has) {
			names = append(names, state.Name)
		}
	}
	return names
}

// erasureOutcome says which checks of a case have had something to find.
type erasureOutcome struct{ wasSearched, wasCompared bool }

// computesInts matches the SELECTs in which the erased int can be the result of a sum, which is no copy of it.
var computesInts = regexp.MustCompile(` [-+] |sum\(|avg\(|var_pop\(`)

// runErasing pushes, erases, and pushes again, with the value among the tuples both times.
func (c *selectCase) runErasing(t *testing.T, conn *pgx.Conn, v erasedValue) (outcome erasureOutcome) {
	defer func() {
		if t.Failed() {
			t.Logf("erasing %v from\n%s\n%s", v, c.inner, c.sql)
		}
	}()
	p, db := mustPlan(t, string(c.document()), nil), newCommitted(t)
	request := v.in(t, p)
	remains := RemainsInView(p.State("v").View, request)
	keepsValue := remains.KeepsValue || RemainsInView(p.State("under").View, request).KeepsValue
	isSearchable := !keepsValue && (v == erasedText || v == erasedInt && !computesInts.Match(c.document()))
	isExact := !remains.IncludesTuples && !hasTopOfEvents(p) && (v != erasedCommon || !readsEvents(p))
	c.frequent, c.hasOutput = map[string]string{v.field: v.value}, isSearchable

	const erasedAt, batches = 6, 10
	e := c.newEngine(p, db)
	for id := 1; id <= batches; id++ {
		if id != erasedAt {
			runAndCommit(t, e, db, batchOf(t, p, id, c.push()))
		} else {
			outcome.wasSearched = isSearchable && tablesWith(v, p, db) != nil
			c.forget(t, request, p, db)
			runErasure(t, p, db, c.newEngine(p, db), &Batch{ID: erasedAt, Erasure: request})
			if names := tablesWith(v, p, db); isSearchable && names != nil {
				t.Fatalf("the value is still in %q", names)
			}
			e = c.newEngine(p, db)
		}
		switch {
		case id < erasedAt:
		case isExact:
			c.compare(t, conn, p, db)
		default:
			c.checkedRows(t, p, db)
		}
	}
	outcome.wasCompared = isExact && c.hadRows
	return outcome
}

func hasTopOfEvents(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Streams.Nodes, func(node *plan.Node) bool {
		top, isTop := node.Op.(*views.Top)
		return isTop && !top.IsWeighted
	})
}

func readsEvents(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Views, func(v *plan.View) bool {
		return slices.ContainsFunc(v.Inputs, func(input *plan.ViewInput) bool { return input.Kind == plan.Events })
	})
}

// forget removes the value's tuples from what PostgreSQL is given, and from the view's output so far.
func (c *selectCase) forget(t *testing.T, request *Erasure, p *plan.Plan, db *committed) {
	hasValue := func(tuple string, node *plan.Node) bool {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(tuple), &fields); err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(request.NamesIn(node), func(name string) bool { return request.Value.IsJSON(fields[name]) })
	}
	for _, source := range p.Sources {
		if source.Name == "e" {
			c.events = slices.DeleteFunc(c.events, func(tuple string) bool { return hasValue(tuple, source.Node) })
		}
		maps.DeleteFunc(c.keyed[source.Name], func(_ int, tuple string) bool { return hasValue(tuple, source.Node) })
	}
	db.feeds["changes"] = slices.DeleteFunc(db.feeds["changes"], func(line string) bool {
		_, tuple, _ := strings.Cut(line, " ")
		return hasValue(tuple, p.State("v").View.Output.Writer)
	})
}

func TestAValueIsErasedFromRandomSelects(t *testing.T) {
	conn := connectToOracle(t)
	searched, compared, failed := 0, 0, 0
	for seed := *firstSelect; seed < *firstSelect+*erasures && failed < 10; seed++ {
		c := newRandomCase(seed)
		if _, err := steps.Build(c.document(), plan.Options{DefaultName: "test"}); err != nil {
			continue // TestRandomSelectsAgreeWithPostgres checks why.
		}
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			outcome := c.runErasing(t, conn, []erasedValue{erasedText, erasedInt, erasedText, erasedCommon}[seed%4])
			searched, compared = searched+count(outcome.wasSearched), compared+count(outcome.wasCompared)
		})
		failed += count(!passed)
	}
	t.Logf("%d of %d had stored the value and were searched, and %d were compared", searched, *erasures, compared)
	if *erasures >= 100 && min(searched, compared) < *erasures/5 {
		t.Error("too few of the SELECTs test anything")
	}
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// Few random SELECTs keep a field of events all the way. These do, with X for that field.
func TestAValueIsErasedFromEventsThatKeepTheField(t *testing.T) {
	conn := connectToOracle(t)
	for number, sql := range []string{
		"select X as who, n from e",
		"select distinct X, n from e",
		"select X::text as who, count(*), max(n), count(distinct d) as kinds, array_agg(n order by n) from e group by 1",
		"select X, percentile_disc(0.5) within group (order by n), count(distinct id) from e group by X",
		"select count(*), max(total) from (select X, count(*) as total from e group by X) t",
		"select e.id, a.n from e join a on a.X = e.X",
		"select e.X as who, a.n from e left join a on a.id = e.id",
		"select coalesce(e.X, a.X) as who, e.n, a.d from e full join a on a.X = e.X",
		"select l.X, l.n, r.id from e l join e r on r.X = l.X",
		"select l.X as one, r.X as other from e l join e r on r.id = l.id",
		"select distinct X, n from e where X in (select X from e where n > 1)",
		"select * from (select distinct X, n from e) l join (select distinct X from e where n > 1) r using (X)",
		"select id from a where not exists (select from e where e.X = a.X)",
		"select X, n from e where not exists (select from a where a.id = e.id)",
		"select X, n from e union all select X, n from a",
		"select X, count(*), max(n) from (select X, n from e union all select X, n from a) t group by X",
		"select X from e except all select X from a",
		"select n, rank() over (order by X desc) from e",
		"select n, count(*) over (partition by X order by n) from e",
		"select id, lag(X) over w, max(X) over w, first_value(X) over w from e window w as (order by id, X)",
		"select X, n from (select X, n from e union all select X, n from b) t order by X desc, n limit 7",
		"select who, n from (select array[X] as list, X as who, n from e) t, unnest(list) u (element) where element is not null",
		// These hold both at PostgreSQL's time and at that of the batches, which is in 1970.
		"select X, n from e where at > now() - interval '100 years'",
		"select X, n from e where at < now()+interval '100 years' or ok",
	} {
		t.Run(sql, func(t *testing.T) {
			v, outcome := []erasedValue{erasedText, erasedInt}[number%2], erasureOutcome{}
			for seed := 0; !outcome.wasSearched || !outcome.wasCompared; seed++ {
				if seed == 10 {
					t.Fatalf("no push has made a test of it: %+v", outcome)
				}
				c := newCase(10*number+seed, strings.ReplaceAll(sql, "X", v.field))
				c.keys = 60
				outcome = c.runErasing(t, conn, v)
			}
		})
	}
}

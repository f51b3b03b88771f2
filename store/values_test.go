package store

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

var (
	kinds = []column.Kind{column.Text, column.Int, column.Float, column.Decimal, column.Bool, column.Timestamp, column.Date, column.JSON, column.Bytes}
	long  = strings.Repeat("long ", 2000)
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func randomDecimal(r *rand.Rand) column.Dec {
	digits := make([]byte, 1+r.IntN(column.MaxDigits))
	for i := range digits {
		digits[i] = pick(r, []byte("00001599")...)
	}
	coefficient, _ := new(big.Int).SetString(pick(r, "", "-")+string(digits), 10)
	d, _ := column.DecFromBig(coefficient, pick(r, 0, 0, r.IntN(10), r.IntN(60)))
	return d
}

// appendRandom adds a value that is often extreme, awkward to quote, or equal to another.
func appendRandom(r *rand.Rand, v *column.Vector) {
	switch kind := v.Type.Kind; {
	case r.IntN(6) == 0:
		v.AppendNull()
	case v.Type.IsArray:
		start := v.Elems.Len()
		for range r.IntN(3) {
			appendRandom(r, v.Elems)
		}
		v.AppendSpan(start, v.Elems.Len())
	case kind == column.Int:
		v.AppendInt(pick[int64](r, 0, -1, 255, math.MinInt64, math.MaxInt64))
	case kind == column.Float:
		v.AppendFloat(pick(r, 0, math.Copysign(0, -1), 0.1, -math.MaxFloat64, math.SmallestNonzeroFloat64, r.NormFloat64()))
	case kind == column.Decimal:
		v.AppendDecimal(pick(r, column.NewDec(15, 1), column.NewDec(150, 2), randomDecimal(r), randomDecimal(r)))
	case kind == column.Bool:
		v.AppendBool(r.IntN(2) == 0)
	case kind == column.Timestamp:
		v.AppendInt(pick(r, 0, -1, column.MinTimestamp, column.MaxTimestamp, r.Int64N(1<<50)))
	case kind == column.Date:
		v.AppendInt(column.DateOf(pick(r, 0, -1, column.MinTimestamp, column.MaxTimestamp, r.Int64N(1<<50))))
	case kind == column.JSON:
		v.AppendText([]byte(pick(r, `null`, `""`, `1.50`, `{"a": [1, "\"\\é"], "bb": {}}`)))
	case kind == column.Bytes:
		v.AppendText([]byte(pick(r, "", "\x00\xff", `\x"`)))
	case r.IntN(40) == 0:
		v.AppendText([]byte(long + pick(r, "a", "b")))
	default:
		v.AppendText([]byte(pick(r, "", " ", "NULL", "a", "B", "é", `{"\,'}`, "\n")))
	}
}

// everyType has a key of a text, a decimal and a serial number, and a value of each type.
func everyType() layout.Table {
	state := layout.Table{Name: "all", KeyCount: 3, ValueCount: 2 * len(kinds)}
	types := []column.Type{column.Text.Type(), column.Decimal.Type(), column.Int.Type()}
	for _, kind := range kinds {
		types = append(types, kind.Type(), kind.Array())
	}
	for i, t := range types {
		state.Columns = append(state.Columns, column.Field{Name: fmt.Sprint("f", i), Type: t})
	}
	return state
}

// randomRows always has the same keys, and values that depend on batchID.
func randomRows(state layout.Table, n int, batchID int64) *column.StateRows {
	keys, values := rand.New(rand.NewPCG(0, 0)), rand.New(rand.NewPCG(uint64(batchID), 1))
	table := column.NewTable(state.Columns)
	for ; table.Len < n; table.Len++ {
		appendRandom(keys, table.Cols[0])
		appendRandom(keys, table.Cols[1])
		table.Cols[2].AppendInt(int64(table.Len))
		for _, col := range table.Cols[3:] {
			appendRandom(values, col)
		}
	}
	return withKeys(state, table, batchID)
}

// spell shows a value exactly, with its scale or the sign of its zero.
func spell(v *column.Vector, row int) string {
	if v.IsNull(row) {
		return "null"
	}
	switch v.Type.Layout() {
	case column.InInts:
		return fmt.Sprint(v.Ints[row])
	case column.InFloats:
		return fmt.Sprint(v.Floats[row])
	case column.InDecimals:
		return v.Decimals[row].String()
	case column.InData:
		return fmt.Sprintf("%q", v.Text(row))
	}
	var elems []string
	for i := v.Spans[row].Start; i < v.Spans[row].End; i++ {
		elems = append(elems, spell(v.Elems, int(i)))
	}
	return fmt.Sprint(elems)
}

func wantRows(t *testing.T, got, want *column.StateRows) {
	t.Helper()
	if got.Len != want.Len {
		t.Fatalf("got %d rows, want %d", got.Len, want.Len)
	}
	for row, serial := range got.Cols[2].Ints {
		if got.BatchIDs[row] != want.BatchIDs[serial] || !bytes.Equal(got.Keys.Text(row), want.Keys.Text(int(serial))) {
			t.Fatalf("row %d has another key or batch", serial)
		}
		for i, col := range got.Cols {
			if got, want := spell(col, row), spell(want.Cols[i], int(serial)); got != want {
				t.Fatalf("row %d, %s: got %s, want %s", serial, col.Type, got, want)
			}
		}
	}
}

func TestEveryTypeSurvivesEveryWrite(t *testing.T) {
	for _, n := range []int{bulkRows / 4, bulkRows} {
		t.Run(fmt.Sprint(n, " rows"), func(t *testing.T) {
			t.Parallel()
			state := everyType()
			f := newFixture(t, state)
			inserts, updates := randomRows(state, n, 1), randomRows(state, n, 2)
			for _, changes := range []Changes{{Inserts: inserts}, {Updates: updates}, {Deletes: inserts.Keys}} {
				check(t, f.commit(changes))
				got, err := f.Latest(f.job.ID).Lookup(t.Context(), f.table, inserts.Keys)
				check(t, err)
				wantRows(t, got, cmp.Or(changes.Inserts, changes.Updates, &column.StateRows{}))
			}
		})
	}
}

func TestDecimalsMeanTheSameToPostgres(t *testing.T) {
	t.Parallel()
	f, r := newFixture(t, counts), rand.New(rand.NewPCG(1, 2))
	decimals := vector{Type: column.Decimal.Type(), Decimals: []column.Dec{column.NewDec(-1, column.MaxScale), column.NewDec(0, 40)}}
	for range 2000 {
		decimals.Decimals = append(decimals.Decimals, randomDecimal(r))
	}
	row := 0
	_, err := collect(t.Context(), f.reads, func(result pgx.CollectableRow) (bool, error) {
		want := decimals.Decimals[row]
		if back, err := parseNumeric(result.RawValues()[0]); err != nil || back != want || string(result.RawValues()[1]) != want.String() {
			t.Errorf("%s is %s to Postgres, and comes back as %s (%v)", want, result.RawValues()[1], back, err)
		}
		row++
		return true, nil
	}, `SELECT d, d::text FROM unnest($1::numeric[]) d`, decimals)
	check(t, err)
}

func TestWidestStateFitsAPage(t *testing.T) {
	t.Parallel()
	state := layout.Table{Name: "wide", KeyCount: 1, ValueCount: column.MaxStateColumns - 1}
	table := &column.Table{Len: 1}
	for i := range column.MaxStateColumns {
		state.Columns = append(state.Columns, column.Field{Name: fmt.Sprint("f", i), Type: column.Text.Type()})
		table.Cols = append(table.Cols, column.NewVector(column.Text.Type()))
		table.Cols[i].AppendText([]byte("twenty bytes of text")) // the longest that is never moved out of the row
	}
	check(t, newFixture(t, state).commit(Changes{Inserts: withKeys(state, table, 1)}))
}

func TestSnapshotIgnoresLaterCommits(t *testing.T) {
	t.Parallel()
	const n = 2*maxFetchRows + 1
	f, ctx := newFixture(t, counts), t.Context()
	check(t, f.commit(Changes{Inserts: countRows(n, 1)}))
	check(t, f.Snapshot(ctx, f.job.ID, 1, func(s *Snapshot) error {
		check(t, f.commit(Changes{Updates: countRows(n, 2)}))
		var sum int64
		add := func(rows *column.StateRows) error {
			for _, count := range rows.Cols[1].Ints {
				sum += count
			}
			return nil
		}
		check(t, s.Scan(ctx, f.table, 0, add))
		check(t, s.Scan(ctx, f.table, maxFetchRows+5, add))
		check(t, s.Stream(ctx, Selection{Table: f.table}, func(rows *column.StateRows) (bool, error) { return true, add(rows) }))
		if want := int64(2*n + maxFetchRows + 5); s.BatchID != 1 || sum != want {
			t.Fatalf("got a sum of %d as of batch %d, want %d as of 1", sum, s.BatchID, want)
		}
		return nil
	}))
}

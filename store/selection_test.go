package store

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// serial is the position of the field that numbers the rows of everyType.
const serial = 2

// pageThrough returns the serial numbers of a selection's rows, read a page at a time. Page and Stream take turns.
func (f *fixture) pageThrough(s Selection, limit int) (serials []int64) {
	for page := 0; ; page++ {
		var rows *column.StateRows
		if page%3 == 2 {
			var err error
			rows, _, err = f.Page(f.t.Context(), s, limit, 1<<30)
			check(f.t, err)
		} else {
			rows, _ = f.streamPage(s, limit)
		}
		serials = append(serials, rows.Cols[serial].Ints...)
		if rows.Len < limit {
			return serials
		}
		s.After = BookmarkOfLast(rows, s.Order)
	}
}

// workSQL counts the rows and index entries that the connection has lately read from states.
const workSQL = `
	SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'job%state%' AND relkind IN ('r', 'i')`

// streamPage returns a selection's first rows, and how many rows and index entries Postgres has read for them.
func (f *fixture) streamPage(s Selection, limit int) (page *column.StateRows, work int64) {
	ctx := f.t.Context()
	page, s.Limit = column.NewStateRows(s.columns()), limit
	check(f.t, f.Snapshot(ctx, f.job.ID, f.job.Generation, func(snapshot *Snapshot) error {
		var earlier int64
		check(f.t, snapshot.tx.QueryRow(ctx, workSQL).Scan(&earlier))
		check(f.t, snapshot.Stream(ctx, s, func(rows *column.StateRows) (bool, error) {
			page.AppendAll(rows)
			return true, nil
		}))
		check(f.t, snapshot.tx.QueryRow(ctx, workSQL).Scan(&work))
		work -= earlier
		return nil
	}))
	return page, work
}

// modelSelection is a selection, with a plain test of each of its bounds.
type modelSelection struct {
	Selection
	tests       []func(row int) bool
	description string
}

// addRandomBound bounds a column by some of the values that it has.
func (m *modelSelection) addRandomBound(r *rand.Rand, values *column.Vector, position int) {
	row, orEqual := r.IntN(values.Len()), r.IntN(2) == 0
	choice, value := r.IntN(4), valueAt(values, row)
	if choice < 2 || value == nil || !values.Type.HasOrder() {
		rows := column.Selection{int32(row)}
		for range choice % 2 * r.IntN(30) {
			rows = append(rows, r.Int32N(int32(values.Len())))
		}
		chosen := column.NewVector(values.Type)
		chosen.AppendRows(values, rows)
		m.Selection, m.description = m.Narrowed(position, OneOf(chosen)), fmt.Sprintf("%s f%d as in rows %v;", m.description, position, rows)
		m.tests = append(m.tests, func(other int) bool {
			return slices.ContainsFunc(rows, func(row int32) bool { return column.Compare(values, other, values, int(row)) == 0 })
		})
		return
	}
	ranges, sign := Above(value, orEqual), 1
	if choice == 3 {
		ranges, sign = Below(value, orEqual), -1
	}
	m.Selection, m.description = m.Narrowed(position, ranges), fmt.Sprintf("%s f%d on side %d of row %d, %t;", m.description, position, sign, row, orEqual)
	m.tests = append(m.tests, func(other int) bool {
		order := column.Compare(values, other, values, row)
		return !values.IsNull(other) && (order == sign || order == 0 && orEqual)
	})
}

func (m *modelSelection) serialsAmong(all *column.StateRows) []int64 {
	serials := slices.Clone(all.Cols[serial].Ints)
	for _, test := range m.tests {
		serials = slices.DeleteFunc(serials, func(row int64) bool { return !test(int(row)) })
	}
	slices.SortFunc(serials, func(a, b int64) int {
		return cmp.Or(column.CompareRows(m.Order, all.Cols, int(a), all.Cols, int(b)), bytes.Compare(all.Keys.Text(int(a)), all.Keys.Text(int(b))))
	})
	return serials
}

func TestSelectionsAgreeWithTheEngine(t *testing.T) {
	t.Parallel()
	state, r := everyType(), rand.New(rand.NewPCG(3, 4))
	for position, field := range state.Columns {
		if position > 0 && !field.Type.IsArray && field.Type.HasOrder() {
			state.Indexed = append(state.Indexed, position)
		}
	}
	f, all := newFixture(t, state), randomRows(state, 900, 1)
	check(t, f.commit(Changes{Inserts: all}))
	anyField := func() int {
		return pick(r, r.IntN(state.KeyCount), pick(r, state.Indexed...), r.IntN(len(state.Columns)))
	}
	for range 250 {
		m := modelSelection{Selection: Selection{Table: f.table}}
		for position := range pick(r, 0, 0, 0, 1, 2, 3) {
			m.addRandomBound(r, all.Cols[position], position)
		}
		for range r.IntN(3) {
			position := anyField()
			m.addRandomBound(r, all.Cols[position], position)
		}
		for range r.IntN(4) {
			position := anyField()
			if state.Columns[position].Type.HasOrder() && !slices.ContainsFunc(m.Order, func(o column.Order) bool { return o.Field == position }) {
				m.Order = append(m.Order, column.Order{Field: position, Descending: r.IntN(2) == 0})
			}
		}
		want := m.serialsAmong(all)
		if got := f.pageThrough(m.Selection, len(want)/(1+r.IntN(8))+2); !slices.Equal(got, want) {
			t.Fatalf("%s in the order %v\ngot  %v\nwant %v", m.description, m.Order, got, want)
		}
	}
}

// The fields of ranked, which has the ids from 0 on. A rank is as unique as an id, a tier and a label are one of a few
// values, and a title is unique and longer than an index holds.
const (
	idField = iota
	rankField
	tierField
	labelField
	titleField
)

var ranked = layout.Table{
	Name: "ranked", KeyCount: 1, ValueCount: 4, Indexed: []int{rankField, tierField, labelField, titleField},
	Columns: column.Schema{
		{Name: "id", Type: column.Int.Type()}, {Name: "rank", Type: column.Int.Type()}, {Name: "tier", Type: column.Int.Type()},
		{Name: "label", Type: column.Text.Type()}, {Name: "title", Type: column.Text.Type()},
	},
}

func rankedRows(n int) *column.StateRows {
	table := column.NewTable(ranked.Columns)
	for ; table.Len < n; table.Len++ {
		id := int64(table.Len)
		table.Cols[idField].AppendInt(id)
		table.Cols[rankField].AppendInt(id * 7919 % int64(n))
		if id%3 == 2 {
			table.Cols[tierField].AppendNull()
		} else {
			table.Cols[tierField].AppendInt(id % 3)
		}
		table.Cols[labelField].AppendText([]byte{byte('a' + id%2)})
		table.Cols[titleField].AppendText(fmt.Appendf(nil, "%06d%s", id, long[:indexedCharacters]))
	}
	return withKeys(ranked, table, 1)
}

func ints(values ...int64) *column.Vector {
	return &column.Vector{Type: column.Int.Type(), Ints: values}
}

func TestPagesReadFewRows(t *testing.T) {
	t.Parallel()
	const n, limit, mostWork = 30_000, 20, 3000
	f, all := newFixture(t, ranked), rankedRows(n)
	check(t, f.commit(Changes{Inserts: all}))
	// Tables that earlier versions made have a second index on each field.
	_, err := f.reads.Exec(t.Context(), fmt.Sprintf("CREATE INDEX ON %s (%s DESC NULLS LAST, _key)", f.table.name, f.table.indexed(tierField)))
	check(t, err)
	up := func(field int) column.Order { return column.Order{Field: field} }
	down := func(field int) column.Order { return column.Order{Field: field, Descending: true} }
	between := func(low, high int64) Ranges { return Above(ints(low), true).Intersect(Below(ints(high), true)) }
	selections := []Selection{
		{Bounds: map[int]Ranges{idField: between(20_000, 29_000)}},
		{Bounds: map[int]Ranges{idField: Union(between(5, 6), between(20_000, 29_000))}, Order: []column.Order{down(idField)}},
		{Bounds: map[int]Ranges{idField: between(20_000, 20_100)}, Order: []column.Order{up(rankField)}},
		{Bounds: map[int]Ranges{rankField: between(20_000, 20_100)}},
		{Bounds: map[int]Ranges{rankField: Above(ints(100), false)}},
		{Bounds: map[int]Ranges{tierField: OneOf(ints(1))}},
		{Bounds: map[int]Ranges{tierField: OneOf(ints(1)), rankField: between(100, 300)}, Order: []column.Order{up(labelField)}},
		{Bounds: map[int]Ranges{tierField: Null()}, Order: []column.Order{down(rankField)}},
	}
	for field := range ranked.Columns {
		selections = append(selections, Selection{Order: []column.Order{up(field)}}, Selection{Order: []column.Order{down(field)}})
	}
	for _, second := range []column.Order{up(idField), down(idField), down(rankField)} {
		selections = append(selections, Selection{Order: []column.Order{down(tierField), second}}, Selection{Order: []column.Order{up(labelField), second}})
	}
	for _, statistics := range []string{"no", "fresh"} {
		for i, s := range selections {
			s.Table = f.table
			ids := slices.Clone(all.Cols[idField].Ints)
			for position, ranges := range s.Bounds {
				ids = slices.DeleteFunc(ids, func(id int64) bool { return !ranges.contains(all.Cols[position], int(id)) })
			}
			slices.SortStableFunc(ids, func(a, b int64) int { return column.CompareRows(s.Order, all.Cols, int(a), all.Cols, int(b)) })
			for _, start := range []int{0, len(ids) / 2, len(ids) - limit} {
				if start > 0 {
					last := int(ids[start-1])
					s.After = BookmarkOfLast(&column.StateRows{Table: *all.Slice(last, last+1), Keys: new(all.Keys.Slice(last, last+1))}, s.Order)
				}
				page, work := f.streamPage(s, limit)
				if got := page.Cols[idField].Ints; !slices.Equal(got, ids[start:start+limit]) || work < limit || work > mostWork {
					t.Errorf("selection %d from row %d, with %s statistics: read %d rows for the ids %v", i, start, statistics, work, got)
				}
			}
		}
		_, err := f.reads.Exec(t.Context(), "ANALYZE "+f.table.name)
		check(t, err)
	}
}

func TestPastReadsSeekInALongHistory(t *testing.T) {
	t.Parallel()
	const keys, versions = 30, 200
	state := counts
	state.History = 1 << 50
	f := newFixture(t, state)
	f.number(fmt.Sprintf(`
		WITH added AS (
			INSERT INTO %s (_key, _batch_id, %s, %s, _at, _gone)
			SELECT '\x0180'::bytea || substr(int8send(id), 2), batch, id, batch, now(), id = 0 AND batch = 150
			FROM generate_series(0::bigint, %d) id, generate_series(1, %d) batch WHERE id <> 1 OR batch > 150)
		SELECT 0`, f.table.versions(), f.table.ColumnNames[0], f.table.ColumnNames[1], keys-1, versions))
	past, want := Selection{Table: f.table, AsOf: &Position{BatchID: 150}}, slices.Repeat([]int64{150}, keys-2)
	for _, statistics := range []string{"no", "fresh"} {
		page, work := f.streamPage(past, 0)
		if !slices.Equal(page.Cols[1].Ints, want) || work > 4*keys {
			t.Errorf("with %s statistics: read %d rows for the counts %v", statistics, work, page.Cols[1].Ints)
		}
		_, err := f.reads.Exec(t.Context(), "ANALYZE "+f.table.versions())
		check(t, err)
	}
	// Beside a state of many rows the history is short, and a read of all keys passes over it.
	check(t, f.commit(Changes{Inserts: countRows(keys*versions, 1)}))
	if page, work := f.streamPage(past, 0); !slices.Equal(page.Cols[1].Ints, want) || work <= 4*keys {
		t.Errorf("read %d rows for the counts %v", work, page.Cols[1].Ints)
	}
}

func TestDeletionSeeksInBoundedSlices(t *testing.T) {
	t.Parallel()
	const n = 30_000
	f, ctx, left := newFixture(t, ranked), t.Context(), int64(n)
	f.table.Indexed = []int{rankField, tierField}
	check(t, f.commit(Changes{Inserts: rankedRows(n)}))
	label := column.NewVector(column.Text.Type())
	label.AppendText([]byte("none"))
	for i, c := range []struct {
		bounds          map[int]Ranges
		looked, removed int
	}{
		{map[int]Ranges{labelField: OneOf(label)}, n, 0},
		{map[int]Ranges{rankField: Below(ints(300), false), tierField: Null(), idField: Above(ints(0), true)}, 300, 100},
		{map[int]Ranges{tierField: OneOf(ints(1)), idField: Below(ints(900), false)}, 300, 300},
		{map[int]Ranges{tierField: Above(ints(0), true)}, 19_700, 19_700},
		{nil, 9900, 9900},
	} {
		looked, removed := 0, 0
		d := &RowDeletion{From: Selection{Table: f.table, Bounds: c.bounds}, Choose: func(rows *column.StateRows) column.Selection {
			if looked += rows.Len; rows.Len > maxFetchRows {
				t.Errorf("deletion %d has a slice of %d rows", i, rows.Len)
			}
			return column.All(rows.Len)
		}}
		check(t, f.CommitInPieces(ctx, f.advance(), func(commit *OpenCommit) (_ Work, err error) {
			for more := true; more && err == nil; {
				var rows column.Rows
				rows, more, err = commit.DeleteSlice(ctx, d)
				removed += len(rows.Sel)
			}
			return Work{}, err
		}))
		f.committed, left = f.committed+1, left-int64(c.removed)
		if stored := f.number("SELECT count(*) FROM " + f.table.name); looked != c.looked || removed != c.removed || stored != left {
			t.Errorf("deletion %d looked at %d rows, removed %d and left %d, want %d, %d and %d", i, looked, removed, stored, c.looked, c.removed, left)
		}
	}
}

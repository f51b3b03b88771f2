package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// index is a way to find a table's rows: the position of an indexed column, or one of the two constants.
// A column's index is in the order of its values, and then of the stored key.
type index int

const (
	primaryKey index = -1
	// wholeTable reads every row, in no order.
	wholeTable index = -2
)

// followIndexesSQL leaves the planner one way to run the scans in this file: along the index whose order they ask for.
// Its own choice would rest on statistics, which a table that fills quickly does not have yet. A sort that cannot be
// avoided still runs, but seems so costly that Postgres would compile it first.
const followIndexesSQL = `
	SELECT set_config('enable_sort', 'off', true), set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

// indexedCharacters keeps an index's entry for text within the size that Postgres takes.
const indexedCharacters = 200

func (t *Table) indexSQL(position int) string {
	return fmt.Sprintf("CREATE INDEX ON %s ((%s), _key)", t.name, t.indexed(position))
}

// isColumnIndexSQL is true of a row of pg_index that has the form of indexSQL. Those for SQL lookups have other columns.
const isColumnIndexSQL = `indnatts = 2 AND indkey[1] = (SELECT attnum FROM pg_attribute WHERE attrelid = indrelid AND attname = '_key')`

// indexed is the expression that a column's index has.
func (t *Table) indexed(position int) string {
	if t.Columns[position].Type.Kind == column.Text {
		return fmt.Sprintf(`left(%s, %d) COLLATE "C"`, t.ColumnNames[position], indexedCharacters)
	}
	return t.ColumnNames[position]
}

// sortable is the expression that orders rows by a column.
func (t *Table) sortable(position int) string {
	if t.Columns[position].Type.Kind == column.Text {
		return t.valueSQL(position) + ` COLLATE "C"`
	}
	return t.valueSQL(position)
}

// HasIndexOn reports whether a bound on a column can spare a read some rows.
func (t *Table) HasIndexOn(position int) bool {
	return position < t.KeyCount || slices.Contains(t.Indexed, position)
}

// narrowingIndexes returns the indexes in which the bounds rule rows out.
func (s Selection) narrowingIndexes() (indexes []index) {
	keys := s.keyRanges()
	if keys.fields > 0 && s.keyIndex() == primaryKey {
		indexes = append(indexes, primaryKey)
	}
	if keys.areKeys || s.AsOf != nil {
		return indexes
	}
	for _, position := range s.Table.Indexed {
		if _, isBounded := s.Bounds[position]; isBounded {
			indexes = append(indexes, index(position))
		}
	}
	return indexes
}

// keyIndex returns the best index that has the rows in the order of keys. A column's has, if the column is held to one value.
func (s Selection) keyIndex() index {
	for _, position := range s.Table.Indexed {
		if s.Bounds[position].isPoint() && s.AsOf == nil && !s.keyRanges().areKeys {
			return index(position)
		}
	}
	return primaryKey
}

func (s Selection) isInKeyOrder(through index) bool {
	return through == primaryKey || through >= 0 && s.Bounds[int(through)].isPoint()
}

// orderedIndex returns the index that has the rows in the order of the first term, or wholeTable if none does.
func (s Selection) orderedIndex() index {
	if len(s.Order) == 0 {
		return s.keyIndex()
	}
	if s.AsOf != nil {
		return wholeTable
	}
	fixed, field := 0, s.Order[0].Field
	for fixed < field && s.Bounds[fixed].isPoint() {
		fixed++
	}
	switch {
	case field == fixed && field < s.Table.KeyCount:
		return s.keyIndex()
	case slices.Contains(s.Table.Indexed, field):
		return index(field)
	default:
		return wholeTable
	}
}

// scanSQL is a relation with the rows that an index has within the bounds, and perhaps some more. Each stretch of the index
// gives its rows in order. If isInKeyOrder and not backward, so does the whole, since LATERAL takes one stretch after another.
//
// OFFSET 0 keeps the conditions and the order of the statement around it from leading the planner to another index.
func (s Selection) scanSQL(p *parameters, through index, backward bool) string {
	t := s.Table
	switch {
	case s.passesVersions:
		return t.passedVersionsSQL(p, s.keyRanges(), s.AsOf.BatchID)
	case s.AsOf != nil:
		return t.soughtVersionsSQL(p, s.keyRanges(), s.AsOf.BatchID)
	case through == wholeTable:
		return "(SELECT * FROM " + t.name + " OFFSET 0)"
	}
	conditions, order := []string{"true"}, "_key"+direction(backward)
	if position := int(through); through != primaryKey {
		conditions = s.valuesOf(position).indexed().conditions(p, t.indexed(position), t.Columns[position].Type.Stored())
		order = t.indexed(position) + direction(backward) + ", " + order
	}
	scan := func(condition string) string {
		return fmt.Sprintf("(SELECT *, ctid AS _place FROM %s WHERE %s ORDER BY %s OFFSET 0)", t.name, condition, order)
	}
	if !s.isInKeyOrder(through) {
		scans := []string{scan("false")}
		for _, condition := range conditions {
			scans = append(scans, scan(condition))
		}
		return "(" + strings.Join(scans[min(len(conditions), 1):], " UNION ALL ") + ")"
	}
	switch keys := s.keyRanges(); {
	case keys.areKeys && through == primaryKey:
		return scan("_key = ANY(" + p.placeholder(keys.lows) + ")")
	case len(keys.lows) == 1:
		return scan(conditions[0] + " AND _key >= " + p.placeholder(keys.lows[0]) + " AND _key < " + p.placeholder(keys.highs[0]))
	default:
		return keys.eachSQL(p, scan(conditions[0]+" AND _key >= low AND _key < high"))
	}
}

// eachSQL is a relation with the rows of a subquery for one stretch after another, which it knows as low and high.
func (k keyRanges) eachSQL(p *parameters, subquery string) string {
	return fmt.Sprintf("(SELECT found.* FROM unnest($%d::bytea[], $%d::bytea[]) stretch(low, high), LATERAL %s found OFFSET 0)",
		p.add(k.lows), p.add(k.highs), subquery)
}

// indexed returns the entries that an index has for these values. They differ only for long text, of which it has the start.
func (r Ranges) indexed() Ranges {
	entries := slices.Clone(r)
	for i, each := range entries {
		entries[i] = valueRange{each.from.shortened(before), each.to.shortened(after)}
	}
	return Union(entries)
}

// shortened moves a cut at a text that fills an index's entry to one side of that entry.
func (c cut) shortened(to side) cut {
	if c.value == nil || !c.value.Type.Is(column.Text) {
		return c
	}
	characters := []rune(string(c.value.Text(0)))
	if len(characters) < indexedCharacters {
		return c
	}
	start := column.NewVector(c.value.Type)
	start.AppendText([]byte(string(characters[:indexedCharacters])))
	return cut{start, to}
}

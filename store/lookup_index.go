package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// tine finds rows by _key, which Postgres cannot work out from a condition in SQL. So a table that users read has a second
// index, on the columns of its key, in the collation that its view shows them in.
//
// Postgres refuses a row whose entry would be too long. If a key can be, that index has only the rows that fit, and
// another has the rest, by _key. The view joins the two parts again, so a lookup seeks in the first and reads all of the second.

const (
	maxIndexColumns = 32
	// maxEntryBytes is Postgres's limit. Apart from its text, no column takes more of that than entryColumnBytes.
	maxEntryBytes    = 2704
	entryColumnBytes = 48
)

// lookupIndex is one of the indexes for readers in SQL.
type lookupIndex struct {
	// suffix ends its name. The rest is the name that its table had when the index was made.
	table, suffix string
	definition    string
}

func (i lookupIndex) createSQL(how string) string {
	return fmt.Sprintf("CREATE INDEX %s %s%s ON %s %s", how, strings.TrimPrefix(i.table, "tine."), i.suffix, i.table, i.definition)
}

// shownKey returns the positions of the key's fields that SQL can read.
func (t *Table) shownKey() []int {
	if t.Internal {
		return nil
	}
	return slices.DeleteFunc(t.allColumns()[:t.KeyCount], func(position int) bool { return !slices.Contains(t.ShownPositions(), position) })
}

// lookupIndexes returns those of the state's own table, or of that of its versions.
func (t *Table) lookupIndexes(table string) []lookupIndex {
	if len(t.lookedUp) == 0 {
		return nil
	}
	columns := "(" + strings.Join(column.Pick(t.ColumnNames, t.lookedUp), ", ") + ")"
	fits, isTooLong := t.entryConditions()
	if fits == "" {
		return []lookupIndex{{table, "_lookup", columns}}
	}
	return []lookupIndex{{table, "_lookup", columns + " WHERE " + fits}, {table, "_long_keys", "(_key) WHERE " + isTooLong}}
}

func (t *Table) createLookupIndexesSQL(table string) (statements []string) {
	for _, index := range t.lookupIndexes(table) {
		statements = append(statements, index.createSQL(""))
	}
	return statements
}

// entryConditions returns what is true of the rows whose keys fit an index's entry, and of all others. Both are empty if every key fits.
// Stored indexes have them, and serve only a view that has the very same, so they never change.
//
// A key that is stored as it is always fits. A longer one is measured if it can be: an index's condition has no way to ask
// for the size of an array or of JSON. The planner has no statistics of these expressions, and they are in the forms that
// it takes for nearly always and nearly never true. Otherwise it would scan the table for the long keys.
func (t *Table) entryConditions() (fits, isTooLong string) {
	var lengths []string
	isMeasurable := true
	for _, position := range t.lookedUp {
		switch kind := t.Columns[position].Type; {
		case kind.IsArray || kind.Kind == column.JSON:
			isMeasurable = false
		case kind.Kind == column.Text || kind.Kind == column.Bytes:
			lengths = append(lengths, "coalesce(octet_length("+t.ColumnNames[position]+"), 0)")
		}
	}
	isShort := fmt.Sprint("length(_key) <= ", column.MaxPlainKey)
	switch {
	case !isMeasurable:
	case lengths == nil:
		return "", ""
	default:
		isShort += fmt.Sprint(" OR ", strings.Join(lengths, " + "), " <= ", maxEntryBytes-entryColumnBytes*len(t.lookedUp))
	}
	flag := "CASE WHEN " + isShort + " THEN true END"
	return flag + " IS NOT NULL", fmt.Sprintf("length(_key) BETWEEN %d AND %d AND %s IS NULL", column.MaxPlainKey+1, maxEntryBytes, flag)
}

// lookupRowsSQL is a relation with the rows of the state's table, or of its versions, in which a condition on the key can use an index.
// The parts of the union have no WHERE of their own, since Postgres would then not use their indexes for a join.
func (t *Table) lookupRowsSQL(table string) string {
	fits, isTooLong := t.entryConditions()
	if fits == "" {
		return "(SELECT * FROM " + table + ")"
	}
	return fmt.Sprintf(`(SELECT * FROM (SELECT *, true AS _fits FROM %[1]s UNION ALL SELECT *, false FROM %[1]s) parts WHERE CASE WHEN _fits THEN %[2]s ELSE %[3]s END)`,
		table, fits, isTooLong)
}

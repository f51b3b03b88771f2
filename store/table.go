package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// Table is where one generation of a job keeps a state: _key, _batch_id, and the columns that its layout names.
type Table struct {
	layout.Table
	job        JobID
	generation Generation
	name       string
	// mutable has the positions of the columns that an update writes.
	mutable              []int
	upsertSQL, updateSQL string
	// lookedUp has the positions of the columns in the index for readers in SQL.
	lookedUp []int
	// members has the table of each of Sets.
	members []*Table
	// holdsMembers says that the table is one of another's members.
	holdsMembers bool
	// finals is set in a keyed source. It has a row once any of the source's rows has left it by becoming final.
	finals *Table
	// swept says that a sweep may remove a row while the owner still has it in its cache.
	swept   bool
	rowSize *rowSize
}

// Tables returns a generation's table for each of those in its layout.
func Tables(job Status, l *layout.Layout) []*Table {
	tables := make([]*Table, len(l.Tables))
	for i, described := range l.Tables {
		t := &Table{Table: *described, job: job.ID, generation: job.Generation, swept: described.TTL > 0, rowSize: &rowSize{}}
		t.name = fmt.Sprintf("%sstate_%d", job.ID.generationPrefix(job.Generation), t.Number)
		for position, field := range t.Columns {
			if position >= t.KeyCount || hasEquivalentValues(field.Type.Kind) {
				t.mutable = append(t.mutable, position)
			}
		}
		t.upsertSQL, t.updateSQL = t.buildUpsert(), t.buildUpdate()
		t.lookedUp = t.shownKey()
		t.lookedUp = t.lookedUp[:min(len(t.lookedUp), maxIndexColumns)]
		tables[i] = t
	}
	for _, t := range tables {
		if t.Progress != "" && t.View == "" && t.Role != layout.Windows {
			t.finals = tableNamed(tables, t.Progress)
		}
		for _, set := range t.Sets {
			members := tableNamed(tables, set.Members)
			t.members, members.swept, members.holdsMembers = append(t.members, members), t.Expires(), true
		}
	}
	return tables
}

// tableNamed returns the table of the state with this name, or nil.
func tableNamed(tables []*Table, name string) *Table {
	if i := slices.IndexFunc(tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return tables[i]
	}
	return nil
}

// Expires reports whether the table's last column has the time from which a row is gone.
func (t *Table) Expires() bool { return t.TTL > 0 }

// hasEquivalentValues reports whether two different values can make the same key, as 1.5 and 1.50 do.
func hasEquivalentValues(kind column.Kind) bool {
	return kind == column.Decimal || kind == column.Float || kind == column.JSON
}

// columnList selects _key, _batch_id and the first n columns. If the table has no tails, it is a list of their names.
func (t *Table) columnList(n int) string {
	values := []string{"_key", "_batch_id"}
	for position := range n {
		values = append(values, t.valueSQL(position))
	}
	return strings.Join(values, ", ")
}

// targetList names the columns to which a whole row is written.
func (t *Table) targetList() string {
	return strings.Join(append([]string{"_key", "_batch_id"}, t.ColumnNames...), ", ")
}

// Pruning reclaims the old versions of rows that were updated in their pages, so vacuum is needed only for what it leaves.
const stateTableOptions = `autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_scale_factor = 1, autovacuum_analyze_scale_factor = 2`

// fillFactor leaves half of each page free, so that a commit which changes every row still updates each in its page and
// touches no index. Where rows seldom change, that would only double the pages to write.
func (t *Table) fillFactor() int {
	if t.Packed {
		return 100
	}
	return 50
}

func (t *Table) createSQL() string {
	columns := []string{"_batch_id bigint NOT NULL", "_key bytea PRIMARY KEY"}
	for position, field := range t.Columns {
		columns = append(columns, t.ColumnNames[position]+" "+sqlType(field.Type))
	}
	for _, position := range t.Tailed {
		columns = append(columns, t.tailName(position)+" "+sqlType(t.Columns[position].Type))
	}
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH (fillfactor = %d, %s)`, t.name, strings.Join(columns, ", "), t.fillFactor(), stateTableOptions)
}

// definitionSQL makes the table, and all that goes with it but its view.
func (t *Table) definitionSQL() []string {
	statements := append([]string{t.createSQL()}, t.createLookupIndexesSQL(t.name)...)
	if t.Expires() {
		statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s (%s)", t.name, t.expiry()))
	}
	for _, position := range t.Indexed {
		statements = append(statements, t.indexSQL(position))
	}
	if t.History > 0 {
		statements = append(statements, t.createVersionsSQL()...)
	}
	return statements
}

// liveCondition is true of the rows that have not expired at this time.
func (t *Table) liveCondition(at string) string {
	if !t.Expires() {
		return "true"
	}
	return t.expiry() + " > " + at
}

// unnestSQL selects rows from the parameters _key, _batch_id and one vector for each of these columns.
// In a select list, unlike in FROM, unnest streams.
func (t *Table) unnestSQL(positions []int) string {
	columns := []string{"unnest($1::bytea[]) AS _key", "unnest($2::bigint[]) AS _batch_id"}
	for i, position := range positions {
		columns = append(columns, unnest(i+3, t.Columns[position].Type)+" AS "+t.ColumnNames[position])
	}
	return "SELECT " + strings.Join(columns, ", ")
}

func (t *Table) assignments(from string, positions []int) string {
	assignments := []string{"_batch_id = " + from + "._batch_id"}
	for _, position := range positions {
		assignments = append(assignments, fmt.Sprintf("%s = %s.%[1]s", t.ColumnNames[position], from))
		if slices.Contains(t.Tailed, position) {
			assignments = append(assignments, t.tailName(position)+" = NULL")
		}
	}
	return strings.Join(assignments, ", ")
}

func (t *Table) allColumns() []int {
	all := make([]int, len(t.Columns))
	for position := range all {
		all[position] = position
	}
	return all
}

func (t *Table) buildUpsert() string {
	all := t.allColumns()
	return fmt.Sprintf("INSERT INTO %s (%s) %s ON CONFLICT (_key) DO UPDATE SET %s",
		t.name, t.targetList(), t.unnestSQL(all), t.assignments("excluded", t.mutable))
}

func (t *Table) buildUpdate() string {
	return fmt.Sprintf("UPDATE %s state SET %s FROM (%s) changed WHERE state._key = changed._key",
		t.name, t.assignments("changed", t.mutable), t.unnestSQL(t.mutable))
}

// deleteSQL hides the keys from the planner, which would spend as long on estimating each of them as the deletion takes.
func (t *Table) deleteSQL() string {
	return "DELETE FROM " + t.name + " WHERE _key = ANY((SELECT $1::bytea[])::bytea[])"
}

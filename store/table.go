package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// State describes a state's rows.
type State struct {
	Name string
	// Columns are the key's fields, the values, then the hidden accumulators.
	Columns              column.Schema
	KeyCount, ValueCount int
	// Internal says that the state gets no view.
	Internal bool
	// Expires says that the last column has the time from which a row is gone.
	Expires bool
	// History is how long past versions of the rows are kept, or 0.
	History time.Duration
	// Indexed has the positions of the columns to order by quickly.
	Indexed []int
	Sets    []Set
}

// Table is where one generation of a job keeps a state: _key, _batch_id, then the state's columns as c0, c1, ...
// Users' names appear only in its view.
type Table struct {
	State
	job        JobID
	generation int
	name       string
	// mutable has the positions of the columns that an update writes.
	mutable              []int
	upsertSQL, updateSQL string
	// members has the table of each of Sets.
	members []*Table
	// swept says that a sweep may remove a row that the owner takes to be there.
	swept bool
}

// Tables returns the table of each of a job's states.
func Tables(job Status, states []State) []*Table {
	tables := make([]*Table, len(states))
	for i, state := range states {
		t := &Table{State: state, job: job.ID, generation: job.Generation, swept: state.Expires}
		t.name = fmt.Sprintf("%sstate_%d", job.ID.generationPrefix(job.Generation), i)
		for position, field := range state.Columns {
			if position >= state.KeyCount || hasSpellings(field.Type.Kind) {
				t.mutable = append(t.mutable, position)
			}
		}
		t.upsertSQL, t.updateSQL = t.buildUpsert(), t.buildUpdate()
		tables[i] = t
	}
	for _, t := range tables {
		for _, set := range t.Sets {
			t.members = append(t.members, tables[set.Members])
			tables[set.Members].swept = t.Expires
		}
	}
	return tables
}

// hasSpellings reports whether values that are one key can differ, as 1.5 and 1.50 do.
func hasSpellings(kind column.Kind) bool {
	return kind == column.Decimal || kind == column.Float || kind == column.JSON
}

func columnName(position int) string { return fmt.Sprintf("c%d", position) }

// columnList names _key, _batch_id and the first n columns.
func columnList(n int) string {
	names := []string{"_key", "_batch_id"}
	for position := range n {
		names = append(names, columnName(position))
	}
	return strings.Join(names, ", ")
}

// createSQL leaves half of each page free, so that a commit which changes every row still updates each in its page
// and touches no index. Pruning then reclaims the old versions, and vacuum is needed only for what it leaves.
func (t *Table) createSQL() string {
	columns := []string{"_batch_id bigint NOT NULL", "_key bytea PRIMARY KEY"}
	for position, field := range t.Columns {
		columns = append(columns, columnName(position)+" "+sqlType(field.Type))
	}
	return fmt.Sprintf(`CREATE TABLE %s (%s) WITH (fillfactor = 50,
		autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_scale_factor = 1, autovacuum_analyze_scale_factor = 2)`,
		t.name, strings.Join(columns, ", "))
}

// indexedCharacters keeps an index's entry for text within the size that Postgres takes.
const indexedCharacters = 200

// orderTerms returns the expressions that order rows by a column. The first is the one that its index has.
func (t *Table) orderTerms(position int) []string {
	switch name := columnName(position); {
	case t.Columns[position].Type.Kind != column.Text:
		return []string{name}
	case slices.Contains(t.Indexed, position):
		return []string{fmt.Sprintf(`left(%s, %d) COLLATE "C"`, name, indexedCharacters), name + ` COLLATE "C"`}
	default:
		return []string{name + ` COLLATE "C"`}
	}
}

// definitionSQL makes the table, and all that goes with it but its view.
func (t *Table) definitionSQL() []string {
	statements := []string{t.createSQL()}
	if t.Expires {
		statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s (%s)", t.name, t.expiry()))
	}
	for _, position := range t.Indexed {
		statements = append(statements, t.indexSQL(position)...)
	}
	if t.History > 0 {
		statements = append(statements, t.createVersionsSQL()...)
	}
	return statements
}

// indexSQL makes two indexes: nulls come last either way, so one cannot be read backwards for the other.
func (t *Table) indexSQL(position int) (statements []string) {
	for _, direction := range []string{"ASC", "DESC"} {
		statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s ((%s) %s NULLS LAST, _key)", t.name, t.orderTerms(position)[0], direction))
	}
	return statements
}

// liveCondition is true of the rows that have not expired at this time.
func (t *Table) liveCondition(at string) string {
	if !t.Expires {
		return "true"
	}
	return t.expiry() + " > " + at
}

// unnestSQL selects rows from the parameters _key, _batch_id and one vector for each of these columns.
// In a select list, unlike in FROM, unnest streams.
func (t *Table) unnestSQL(positions []int) string {
	columns := []string{"unnest($1::bytea[]) AS _key", "unnest($2::bigint[]) AS _batch_id"}
	for i, position := range positions {
		columns = append(columns, unnest(i+3, t.Columns[position].Type)+" AS "+columnName(position))
	}
	return "SELECT " + strings.Join(columns, ", ")
}

func (t *Table) assignments(from string) string {
	assignments := []string{"_batch_id = " + from + "._batch_id"}
	for _, position := range t.mutable {
		assignments = append(assignments, fmt.Sprintf("%s = %s.%[1]s", columnName(position), from))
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
		t.name, columnList(len(all)), t.unnestSQL(all), t.assignments("excluded"))
}

func (t *Table) buildUpdate() string {
	return fmt.Sprintf("UPDATE %s state SET %s FROM (%s) changed WHERE state._key = changed._key",
		t.name, t.assignments("changed"), t.unnestSQL(t.mutable))
}

func (t *Table) deleteSQL() string { return "DELETE FROM " + t.name + " WHERE _key = ANY($1)" }

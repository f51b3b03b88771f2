// Package layout describes what one version of a topology stores, and the difference between two such descriptions.
//
// A layout is recorded in the database beside its topology. Stored bytes are only ever read through the recorded
// layout, so a change of code or of type cannot give them another meaning: it is found, and reported.
package layout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// Layout has a table for each of a plan's states, in the same order.
type Layout struct {
	Tables []*Table
}

// Role says what a table's rows are for, which decides whether an update can keep them.
type Role string

// Roles are recorded: never rename one.
const (
	// Rows are those of a state that users name. Its values are kept or dropped one by one.
	Rows Role = "rows"
	// Dedupe and Windows are what those steps remember. They are kept whole or not at all.
	Dedupe  Role = "dedupe memory"
	Windows Role = "open windows"
	// Tombstones have the versions at which a keyed source's rows were deleted. They too are kept whole or not at all.
	Tombstones Role = "record of deletions"
	// ViewRows are those of a view. They and the view's companions are kept whole, or else computed anew.
	ViewRows Role = "view's rows"
	// Companion rows make sense only along with another table's: the members of its sets, its progress, or
	// what the operators of a view keep.
	Companion Role = "companion"
)

// Table describes the rows of one state.
type Table struct {
	// Name is the state's. Tables refer to each other by it.
	Name string `json:"name"`
	// Number tells the table from the others of its generation in Postgres.
	Number int  `json:"number"`
	Role   Role `json:"role"`
	// Path is where users find the state, or the step that keeps it, in their topology.
	Path string `json:"path"`
	// Internal says that users cannot read the state.
	Internal bool `json:"internal,omitempty"`
	// Step is the text of all the settings of a dedupe or window step on which the meaning of its rows depends.
	// A view's tables have its fingerprint.
	Step string `json:"step,omitempty"`
	// Progress names the companion of open windows, of a keyed source, or of a view.
	Progress string `json:"progress,omitempty"`
	// Mirror names the companions of a source that follows a table. They are kept only while their Step is the same.
	Mirror []string `json:"mirror,omitempty"`
	// View names the view that the table belongs to. Its rows have Inputs, and Shown: the positions of the columns that
	// users see, in their order.
	View   string  `json:"view,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`
	Shown  []int   `json:"shown,omitempty"`
	// Simple is nil for most views. It follows from the plan, and is not recorded.
	Simple *SimpleView `json:"-"`
	// Backfill is set only in the layout of a rebuild that computes some views and states, and nothing else.
	Backfill BackfillPart `json:"backfill,omitempty"`

	// Columns are the key's fields, the values that users see, then hidden ones. If TTL is not 0, the last has the time
	// from which a row is gone. ColumnNames has the name of each in Postgres, where users' names appear only in views.
	Columns     column.Schema `json:"-"`
	ColumnNames []string      `json:"-"`
	KeyCount    int           `json:"key_count"`
	ValueCount  int           `json:"value_count"`
	// Every column except the key's and the expiry belongs to exactly one of Values.
	Values []Value `json:"values,omitempty"`
	Sets   []Set   `json:"sets,omitempty"`

	TTL time.Duration `json:"ttl,omitempty"`
	// History is how long past versions of the rows are kept, or 0.
	History time.Duration `json:"history,omitempty"`
	// Indexed has the positions of the columns to order by quickly.
	Indexed []int `json:"indexed,omitempty"`
	// Packed says that rows are seldom changed in place, so that the table's pages need keep no room for that.
	Packed bool `json:"packed,omitempty"`
	// Tailed has the positions of the arrays that keep their newest elements in a second column, so that adding to one is
	// cheap. A column gets that only when it is made: what users have built on an older one would miss those elements.
	Tailed []int `json:"tailed,omitempty"`
	Origin
}

// Generation numbers the sets of state tables that a job has had. A job starts with generation 1, and an update or a
// rebuild takes the job's next revision as its number, so generations rise, may skip numbers, and are never reused
// within a job. One generation serves at a time, and at most one more is being rebuilt. 0 stands for none.
type Generation int

// Origin says where a table's rows came from. It lasts for as long as updates keep the table.
type Origin struct {
	// Generation is the one in which the table began to serve. An older snapshot of the database lacks its rows.
	Generation Generation `json:"generation,omitempty"`
	// RebuiltAt is the batch from which the history has a rebuild's rows, or 0. Before it, it has the old version's.
	RebuiltAt column.BatchID `json:"rebuilt_at,omitempty"`
	// RollupsFrom is the first batch whose history can be rolled up. Earlier rows lack the present values' accumulators.
	RollupsFrom column.BatchID `json:"rollups_from,omitempty"`
}

// Value is one of a state's values, with all that is stored for it.
type Value struct {
	Name string `json:"name"`
	// Expression is the text of how the value is computed, with the topology's own aggregators that it calls. It is empty for
	// a field that is stored as it comes.
	Expression string `json:"expression,omitempty"`
	// Column is the position of the value itself, or NoColumn if only its accumulators are stored.
	Column       int           `json:"column"`
	Accumulators []Accumulator `json:"accumulators,omitempty"`
	// Sets has positions in Table.Sets.
	Sets []int `json:"sets,omitempty"`
	// Appended marks a value of an internal table that came with a later format. The step knows older rows by its null.
	Appended bool `json:"appended,omitempty"`
	// IntDivisions counts the divisions of ints outside its aggregate calls. It follows from the plan, and is not recorded.
	IntDivisions int `json:"-"`
}

// NoColumn stands for a column that a table does not have.
const NoColumn = -1

// Accumulator is the stored form of one aggregate call.
type Accumulator struct {
	Name      string        `json:"name"`
	Format    int           `json:"format"`
	Arguments []column.Type `json:"arguments,omitempty"`
	// Encodes says that it holds its arguments as encoded keys or hashes, which differ from one type to another.
	Encodes bool `json:"encodes,omitempty"`
	// Columns has positions in the table, and Since the format that introduced each. A later format only appends
	// columns in which null means "nothing extra", so the rows of an earlier one are valid in it.
	Columns []int `json:"columns"`
	Since   []int `json:"since"`
}

// Set says where the members of a count(distinct) are kept.
type Set struct {
	// Members names a companion, whose columns are this table's key, a page's name, the batch in which its set began, and the page.
	Members string `json:"members"`
	// Since is the position of this table's column that has the batch in which each row's set began. Only members with
	// that same batch count, so deleting a row empties its set without deleting the members.
	Since int `json:"since"`
}

// New returns the layout of tables that are yet to be made. It numbers them, and names their columns.
func New(tables ...Table) *Layout {
	l := &Layout{}
	for number, t := range tables {
		t.Number, t.ColumnNames = number, make([]string, len(t.Columns))
		t.nameNewColumns(nil)
		l.Tables = append(l.Tables, &t)
	}
	return l
}

// nameNewColumns gives each column without a name the first one that neither this table nor the old one has.
func (t *Table) nameNewColumns(oldNames []string) {
	number := 0
	for position := range t.ColumnNames {
		for ; t.ColumnNames[position] == ""; number++ {
			if name := fmt.Sprint("c", number); !slices.Contains(oldNames, name) && !slices.Contains(t.ColumnNames, name) {
				t.ColumnNames[position] = name
			}
		}
	}
}

// Clone copies each table shallowly: the copy's fields can be set, but its slices are shared.
func (l *Layout) Clone() *Layout {
	clone := &Layout{}
	for _, t := range l.Tables {
		clone.Tables = append(clone.Tables, new(*t))
	}
	return clone
}

// Table returns the table of the state with this name, or nil.
func (l *Layout) Table(name string) *Table {
	if i := slices.IndexFunc(l.Tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return l.Tables[i]
	}
	return nil
}

// Key returns the fields of the key.
func (t *Table) Key() column.Schema { return t.Columns[:t.KeyCount] }

// Fields returns the key and the values.
func (t *Table) Fields() column.Schema { return t.Columns[:t.KeyCount+t.ValueCount] }

// firstValues returns the values that the table has had since its first format.
func (t *Table) firstValues() []Value {
	return slices.DeleteFunc(slices.Clone(t.Values), func(v Value) bool { return v.Appended })
}

// Expiry returns the position of the time from which a row is gone, or NoColumn.
func (t *Table) Expiry() int {
	if t.TTL == 0 {
		return NoColumn
	}
	return len(t.Columns) - 1
}

func (t *Table) describeKey() string {
	var fields []string
	for _, field := range t.Key() {
		fields = append(fields, field.Name+" "+field.Type.String())
	}
	return "[" + strings.Join(fields, ", ") + "]"
}

// describeFormat says how a value is stored, as in "decimal, from avg(int) in format 1 with the columns [decimal, int]".
func (t *Table) describeFormat(v Value) string {
	var parts []string
	if v.Column != NoColumn {
		parts = append(parts, t.Columns[v.Column].Type.String())
	}
	for _, a := range v.Accumulators {
		parts = append(parts, fmt.Sprintf("from %s(%s) in format %d with the columns [%s]",
			a.Name, describeTypes(a.Arguments), a.Format, describeTypes(t.typesAt(a.Columns))))
	}
	return strings.Join(parts, ", ")
}

func (t *Table) typesAt(positions []int) (types []column.Type) {
	for _, position := range positions {
		types = append(types, t.Columns[position].Type)
	}
	return types
}

func describeTypes(types []column.Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return strings.Join(names, ", ")
}

package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// A backfill is a rebuild that computes only some views and states. It gives the views the rows of any other state by keeping a copy of the
// serving version's table, and telling them of each change that it makes to the copy. So it needs no snapshot: it can stop
// and go on at any time, and a pass that it makes while the serving version stands still leaves the two equal.

// seenSuffix ends the name of such a copy, which has the state's fields and its expiry.
const seenSuffix = "_seen"

// Copy is one pass that brings a backfill's copy of a state up to date.
type Copy struct {
	seen *Table
	// from is nil if the state starts empty. selected has an expression over it for each column of seen.
	from     *Table
	selected []string
	// compared has the positions of the columns that the views see.
	compared []int
	// takes and keeps are conditions on a row of from and of seen. A row that fails them is passed over.
	takes, keeps string
	next         []byte
}

// NewCopy starts a pass for one of a rebuild's tables, which is to get its rows by this mapping at the switch. columns has
// the position in mapping.From of each of its columns, or layout.NoColumn. now is the time of the views.
//
// A state that is replayed from the log is its own copy. Its final or expired rows are left as they are.
func NewCopy(t *Table, mapping TableMapping, columns []int, now time.Time) *Copy {
	c := &Copy{seen: t.seen(), from: mapping.From, compared: t.ShownPositions(), takes: "true", keeps: "true", next: []byte{}}
	at := fmt.Sprintf("'%s'::timestamptz", now.UTC().Format(time.RFC3339Nano))
	if t.Backfill == layout.Replayed {
		c.seen.name, c.keeps = t.name, t.liveCondition(at)
	}
	if c.from == nil {
		return c
	}
	if t.Backfill == layout.Replayed || t.finals == nil {
		// If the update shortens the ttl, rows expire that much earlier.
		c.takes = c.from.liveCondition(at)
		if t.Expires() && t.TTL < c.from.TTL {
			c.takes += " + " + intervalSQL(c.from.TTL-t.TTL)
		}
	}
	for position, field := range t.Fields() {
		if from := columns[position]; from != layout.NoColumn {
			c.selected = append(c.selected, c.from.valueSQL(from)+"::"+sqlType(field.Type))
		} else {
			c.selected = append(c.selected, "NULL::"+sqlType(field.Type))
		}
	}
	if !t.Expires() {
		return c
	}
	if !c.from.Expires() {
		c.selected = append(c.selected, "now() + "+intervalSQL(t.TTL))
	} else {
		c.selected = append(c.selected, c.from.expiry()+" + "+intervalSQL(t.TTL-c.from.TTL))
	}
	if t.finals == nil {
		c.compared = append(c.compared, len(c.selected)-1) // A view withdraws the rows that expire, unless they are final.
	}
	return c
}

// seen describes the copy that a backfill keeps in place of this table.
func (t *Table) seen() *Table {
	positions := t.allColumns()[:len(t.Fields())]
	if t.Expires() {
		positions = append(positions, t.Expiry())
	}
	seen := &Table{Table: t.Table, job: t.job, generation: t.generation, name: t.name + seenSuffix, rowSize: t.rowSize}
	seen.Columns, seen.ColumnNames = column.Pick(t.Columns, positions), column.Pick(t.ColumnNames, positions)
	seen.Tailed = nil
	return seen
}

// SetInitialValues has the pass give the fields that the new version adds what they will hold, in place of null.
func (s *Store) SetInitialValues(ctx context.Context, c *Copy, mapping TableMapping, columns []int) error {
	for position, field := range c.seen.Fields() {
		if c.from == nil || columns[position] != layout.NoColumn {
			continue
		}
		var literal string
		if err := s.owners.QueryRow(ctx, quoteValueSQL(field.Type), mapping.initialValue(c.seen, position)).Scan(&literal); err != nil {
			return classify(err)
		}
		c.selected[position] = literal + "::" + sqlType(field.Type)
	}
	return nil
}

// Done reports whether the pass has come to the end of the keys.
func (c *Copy) Done() bool { return c.next == nil }

// CopySlice brings the next range of keys up to date, and returns the rows that have left the copy and those that have entered.
func (c *OpenCommit) CopySlice(ctx context.Context, pass *Copy) (removed, added *column.StateRows, err error) {
	seen, limit := pass.seen, pass.seen.rowSize.rowsPerFetch(maxFetchRows)
	if len(pass.next) == 0 {
		limit = min(limit, firstFetchRows)
	}
	var end []byte
	err = c.Reader().use(ctx, func(ctx context.Context, db querier) error {
		ends, err := collect(ctx, db, pgx.RowTo[[]byte], pass.endSQL(), pass.next, limit)
		if err == nil {
			end = ends[0]
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	inRange, args := "_key >= $1", []any{pass.next}
	if end != nil {
		inRange, args = inRange+" AND _key < $2", append(args, end)
	}
	removed, err = c.Reader().read(ctx, seen.Columns, pass.removeSQL(inRange), args...)
	added = column.NewStateRows(seen.Columns)
	if err == nil && pass.from != nil {
		added, err = c.Reader().read(ctx, seen.Columns, pass.addSQL(inRange), args...)
	}
	if err == nil {
		pass.next = end
		seen.rowSize.observe(added)
	}
	return removed, added, err
}

// endSQL selects the key before which neither table has more than $2 rows from $1 on, or null if neither has more at all.
func (c *Copy) endSQL() string {
	var ends []string
	for _, t := range []*Table{c.seen, c.from} {
		if t != nil {
			ends = append(ends, "(SELECT _key FROM "+t.name+" WHERE _key >= $1 ORDER BY _key OFFSET $2 LIMIT 1)")
		}
	}
	return "SELECT least(" + strings.Join(ends, ", ") + ")"
}

// servingSQL is a relation called serving, with the rows that the copy should have.
func (c *Copy) servingSQL(inRange string) string {
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s AND %s) serving (%s)", strings.Join(append([]string{"_key", "_batch_id"}, c.selected...), ", "),
		c.from.name, inRange, c.takes, c.seen.columnList(len(c.seen.Columns)))
}

func (c *Copy) removeSQL(inRange string) string {
	differs := "true"
	if c.from != nil {
		rowOf := func(relation string) string {
			return "ROW(" + relation + "._key, " + relation + "." + strings.Join(column.Pick(c.seen.ColumnNames, c.compared), ", "+relation+".") + ")"
		}
		// Unlike =, record_image_eq tells 1.5 from 1.50, and takes two nulls for equal.
		differs = fmt.Sprintf("NOT EXISTS (SELECT FROM %s WHERE serving._key = seen._key AND record_image_eq(%s, %s) OFFSET 0)",
			c.servingSQL("true"), rowOf("serving"), rowOf("seen"))
	}
	return fmt.Sprintf("DELETE FROM %s seen WHERE %s AND %s AND %s RETURNING %s", c.seen.name, inRange, c.keeps, differs, c.seen.columnList(len(c.seen.Columns)))
}

func (c *Copy) addSQL(inRange string) string {
	return fmt.Sprintf(`
		INSERT INTO %[1]s (%[2]s) SELECT * FROM %[3]s WHERE NOT EXISTS (SELECT FROM %[1]s WHERE _key = serving._key AND %[4]s OFFSET 0)
		ON CONFLICT (_key) DO UPDATE SET %[5]s RETURNING %[2]s`,
		c.seen.name, c.seen.columnList(len(c.seen.Columns)), c.servingSQL(inRange), c.keeps, c.seen.assignments("excluded", c.seen.allColumns()))
}

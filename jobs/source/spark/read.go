package spark

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// layout is what a run learns of its files before it reads them.
type layout struct {
	// header is a CSV's first line, and titles has its cells.
	header string
	titles []string
	// form is that of the usual lines of NDJSON, if they have one.
	form *form
	// types has the type of each field that Parquet files have, by the field's position.
	types map[int]string
	// nanos is true of those that are times in nanoseconds, which Spark reads as integers.
	nanos      map[int]bool
	partitions partitions
}

// supposedLayout is that of files which have exactly the source's fields, as texts.
func (q *Query) supposedLayout() layout {
	l := layout{titles: codec.Schema(q.source.Fields).Names(), types: map[int]string{}}
	for i := range q.source.Fields {
		l.types[i] = "string"
	}
	return l
}

// reading builds the tables that lead from the view "files" to "tuples".
type reading struct {
	chain
	*Query
	// validIf has the conditions under which Spark takes a line as valid. It sends the others back.
	validIf []string
	// usual, if set, is the column that is true of the lines that have the sample's form: see read_json_usual.go.
	usual string
	// folders is by the field's position.
	folders map[int]folderColumns
}

// cell is a field's value as a file has it, which is null if it is missing. It is text, unless typed is set.
type cell struct {
	sql   string
	typed bool
	// missing, if set, is a condition that is true where sql is null. It is cheaper, so a text that no step reads need
	// not be extracted.
	missing string
	// usual, if set, is the value on a usual line, where it is known to be valid.
	usual string
}

func checkField(field codec.Field, format load.Format) error {
	if _, err := sparksql.Type(field.Type); err != nil {
		return err
	}
	if field.Default != nil {
		if _, err := sparksql.Literal(field.Default, 0); err != nil {
			return err
		}
	}
	switch {
	case field.Type.IsArray && (format != load.NDJSON || field.Type.Kind == column.Timestamp):
		return errors.New("arrays are read only from NDJSON, and not those of timestamps")
	case strings.Contains(field.Format.Pattern(), "%j"):
		return errors.New("its format has the day of the year")
	default:
		return nil
	}
}

func checkSettings(settings codec.Settings, format load.Format) error {
	switch {
	case format == load.NDJSON && len(settings.Path) > 0:
		return errors.New("it has a path, and Spark reads a tuple from each line, not from envelopes")
	case format == load.CSV && settings.DecimalMark == codec.Comma:
		return errors.New("its decimal_mark is a comma, and Spark reads only decimal points")
	default:
		return nil
	}
}

func fieldColumns(fields []codec.Field) (columns []string) {
	for i, field := range fields {
		columns = append(columns, identifier(field.Name, fmt.Sprint("f", i+1)))
	}
	return columns
}

// read returns tables of which the last, "tuples", has each line's file, number, text, place and fields.
func (q *Query) read(l layout) *chain {
	r := &reading{chain: chain{last: "files"}, Query: q, folders: map[int]folderColumns{}}
	var cells []cell
	switch q.format {
	case load.NDJSON:
		cells = r.jsonCells(l)
	case load.CSV:
		cells = r.csvCells(l)
	case load.Parquet:
		cells = r.parquetCells(l)
	}
	r.table("cells")
	var fields []string
	for i, name := range fieldColumns(q.source.Fields) {
		fields = append(fields, r.field(q.fields(l)[i], cells[i], r.folders[i])+" AS "+name)
	}
	r.table("parsed")
	place := fmt.Sprintf("IF(%s, %d, %d) AS place", strings.Join(append(r.validIf, "true"), "\n      AND "), decoded, sentBack)
	r.add("tuples", strings.Join(append([]string{"file, number, line", place}, fields...), ",\n    "))
	return &r.chain
}

// lines starts the reading of text. Each task has one part of one file, so it can number the lines of a first part.
func (r *reading) lines(l layout) {
	r.add("lines", "input_file_name() AS file, value AS line,\n    "+
		"IF(input_file_block_start() = 0, monotonically_increasing_id() - shiftleft(bigint(spark_partition_id()), 33) + 1, NULL) AS number")
	r.validIf = append(r.validIf, fmt.Sprintf("octet_length(line) <= %d", r.options.MaxTupleBytes), "is_valid_utf8(line)")
	r.joinFolders(l.partitions)
}

// capture matches a whole text, which has no line break, once. It returns a condition that says whether it matched,
// and the SQL for each of the pattern's groups, which is empty if it took no part.
func (r *reading) capture(text, pattern string, groups int) (matched string, captured []string) {
	replacement := []byte("\n")
	for group := 1; group <= groups; group++ {
		replacement = fmt.Appendf(replacement, "$%d\n", group)
	}
	parts := r.column("parts", `split(regexp_replace(%s, %s, %s), '\n')`, text, whole(pattern), sparksql.Text(string(replacement)))
	r.table("matched")
	for group := 1; group <= groups; group++ {
		captured = append(captured, fmt.Sprintf("get(%s, %d)", parts, group))
	}
	return "cardinality(" + parts + ") > 1", captured
}

// whole returns the literal for one of Java's regular expressions that is to match all of a text.
func whole(pattern string) string { return sparksql.Text(`\A(?:` + pattern + `)\z`) }

// field returns a field's value, and notes when it is plainly valid.
func (r *reading) field(field codec.Field, c cell, folder folderColumns) string {
	value := c.sql
	switch {
	case c.typed:
	case field.Type.IsArray:
		value = r.column(field.Name, "transform(%s, x -> %s)", c.sql, parse(field.Type.Kind, "x"))
		r.validIf = append(r.validIf, fmt.Sprintf("(%s IS NULL OR cardinality(array_compact(%[1]s)) = cardinality(array_compact(%s)))", c.sql, value))
	case field.Type.Is(column.Timestamp):
		value = r.column(field.Name, "%s", r.parseTime(field, c.sql))
	case !field.Type.Is(column.Text):
		value = r.column(field.Name, "%s", parse(field.Type.Kind, c.sql))
	}
	valid := value + " IS NOT NULL"
	switch {
	case field.Type.Is(column.Timestamp):
		valid = fmt.Sprintf("%s >= %dL AND %[1]s <= %[3]dL", value, column.MinTimestamp, column.MaxTimestamp)
	case c.typed && field.Type.Is(column.Float):
		valid = isFinite(value)
	case c.missing != "" && field.Type.Is(column.Text):
		valid = "NOT " + c.missing
	}
	missing := cmp.Or(c.missing, c.sql+" IS NULL")
	if mayBeMissing(field) {
		valid = fmt.Sprintf("(%s OR %s)", missing, valid)
	}
	if c.usual != "" {
		valid, value = fmt.Sprintf("(%s OR %s)", r.usual, valid), fmt.Sprintf("IF(%s, %s, %s)", r.usual, c.usual, value)
	}
	value, valid = folder.apply(field, value, valid, missing)
	r.validIf = append(r.validIf, valid)
	if field.Default != nil {
		literal, _ := sparksql.Literal(field.Default, 0) // checkField has tried it.
		return "coalesce(" + value + ", " + literal + ")"
	}
	return value
}

func mayBeMissing(field codec.Field) bool { return field.Nullable || field.Default != nil }

func isFinite(float string) string { return "abs(" + float + ") < double('inf')" }

// parse returns the value of a text, or null unless that is plainly one of this kind.
func parse(kind column.Kind, text string) string {
	where := func(pattern, value string) string {
		return fmt.Sprintf("IF(rlike(%s, %s), %s, NULL)", text, whole(" *"+pattern+" *"), value)
	}
	cast := func(to string) string { return "try_cast(" + text + " AS " + to + ")" }
	switch kind {
	case column.Int:
		exact := cast(sparksql.NumberType)
		return fmt.Sprintf("coalesce(%s, %s)", where(`[-+]?\d+`, cast("BIGINT")),
			where(`[-+]?+\d{1,19}+(?:\.\d{0,9}+0{0,20}+)?+(?:[eE][-+]?+0?\d)?+`, fmt.Sprintf("IF(%s = floor(%[1]s), try_cast(%[1]s AS BIGINT), NULL)", exact)))
	case column.Float:
		return where(`[-+]?(?>\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?`,
			fmt.Sprintf("IF(%s, %s, NULL)", isFinite(cast("DOUBLE")), cast("DOUBLE")))
	case column.Decimal:
		return sparksql.ParseDecimal("trim(" + text + ")").SQL
	case column.Bool:
		return where(`(?i:true|t|yes|1|false|f|no|0)`, cast("BOOLEAN"))
	default:
		return text
	}
}

package spark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

var (
	parquetTimes    = []string{"timestamp", "timestamp_ntz", "date"}
	parquetIntegers = []string{"tinyint", "smallint", "int", "bigint"}
	parquetScalars  = slices.Concat(parquetTimes, parquetIntegers, []string{"float", "double", "boolean", "string", "binary"})
)

// parquetColumn returns the SQL for what a path leads to.
func parquetColumn(path []codec.PathStep) (sql string) {
	for _, step := range path {
		if step.Key == "" {
			sql = fmt.Sprintf("get(%s, %d)", sql, step.Index)
		} else {
			sql += ".`" + strings.ReplaceAll(step.Key, "`", "``") + "`"
		}
		sql = strings.TrimPrefix(sql, ".")
	}
	return sql
}

// findTypes asks for the type of each field's column.
func (r *run) findTypes(ctx context.Context) error {
	var names, keys []string
	err := r.session.Query(ctx, "SELECT * FROM files LIMIT 0", func(batch arrow.Record) error {
		for _, field := range batch.Schema().Fields() {
			names = append(names, field.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.layout.types = map[int]string{}
	for i, field := range r.source.Fields {
		path := pathOf(field)
		keys = append(keys, path[0].Key)
		if !slices.Contains(names, path[0].Key) {
			continue
		}
		sql := fmt.Sprintf("SELECT typeof(first(%s)) FROM files WHERE false", parquetColumn(path))
		err := r.session.Query(ctx, sql, func(batch arrow.Record) error {
			name := string(bytesAt(batch.Column(0), 0))
			r.layout.types[i] = name
			if !slices.Contains(parquetScalars, name) && !strings.HasPrefix(name, "decimal") {
				return fmt.Errorf("its column has the type %s", name)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return checkNames(names, keys)
}

// parquetCells takes a column as it is if it has its field's type, and otherwise by its text.
// A row's line, which is computed only if it is sent back, is a JSON object of the fields' texts.
func (r *reading) parquetCells(l layout) []cell {
	cells, columns, texts := make([]cell, len(r.source.Fields)), []string{"input_file_name() AS file, bigint(NULL) AS number"}, []string{}
	for i, field := range r.source.Fields {
		stored, name := "string(NULL)", r.name(field.Name)
		if l.types[i] != "" {
			stored = parquetColumn(pathOf(field))
		}
		if l.nanos[i] {
			stored = fromNanos(stored, l.types[i])
		}
		columns, texts = append(columns, stored+" AS "+name), append(texts, sparksql.Text(field.Name), "string("+name+")")
		cells[i] = parquetCell(field, name, l.types[i])
		if field.Type.Is(column.Text) {
			r.validIf = append(r.validIf, fmt.Sprintf(`(is_valid_utf8(%s) AND NOT contains(%[1]s, '\u0000')) IS NOT FALSE`, cells[i].sql))
		}
	}
	r.add("stored", strings.Join(columns, ",\n    "))
	r.joinFolders(l.partitions)
	r.pending = append(r.pending, "to_json(map("+strings.Join(texts, ", ")+")) AS line")
	return cells
}

func parquetCell(field codec.Field, name, stored string) cell {
	switch kind := field.Type.Kind; {
	case kind == column.Int && slices.Contains(parquetIntegers, stored):
		return cell{sql: "bigint(" + name + ")", typed: true}
	case kind == column.Float && stored == "double", kind == column.Bool && stored == "boolean":
		return cell{sql: name, typed: true}
	case kind == column.Timestamp && slices.Contains(parquetTimes, stored) && (stored == "timestamp" || field.Zone == nil):
		return cell{sql: "unix_micros(timestamp(" + name + "))", typed: true}
	default:
		return cell{sql: "string(" + name + ")"}
	}
}

// fields returns the fields by which to read a line. That of a Parquet row is flat, and has times in the usual form.
func (q *Query) fields(l layout) []codec.Field {
	if q.format != load.Parquet {
		return q.source.Fields
	}
	fields := slices.Clone(q.source.Fields)
	for i := range fields {
		fields[i].Path = nil
		if slices.Contains(parquetTimes, l.types[i]) {
			fields[i].Format = codec.TimeFormat{}
		}
	}
	return fields
}

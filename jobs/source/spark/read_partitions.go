package spark

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// partitions has what folders such as day=2026-01-01 say of the fields. tine reads their names as it does for a
// local load, and gives Spark the values as a small table. Spark's own discovery would read them by other rules,
// and refuses a set of files that are not all laid out alike.
type partitions struct {
	// byFolder is keyed by folderKey.
	byFolder map[string]load.Partition
	// given has the positions of the fields that some folder speaks of, and rows is the table's SQL.
	given []int
	rows  []string
}

// folderKey is a file's folder without the URL's scheme and the slashes after it, which Hadoop writes in several ways.
func folderKey(file string) string {
	if load.IsURL(file) {
		_, file, _ = strings.Cut(file, ":")
	}
	folder, _ := path.Split(file)
	return strings.TrimLeft(folder, "/")
}

// folderKeySQL computes folderKey from the column "file", which is an escaped URL.
const folderKeySQL = `url_decode(replace(trim(LEADING '/' FROM substr(left(file, length(file) - length(substring_index(file, '/', -1))), instr(file, ':') + 1)), '+', '%2B'))`

func (q *Query) findPartitions(files []load.File) (p partitions, err error) {
	p.byFolder = map[string]load.Partition{}
	given := map[int]bool{}
	for _, file := range files {
		key := folderKey(file.Path)
		if p.byFolder[key] != nil {
			continue
		}
		p.byFolder[key], err = file.Partition(q.format, q.source.Fields)
		if err != nil {
			return p, err
		}
		for i, value := range p.byFolder[key] {
			if value != (load.PartitionValue{}) {
				given[i] = true
			}
		}
	}
	p.given = slices.Sorted(maps.Keys(given))
	for _, key := range slices.Sorted(maps.Keys(p.byFolder)) {
		row := []string{sparksql.Text(key)}
		for _, i := range p.given {
			value, literal := p.byFolder[key][i], "NULL"
			if value.Value != nil {
				literal, err = sparksql.Literal(value.Value, 0)
				if err != nil {
					return p, notForSpark(key, fmt.Errorf("field %q: %w", q.source.Fields[i].Name, err))
				}
			}
			kind, _ := sparksql.Type(q.source.Fields[i].Type) // checkField has tried it.
			row = append(row, fmt.Sprintf("CAST(%s AS %s), %t", literal, kind, value.Overrides))
		}
		p.rows = append(p.rows, "("+strings.Join(row, ", ")+")")
	}
	return p, nil
}

// fieldsOf returns the fields by which a local load would decode a file.
func (p partitions) fieldsOf(file string, fields []codec.Field) []codec.Field {
	return p.byFolder[folderKey(file)].Apply(fields)
}

// optional returns the fields as the files' own text has them: it may lack those that folders give.
func (p partitions) optional(fields []codec.Field) []codec.Field {
	fields = slices.Clone(fields)
	for _, i := range p.given {
		fields[i].Nullable = true
	}
	return fields
}

// folderColumns names the columns that have a field's load.PartitionValue. They are empty if no folder speaks of it.
type folderColumns struct{ value, overrides string }

// joinFolders adds those columns to the last table, which must have the column "file".
func (r *reading) joinFolders(p partitions) {
	if len(p.given) == 0 {
		return
	}
	names := []string{"folder"}
	for _, i := range p.given {
		r.folders[i] = folderColumns{r.name(r.source.Fields[i].Name), r.name("overrides")}
		names = append(names, r.folders[i].value, r.folders[i].overrides)
	}
	r.last = fmt.Sprintf("%s LEFT JOIN (VALUES\n    %s) AS folders(%s) ON folder = %s", r.last, strings.Join(p.rows, ",\n    "), strings.Join(names, ", "), folderKeySQL)
	r.add("partitioned", "/*+ BROADCAST(folders) */ *")
	r.validIf = append(r.validIf, "folder IS NOT NULL")
}

// apply returns a field's value, and when it is plainly valid, given those of the file's own text.
func (f folderColumns) apply(field codec.Field, value, valid, missing string) (string, string) {
	if f.value == "" {
		return value, valid
	}
	return fmt.Sprintf("IF(%s, %s, coalesce(%s, %[2]s))", f.overrides, f.value, value),
		fmt.Sprintf("IF(%s, %t OR %s IS NOT NULL, %s OR %s AND %[3]s IS NOT NULL)", f.overrides, mayBeMissing(field), f.value, valid, missing)
}

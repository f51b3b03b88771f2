package cases

import "github.com/tine-stream/tine/engine/column"

// cut divides a push into batches. Part i has the i-th run of size tuples of each source that the push names.
func cut(tables []*column.Table, size int) [][]*column.Table {
	longest := 0
	for _, table := range tables {
		if table != nil {
			longest = max(longest, table.Len)
		}
	}
	if size == 0 || longest <= size {
		return [][]*column.Table{tables}
	}
	var parts [][]*column.Table
	for start := 0; start < longest; start += size {
		part := make([]*column.Table, len(tables))
		for i, table := range tables {
			if table != nil {
				part[i] = table.Slice(min(start, table.Len), min(start+size, table.Len))
			}
		}
		parts = append(parts, part)
	}
	return parts
}

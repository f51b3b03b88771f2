package load

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// nullPartition is what Hive, and programs that follow its layout, write in a folder's name for a null or an empty text.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// MarkRoot sets the RootDepth of the files that a load's path has led to.
func MarkRoot(path string, files []File) {
	names := strings.Split(strings.TrimSuffix(path, "/"), "/")
	fixed := len(names)
	for fixed > 1 && !IsURL(path) && isGlob(strings.Join(names[:fixed], "/")) {
		fixed--
	}
	start := strings.Join(names[:fixed], "/")
	if IsURL(path) || start == "" {
		start = "" // There is no link to follow.
	} else if resolved, err := filepath.EvalSymlinks(start); err == nil {
		names, start = append(strings.Split(resolved, "/"), names[fixed:]...), resolved
	}
	for i, file := range files {
		files[i].RootDepth = len(names)
		if start != "" && !within(start, file.Path) {
			files[i].RootDepth = strings.Count(file.Path, "/") // A link has led elsewhere.
		}
	}
}

// PartitionValue is what a folder named KEY=VALUE says of one field, for all the tuples of the files in it.
type PartitionValue struct {
	// Value has one row, or is nil if no folder gives one.
	Value *column.Vector
	// Overrides says that the folder lies below the load's path. As in Hive, it then decides the field whatever the
	// file says, even if its value is null. Any other folder only stands in for a value that a tuple lacks.
	Overrides bool
}

// Partition has an element for each of a source's fields.
type Partition []PartitionValue

// Partition reads the names of a file's folders. Of two that name one field, the nearer holds.
func (f File) Partition(format Format, fields []codec.Field) (Partition, error) {
	partition, taken := make(Partition, len(fields)), make([]bool, len(fields))
	names := strings.Split(f.Path, "/")
	for depth, name := range slices.Backward(names[:len(names)-1]) {
		key, text, isPartition := strings.Cut(name, "=")
		below := depth >= f.RootDepth
		if !isPartition && !below {
			break // What lies above this folder is not part of the table.
		}
		if !isPartition {
			continue
		}
		for _, i := range fieldsWithKey(fields, format, unescapeName(key)) {
			if taken[i] {
				continue
			}
			value, err := parsePartitionValue(fields[i], text)
			if err != nil && below {
				return nil, fmt.Errorf("%q: its folder %q gives field %q an invalid value: %w", f.Path, name, fields[i].Name, err)
			}
			partition[i], taken[i] = PartitionValue{value, below}, true
		}
	}
	return partition, nil
}

// fieldsWithKey matches as the decoder does: exactly or, failing that, ignoring case and the separators between words.
func fieldsWithKey(fields []codec.Field, format Format, key string) []int {
	var exact, loose []int
	for i, field := range fields {
		own := field.Name
		if format != CSV && len(field.Path) > 0 {
			own = field.Path[0].Key
		}
		switch {
		case format != CSV && len(field.Path) > 1:
		case own == key:
			exact = append(exact, i)
		case codec.SameName(key, own):
			loose = append(loose, i)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return loose
}

// parsePartitionValue returns nil for a null, and with an error.
func parsePartitionValue(field codec.Field, escaped string) (*column.Vector, error) {
	if escaped == nullPartition || escaped == "" {
		return nil, nil
	}
	value := column.NewVector(field.Type)
	if err := codec.ParseValue(field, []byte(unescapeName(escaped)), value); err != nil {
		return nil, err
	}
	return value, nil
}

var escapedByte = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescapeName keeps a % that starts no escape, as Hive does.
func unescapeName(name string) string {
	return escapedByte.ReplaceAllStringFunc(name, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // The pattern has checked it.
		return plain
	})
}

// Apply returns the fields by which to decode a file of this partition.
func (p Partition) Apply(fields []codec.Field) []codec.Field {
	fields = slices.Clone(fields)
	for i, given := range p {
		fields[i].Unread = given.Overrides
		if given.Value != nil {
			fields[i].Default = given.Value
		}
	}
	return fields
}

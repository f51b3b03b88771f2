package codec

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

// Change is a difference between two declarations of a field, by which the same input would give another tuple.
type Change struct {
	// Setting names what differs, as a topology does.
	Setting string
	// Affects reports whether a value that the old declaration has read might have been read differently.
	Affects func(values *column.Vector, row int) bool
}

// ChangesSince returns the differences from an earlier declaration, of a type that fits in its own, that a rebuild cannot apply,
// since the log has the values and not the text that they were read from. Adding a default is not among them: it just
// replaces the nulls.
func (f *Field) ChangesSince(old *Field) (changes []Change) {
	isPresent := func(values *column.Vector, row int) bool { return !values.IsNull(row) }
	if !slices.Equal(f.pathOrNone(), old.pathOrNone()) {
		changes = append(changes, Change{"path", func(*column.Vector, int) bool { return true }})
	}
	if f.Header != old.Header {
		changes = append(changes, Change{"header", func(*column.Vector, int) bool { return true }})
	}
	if f.Format.pattern != old.Format.pattern || f.Format.shift != old.Format.shift || f.Format.isCount() != old.Format.isCount() {
		changes = append(changes, Change{"format", isPresent})
	}
	if cmp.Or(f.Zone, time.UTC).String() != cmp.Or(old.Zone, time.UTC).String() {
		changes = append(changes, Change{"zone", isPresent})
	}
	if old.Default != nil {
		stoodIn := column.AppendKey(nil, old.Default, 0)
		isOldDefault := func(values *column.Vector, row int) bool {
			return bytes.Equal(column.AppendKey(nil, values, row), stoodIn)
		}
		if f.Default == nil || column.Compare(f.Default, 0, old.Default.As(f.Type), 0) != 0 {
			changes = append(changes, Change{"default", isOldDefault})
		}
	} else if old.Nullable && f.required() {
		changes = append(changes, Change{`lack of "or null"`, (*column.Vector).IsNull})
	}
	return changes
}

// pathOrNone returns the field's path, unless that leads to where a field without one is found.
func (f *Field) pathOrNone() []PathStep {
	if len(f.Path) == 1 && f.Path[0].Key == f.Name {
		return nil
	}
	return f.Path
}

// ChangesSince is that of a Field, for a source's settings as they bear on one field of the earlier version. A first
// decimal_mark is not among the changes, since it mostly settles numbers that were refused. Neither is a first path.
func (s Settings) ChangesSince(old Settings, field *Field) (changes []Change) {
	if len(old.Path) > 0 && !slices.Equal(s.Path, old.Path) {
		changes = append(changes, Change{"path of the source", func(*column.Vector, int) bool { return true }})
	}
	if old.DecimalMark != 0 && s.DecimalMark != old.DecimalMark && field.takesNumber() {
		changes = append(changes, Change{"decimal_mark", func(values *column.Vector, row int) bool { return !values.IsNull(row) }})
	}
	// These are the values that a new null word was read as, and the one that stood in for a word that has gone.
	var affected [][]byte
	for _, word := range slices.Concat(s.Nulls, old.Nulls) {
		value, isNew, wasNull := column.NewVector(field.Type), slices.Contains(s.Nulls, word), slices.Contains(old.Nulls, word)
		if !wasNull && ParseValue(*field, []byte(word), value) == nil || !isNew && field.appendMissing(value) == nil {
			affected = append(affected, column.AppendKey(nil, value, 0))
		}
	}
	if len(affected) > 0 {
		changes = append(changes, Change{"nulls", func(values *column.Vector, row int) bool {
			key := column.AppendKey(nil, values, row)
			return slices.ContainsFunc(affected, func(other []byte) bool { return bytes.Equal(key, other) })
		}})
	}
	return changes
}

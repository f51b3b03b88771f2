package layout

import (
	"fmt"
	"slices"
)

// Bind checks the layout that this program plans for a topology against the one that was recorded for it. It returns
// the planned layout, with each table and column where the record has it. That may have columns which the record lacks:
// those that a later format of an accumulator, or of an internal table, appends.
//
// The error names the first thing that the program would read as something else than what was written.
func Bind(recorded, planned *Layout) (*Layout, error) {
	bound := planned.Clone()
	for _, t := range bound.Tables {
		from := recorded.Table(t.Name)
		if from == nil {
			return nil, fmt.Errorf("%s is not stored, and this server would read it", t.Path)
		}
		if !slices.Equal(from.Key(), t.Key()) {
			return nil, fmt.Errorf("%s is stored with the key %s, and this server would read it as %s", t.Path, from.describeKey(), t.describeKey())
		}
		if t.View != "" && t.Step != from.Step {
			return nil, fmt.Errorf("%s is stored by %s, and this server would keep it by %s", t.Path, from.Step, t.Step)
		}
		mapping := newTableMapping(from, t)
		for _, v := range t.Values {
			old, found := from.value(v.Name)
			if !found && v.Appended {
				continue
			}
			if !found {
				return nil, fmt.Errorf("%s.%s is not stored, and this server would read it as %s", t.Path, v.Name, t.describeFormat(v))
			}
			if !mapping.canRead(old, v) || !haveSameArguments(old, v) {
				return nil, fmt.Errorf("%s.%s is stored as %s, and this server would read it as %s", t.Path, v.Name, from.describeFormat(old), t.describeFormat(v))
			}
			mapping.inherit(old, v)
		}
		t.Number, t.Backfill = from.Number, from.Backfill
		mapping.adoptColumns()
	}
	return bound, nil
}

package store

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Select returns those of a vector's selected rows whose values are in the set. It changes rows.
func (r Ranges) Select(values *column.Vector, rows column.Selection) column.Selection {
	return slices.DeleteFunc(rows, func(row int32) bool {
		i, _ := slices.BinarySearchFunc(r, row, func(each valueRange, row int32) int {
			if each.to.isBefore(values, int(row)) {
				return -1
			}
			return 1
		})
		return i == len(r) || !r[i].from.isBefore(values, int(row))
	})
}

// isBefore compares a cut with a row where it is, since making a cut of each row would take most of a scan's time.
func (c cut) isBefore(values *column.Vector, row int) bool {
	switch {
	case c.side == beforeAll:
		return true
	case c.value == nil:
		return c.side == before && values.IsNull(row)
	}
	order := column.Compare(c.value, 0, values, row)
	return order < 0 || order == 0 && c.side == before
}

package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

func (k *checker) named(ctx context.Context, kind string, all map[string][]json.RawMessage, want NamedRows, ordered bool) {
	k.line = want.At.Line
	if got, ok := find(k, kind, all, want.Name); ok {
		k.rows(ctx, kind+" "+want.Name, got, want.Rows, ordered)
	}
}

func (k *checker) rows(ctx context.Context, what string, gotRows []json.RawMessage, wantRows []Row, ordered bool) {
	got, want := make([]parsedRow, len(gotRows)), make([]parsedRow, len(wantRows))
	for i, row := range gotRows {
		got[i] = k.parse(row)
	}
	for i, row := range wantRows {
		want[i] = k.parse(row.JSON)
	}
	if slices.EqualFunc(got, want, sameRow) {
		return
	}
	if unexpected, missing := unmatched(ctx, got, want); len(unexpected)+len(missing) > 0 {
		summary := "the rows differ"
		if len(got) != len(want) {
			summary = fmt.Sprintf("%s, want %d", counted(len(got), "row"), len(want))
		}
		k.differ("%s: %s%s", what, summary, contrast(unexpected, missing))
	} else if ordered {
		i := 0
		for sameRow(got[i], want[i]) {
			i++
		}
		k.differ("%s: the rows are in another order from row %d on%s%s", what, i+1,
			listed("got", got[i:], parsedRow.String), listed("want", want[i:], parsedRow.String))
	}
}

func (k *checker) parse(text json.RawMessage) parsedRow {
	row, err := parseRow(text)
	if err != nil {
		k.err = fmt.Errorf("the row %s: %w", text, err)
	}
	return row
}

// unmatched pairs rows off in any order, and returns those of each side that are left.
func unmatched(ctx context.Context, got, want []parsedRow) (unexpected, missing []parsedRow) {
	unexpected = slices.Clone(got)
	for _, row := range want {
		if ctx.Err() != nil {
			break
		}
		if i := slices.IndexFunc(unexpected, func(candidate parsedRow) bool { return sameRow(candidate, row) }); i >= 0 {
			unexpected = slices.Delete(unexpected, i, i+1)
		} else {
			missing = append(missing, row)
		}
	}
	return unexpected, missing
}

// contrast lists the rows that are left over. Keys come first in a row, so two that begin alike are shown as one wrong row.
func contrast(unexpected, missing []parsedRow) string {
	var wrong, hints []string
	var absent []parsedRow
	for n, want := range missing {
		if n >= mostShown || len(unexpected) == 0 {
			absent = append(absent, want)
			continue
		}
		if !sameFields(unexpected[0], want) {
			hints = []string{"each row needs these, in order: " + strings.Join(unexpected[0].names, ", ")}
		}
		if i := closest(unexpected, want); i >= 0 {
			wrong = append(wrong, correction(unexpected[i], want))
			unexpected = slices.Delete(unexpected, i, i+1)
		} else {
			absent = append(absent, want)
		}
	}
	asIs := func(line string) string { return line }
	return listed("wrong", wrong, asIs) + listed("missing", absent, parsedRow.String) +
		listed("unexpected", unexpected, parsedRow.String) + listed("fields", hints, asIs)
}

// closest finds the row that begins with the most of want's values. It returns -1 if none begins with any.
func closest(rows []parsedRow, want parsedRow) int {
	best, longest := -1, 0
	for i, row := range rows {
		shared := 0
		for sameFields(row, want) && shared < len(want.values) && sameValue(row.values[shared], want.values[shared]) {
			shared++
		}
		if shared > longest {
			best, longest = i, shared
		}
	}
	return best
}

// correction shows a row, and what is wanted instead of each value that differs.
func correction(got, want parsedRow) string {
	var changes []string
	for i, name := range got.names {
		if !sameValue(got.values[i], want.values[i]) {
			changes = append(changes, fmt.Sprintf("%s %s", name, want.spellings[i]))
		}
	}
	return fmt.Sprintf("%s: want %s", got, strings.Join(changes, ", "))
}

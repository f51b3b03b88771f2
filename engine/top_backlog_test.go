package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Every push runs on a new engine, which must find the edits that the one before has put off.
func TestATopPutsOffEditsBehindItsLeaders(t *testing.T) {
	const ids, groups, places = 600, 2, 3
	r := newViewRun(t, "{key: [id], fields: {id: int, n: int}}", fmt.Sprintf(
		"select id, n from (select *, row_number() over (partition by id %% %d order by n desc, id) as place from s) t where place <= %d", groups, places))
	random, values, mostNotes := rand.New(rand.NewPCG(5, 6)), map[int]int{}, 0
	leaders := func(group int) []int {
		members := slices.DeleteFunc(slices.Collect(maps.Keys(values)), func(id int) bool { return id%groups != group })
		slices.SortFunc(members, func(a, b int) int { return cmp.Or(values[b]-values[a], a-b) })
		return members[:min(len(members), places)]
	}
	for batch := range 120 {
		var tuples, want []string
		set := func(id, n int) { values[id], tuples = n, append(tuples, fmt.Sprintf(`{"id": %d, "n": %d}`, id, n)) }
		for range []int{1, 200}[random.IntN(2)] {
			id := random.IntN(ids)
			set(id, values[id]+random.IntN(100))
		}
		// In the first half, values only rise. Then leaders fall too, and rows from the backlog take their places.
		if batch >= 60 && random.IntN(3) == 0 {
			set(leaders(random.IntN(groups))[0], 0)
		}
		for group := range groups {
			for _, id := range leaders(group) {
				want = append(want, fmt.Sprintf(`{"id":%d,"n":%d}`, id, values[id]))
			}
		}
		r.push(tuples...).has(slices.Sorted(slices.Values(want))...)
		notes := 0
		for name, table := range r.db.rows {
			for key := range table {
				if strings.HasSuffix(name, " top") && strings.HasSuffix(key, "\xff\x00") {
					notes++
				}
			}
		}
		mostNotes = max(mostNotes, notes)
	}
	if mostNotes != 32 {
		t.Errorf("the backlog had up to %d notes, want it to fill up and go no further", mostNotes)
	}
}

package column

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRenamedKeysAreFoundOnlyByTheirNewNames(t *testing.T) {
	const held, possible = 500, 1500
	for _, length := range []int{4, recordBytes - 1, recordBytes, 40} {
		r, name := rand.New(rand.NewPCG(1, 2)), func(n int) []byte { return fmt.Appendf(nil, "%0*d", length, n) }
		var set KeySet
		var names []int // by id
		for n := range held {
			set.Add(name(n))
			names = append(names, n)
		}
		for range 20 {
			var ids, wantOthers []int32
			keys := NewVector(Bytes.Type())
			// Each id and each new name comes once, and no id loses its key before its own turn.
			targets := r.Perm(possible)
			for _, id := range r.Perm(held)[:200] {
				other := slices.Index(names, targets[id])
				if other == id || slices.Contains(wantOthers, int32(id)) {
					continue
				}
				if other >= 0 {
					names[other] = names[id]
				}
				names[id], ids, wantOthers = targets[id], append(ids, int32(id)), append(wantOthers, int32(other))
				keys.AppendText(name(names[id]))
			}
			if others := set.Rename(nil, ids, keys); !slices.Equal(others, wantOthers) {
				t.Fatalf("length %d: exchanged with %v, want %v", length, others, wantOthers)
			}
			for n := range possible {
				if id, _ := set.Find(name(n)); int(id) != slices.Index(names, n) {
					t.Fatalf("length %d: %s has the id %d, want %d", length, name(n), id, slices.Index(names, n))
				}
			}
		}
	}
}

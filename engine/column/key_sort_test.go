package column

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortOrdersIDsByTheirWholeKeys(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		prefix := bytes.Repeat([]byte{7}, random.IntN(30))
		var set KeySet
		for range random.IntN(200) {
			// Few different bytes, zeros among them, make keys that tie in their heads and that start one another.
			key := slices.Clone(prefix)
			for range random.IntN(40) {
				key = append(key, byte(random.IntN(8)/7*255))
			}
			set.Add(key)
		}
		got := slices.Clone(All(set.Len()))
		want := slices.Clone(got)
		SortByKey(got, set.Key)
		slices.SortFunc(want, func(a, b int32) int { return bytes.Compare(set.Key(a), set.Key(b)) })
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

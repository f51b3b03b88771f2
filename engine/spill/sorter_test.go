package spill

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/memory"
)

type blocks [][]byte

func (b *blocks) Spill(_ context.Context, data []byte) (int64, error) {
	*b = append(*b, data)
	return int64(len(*b) - 1), nil
}

func (b *blocks) ReadSpilled(_ context.Context, block int64) ([]byte, error) { return (*b)[block], nil }

// The smallest limit makes more runs than one merge takes, and the largest spills nothing.
func TestSorterIsStableWhateverItSpills(t *testing.T) {
	type row struct {
		rank int64
		text string
	}
	for _, limit := range []int64{1, 200_000, 1 << 30} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			random, account, store := rand.New(rand.NewPCG(1, 2)), memory.NewPool(limit).Open(), &blocks{}
			space := NewSpace(account, 0)
			space.Use(t.Context(), store)
			sorter := space.NewSorter()
			var want, got []row
			for range 3 * mostMerged {
				texts, ranks := column.NewVector(column.Text.Type()), []int64{}
				for range 200 {
					added := row{random.Int64N(500) * (MaxRank / 500), strconv.Itoa(len(want))}
					texts.AppendText([]byte(added.text))
					want, ranks = append(want, added), append(ranks, added.rank)
				}
				if err := sorter.Add(column.Rows{Cols: []*column.Vector{nil, texts}, Len: 200, Sel: column.All(200)}, ranks); err != nil {
					t.Fatal(err)
				}
				if account.Held() > space.Ceiling() {
					t.Fatalf("the sorter holds %d bytes", account.Held())
				}
			}
			for _, through := range []int64{MaxRank / 3, MaxRank} {
				for more := true; more; {
					rows, ranks, err := sorter.Next(through, 77)
					if err != nil || rows.Len > 77 || slices.ContainsFunc(ranks, func(rank int64) bool { return rank > through }) {
						t.Fatalf("got the ranks %v when asking up to %d: %v", ranks, through, err)
					}
					for i, rank := range ranks {
						got = append(got, row{rank, string(rows.Cols[1].Text(i))})
					}
					more = rows.Len > 0
				}
			}
			slices.SortStableFunc(want, func(a, b row) int { return cmp.Compare(a.rank, b.rank) })
			if !slices.Equal(got, want) {
				t.Errorf("the %d rows are not the %d that were added, in order", len(got), len(want))
			}
			if spilled := len(*store) > 0; spilled != (limit < 1<<30) || account.Held() != 0 {
				t.Errorf("%d blocks were spilled, and %d bytes are still charged", len(*store), account.Held())
			}
		})
	}
}

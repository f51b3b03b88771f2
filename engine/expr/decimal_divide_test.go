package expr

import (
	"math/rand/v2"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

func TestShortDivisionAgreesWithLongDivision(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	draw := func() column.Dec {
		return column.NewDec(int64(r.Uint64())>>r.IntN(64), pick(r, []int{0, 2, r.IntN(8), r.IntN(40), 990 + r.IntN(20)}))
	}
	for range 20_000 {
		a, b := draw(), draw()
		got, gotErr := divideDecimals(a, b)
		if want, wantErr := a.Quo(b); got != want || (gotErr == nil) != (wantErr == nil) {
			t.Fatalf("%v / %v = %v, %v; want %v, %v", a, b, got, gotErr, want, wantErr)
		}
	}
}

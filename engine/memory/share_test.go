package memory

import "testing"

func TestSmallUsersKeepWhatTheyHaveAndTheOthersDivideTheRest(t *testing.T) {
	for want, sizes := range map[int64][]int64{100: nil, 90: {500, 0, 0, 10}, 45: {90, 60, 10}} {
		if got := FairShare(sizes, 100); got != want {
			t.Errorf("%v: got %d, want %d", sizes, got, want)
		}
	}
}

package agg

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

func TestAPageWithoutAMemberStillFindsTheOthers(t *testing.T) {
	key := func(n int) []byte { return fmt.Appendf(nil, "\x01member%d", n) }
	inner := AppendMemberPage(nil, 1, []PageEntry{{Child: 1}, {key(3), 2}, {key(6), 3}})
	inner.SetLastNumber(3)
	rest := inner.Without(key(3))
	if bytes.Contains(slices.Concat(rest.Entries()[1].Key, rest.Entries()[2].Key), key(3)) || rest.LastNumber() != 3 || inner.Without(key(4)) != nil {
		t.Fatalf("got %v", rest.Entries())
	}
	for _, n := range []int{2, 29, 3, 30, 4, 6} {
		if got, want := rest.ChildFor(key(n)), inner.ChildFor(key(n)); got != want {
			t.Errorf("member %d is in page %d, and was in %d", n, got, want)
		}
	}

	empty := AppendMemberPage(nil, 0, []PageEntry{{Key: key(3)}}).Without(key(3))
	at, found := empty.Search(key(4))
	if found || empty.Insert(at, key(4)) {
		t.Fatal("an empty leaf has a member, or room for one")
	}
	if got := empty.AppendWith(nil, at, key(4)).Entries(); len(got) != 1 || !bytes.Equal(got[0].Key, key(4)) {
		t.Errorf("got %v", got)
	}
}

func TestAPageWithoutAMemberCanBeWidened(t *testing.T) {
	key := func(n int64) []byte {
		return TrimMember(column.AppendKey(nil, &column.Vector{Type: column.Int.Type(), Ints: []int64{n}}, 0))
	}
	for _, erased := range []int64{-256, 0, 7, 256} {
		wide := AppendMemberPage(nil, 1, []PageEntry{{Child: 1}, {key(erased), 2}}).Without(key(erased)).Widened()
		below, above := wide.ChildFor(TrimMember(WidenMember(key(erased-1)))), wide.ChildFor(TrimMember(WidenMember(key(erased+1))))
		if below != 1 || above != 2 {
			t.Errorf("the neighbours of %d are in the pages %d and %d", erased, below, above)
		}
	}
	if got := AppendMemberPage(nil, 0, []PageEntry{{Key: key(3)}}).Without(key(3)).Widened().Entries(); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

package load

import (
	"os"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

func TestPiecesShrinkToFitAndEachCanBeResumedFrom(t *testing.T) {
	const invalid = 20_000
	fields := []codec.Field{{Field: column.Field{Name: "n", Type: column.Int.Type()}}}
	for format, text := range map[Format]string{
		NDJSON: codec.ByteOrderMark + "{\"n\":1}\n" + strings.Repeat("x\n", invalid) + "{\"n\":2}\n",
		CSV:    codec.ByteOrderMark + "n\r\n1\r\n" + strings.Repeat("x\r\n", invalid) + "2\r\n",
	} {
		places := Places{tree(t, "a")}
		check(t, os.WriteFile(places[0]+"/a", []byte(text), 0o644))
		files, err := places.List(places[0])
		check(t, err)
		var piece Piece
		var pieces, accepted, rejected int
		for pieces == 0 || piece.Place != nil {
			reader, err := places.Open(files[0], format, piece.Place, fields, codec.Options{MaxDecodedBytes: 4 << 20})
			check(t, err)
			piece, err = reader.Next()
			check(t, err)
			check(t, reader.Close())
			pieces, accepted, rejected = pieces+1, accepted+piece.Tables[0].Len, rejected+len(piece.Rejected)
		}
		if pieces < 2 || accepted != 2 || rejected != invalid {
			t.Errorf("%s: %d pieces have %d valid and %d invalid tuples", format, pieces, accepted, rejected)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

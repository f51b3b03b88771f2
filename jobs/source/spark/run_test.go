//go:build spark

package spark_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/load"
)

func TestManyKeysComeInPieces(t *testing.T) {
	const keys = 200_000
	var text strings.Builder
	text.WriteString("k,n\n")
	for i := range keys {
		fmt.Fprintf(&text, "a key that makes the file long enough to split %d,1\n", i)
	}
	_, files := write(t, map[string]string{"a.csv": text.String()})
	cluster, q := newCluster(t), translate(t, build(t, pairs), load.CSV)
	rows, largest := 0, 0
	summary, err := cluster.Run(t.Context(), q, files, func(piece engine.PartialGroups) error {
		rows, largest = rows+piece.Table.Len, max(largest, piece.Table.Len)
		return nil
	})
	check(t, err)
	if rows != keys || summary.Accepted != keys || summary.Rejected != 0 || largest > keys/4 {
		t.Fatalf("%d rows in pieces of up to %d, and %+v", rows, largest, summary)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := cluster.Run(ctx, q, files, func(engine.PartialGroups) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

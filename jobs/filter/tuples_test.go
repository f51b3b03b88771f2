package filter

import (
	"fmt"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// watchedChunk notes which columns are asked for.
type watchedChunk struct {
	*log.SourceChunk
	asked map[int]bool
}

func (c watchedChunk) Column(position int) (*column.Vector, error) {
	c.asked[position] = true
	return c.SourceChunk.Column(position)
}

func TestAMatcherDecodesOnlyWhatItNeeds(t *testing.T) {
	p, err := steps.Build([]byte("name: t\nsources: {s: {fields: {id: int, city: text, note: text or null}, key: [id]}}"), plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	source := p.Sources[0]
	table := column.NewTable(source.Node.Schema)
	for ; table.Len < 100; table.Len++ {
		table.Cols[0].AppendInt(int64(1000 + table.Len))
		table.Cols[1].AppendText([]byte([]string{"Lima", "Oslo"}[table.Len%2]))
		table.Cols[2].AppendNull()
	}
	for where, want := range map[string]string{
		"id < 1000":                       "ruled out",
		"id > 1099 or id = 7":             "ruled out",
		"id is null":                      "ruled out",
		"city = 'Rome' and id > 0":        "ruled out",
		"note = 'x'":                      "ruled out",
		"id >= 1099":                      "1 of map[0:true]",
		"city = 'Nice' and note is null":  "0 of map[1:true]",
		"city = 'Oslo' and note is null":  "50 of map[1:true 2:true]",
		"id % 50 = 0 or city like 'Rom%'": "2 of map[0:true 1:true]",
	} {
		m, err := CompileTuples(source, Filter{Where: where}, 10)
		if err != nil {
			t.Fatal(err)
		}
		opened, err := log.OpenSourceChunk(codec.AppendChunk(nil, source.Node.Schema, table), false, source.Fields)
		if err != nil {
			t.Fatal(err)
		}
		chunk, got := watchedChunk{opened, map[int]bool{}}, "ruled out"
		if !m.RulesOut(chunk) {
			var rows column.Selection
			rows, err = m.Match(t.Context(), chunk, append(rows, column.All(table.Len)...), store.Position{})
			got = fmt.Sprint(len(rows), " of ", chunk.asked)
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", where, got, err, want)
		}
	}
}

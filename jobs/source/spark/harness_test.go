//go:build spark

package spark_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

func TestMain(m *testing.M) { os.Exit(sparktest.Main(m)) }

func newCluster(t *testing.T) *spark.Cluster {
	t.Helper()
	cluster, err := spark.NewCluster(sparktest.URL(t))
	check(t, err)
	return cluster
}

func translate(t *testing.T, p *plan.Plan, format load.Format) *spark.Query {
	t.Helper()
	q, refusal := spark.Translate(load.Input{Plan: p, Source: p.Sources[0], Format: format})
	if refusal != nil {
		t.Fatal(refusal)
	}
	return q
}

// write returns a folder with these files, and its listing.
func write(t *testing.T, contents map[string]string) (string, []load.File) {
	t.Helper()
	folder := t.TempDir()
	for name, content := range contents {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	files, err := load.Places{folder}.List(folder, spark.SinkLogs{})
	check(t, err)
	return folder, files
}

// outcome is what one engine made of some files. rows has each value by its state, key and name.
type outcome struct {
	spark.Summary
	rows map[string]*column.Vector
}

type noRows struct{}

func (noRows) Lookup(_ context.Context, state *plan.State, _ *column.Vector) (*column.StateRows, error) {
	return column.NewStateRows(state.Columns), nil
}

func (noRows) Seek(_ context.Context, state *plan.State, _ column.Seek) (column.Found, error) {
	return column.Found{StateRows: column.NewStateRows(state.Columns)}, nil
}

func (noRows) Scan(context.Context, *plan.State, int, func(*column.StateRows) error) error {
	return nil
}

func (o *outcome) write(changes engine.StateChanges) error {
	for row := 0; changes.Inserts != nil && row < changes.Inserts.Len; row++ {
		for i, field := range changes.State.Fields() {
			value := column.NewVector(field.Type)
			value.Append(changes.Inserts.Cols[i], row)
			if i >= changes.State.KeyCount {
				o.rows[changes.State.Name+" "+string(changes.Inserts.Keys.Text(row))+" "+field.Name] = value
			}
		}
	}
	return nil
}

func (o *outcome) run(t *testing.T, p *plan.Plan, batch *engine.Batch) {
	t.Helper()
	e := engine.New(p, noRows{}, engine.Options{})
	check(t, e.Run(t.Context(), batch))
	changes := e.Take()
	for _, changed := range changes.States {
		check(t, o.write(changed))
	}
	for _, chunk := range changes.Chunks {
		_, table, err := codec.DecodeChunk(chunk.Data)
		check(t, err)
		for row := range table.Len {
			o.Rejected, o.DeadLetters = o.Rejected+1, append(o.DeadLetters, engine.DeadLetterAt(table, row))
		}
	}
}

func locally(t *testing.T, p *plan.Plan, format load.Format, files []load.File) *outcome {
	t.Helper()
	o, fields := &outcome{rows: map[string]*column.Vector{}}, p.Sources[0].Fields
	batch := &engine.Batch{ID: 1, Sources: make([]*column.Table, len(p.Sources))}
	batch.Sources[0] = column.NewTable(codec.Schema(fields))
	for _, file := range files {
		partition, err := file.Partition(format, fields)
		check(t, err)
		opened, err := os.Open(file.Path)
		check(t, err)
		text, err := split.Text(opened, "")
		check(t, err)
		body, err := io.ReadAll(text)
		check(t, errors.Join(err, opened.Close()))
		options := codec.Options{Format: map[load.Format]codec.Format{load.CSV: codec.CSV}[format], SkipInvalid: true}
		decoded, err := p.Sources[0].NewDecoder(partition.Apply(fields)).Decode(body, options)
		check(t, err)
		batch.Sources[0].Append(decoded.Tables[0].Rows())
		for _, invalid := range decoded.Rejected {
			batch.Rejected = append(batch.Rejected, engine.DeadLetter{
				Step: p.Sources[0].Node.Path, Code: engine.CodeInvalid, Tuple: codec.AppendString(nil, invalid.Raw),
			})
		}
	}
	o.Accepted = int64(batch.Sources[0].Len)
	o.run(t, p, batch)
	return o
}

func onSpark(t *testing.T, p *plan.Plan, format load.Format, files []load.File) (*outcome, error) {
	t.Helper()
	var pieces []engine.PartialGroups
	summary, err := newCluster(t).Run(t.Context(), translate(t, p, format), files, func(piece engine.PartialGroups) error {
		if piece.Table != nil {
			kept := column.NewTable(piece.Step.Op.(*steps.Aggregate).Aggregation.PartialSchema())
			kept.Append(piece.Table.Rows())
			piece.Table = kept
		}
		pieces = append(pieces, piece)
		return nil
	})
	if err != nil {
		return nil, err
	}
	o := &outcome{summary, map[string]*column.Vector{}}
	batch := &engine.Batch{ID: 1, Sources: make([]*column.Table, len(p.Sources))}
	batch.Sources[0] = column.NewTable(codec.Schema(p.Sources[0].Fields))
	batch.Partials = func(yield func(engine.PartialGroups, error) bool) {
		_ = slices.ContainsFunc(pieces, func(piece engine.PartialGroups) bool { return !yield(piece, nil) })
	}
	o.run(t, p, batch)
	return o, nil
}

func wantSame(t *testing.T, topology string, format load.Format, contents map[string]string) {
	t.Helper()
	p := build(t, topology)
	_, files := write(t, contents)
	got, err := onSpark(t, p, format, files)
	check(t, err)
	got.want(t, locally(t, p, format, files))
}

func (o *outcome) want(t *testing.T, want *outcome) {
	t.Helper()
	if o.Accepted != want.Accepted || o.Rejected != want.Rejected || len(o.rows) != len(want.rows) || len(want.rows) == 0 {
		t.Errorf("accepted %d, rejected %d, values %d; want %d, %d, %d", o.Accepted, o.Rejected, len(o.rows), want.Accepted, want.Rejected, len(want.rows))
	}
	for _, name := range slices.Sorted(maps.Keys(want.rows)) {
		a, b := o.rows[name], want.rows[name]
		if a == nil {
			t.Fatalf("%q is missing", name)
		}
		got, want := codec.AppendValue(nil, a, 0), codec.AppendValue(nil, b, 0)
		isNear := a.Type.Is(column.Float) && !a.IsNull(0) && !b.IsNull(0) && math.Abs(a.Floats[0]-b.Floats[0]) <= 1e-9*math.Abs(b.Floats[0])
		if !isNear && !bytes.Equal(got, want) {
			t.Fatalf("%q is %s, want %s", name, got, want)
		}
	}
	for _, letter := range o.DeadLetters {
		if !slices.ContainsFunc(want.DeadLetters, func(other engine.DeadLetter) bool {
			return letter.Step == other.Step && strings.HasSuffix(letter.Error, other.Error) && bytes.Equal(letter.Tuple, other.Tuple)
		}) {
			t.Errorf("the engine has no dead letter in %s for %s: %s", letter.Step, letter.Tuple, letter.Error)
		}
	}
	for _, other := range want.DeadLetters {
		if !slices.ContainsFunc(o.DeadLetters, func(letter engine.DeadLetter) bool { return letter.Step == other.Step }) {
			t.Fatalf("no dead letter of %s is kept", other.Step)
		}
	}
}

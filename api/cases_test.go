package api_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

// The cases that package cases runs in memory must give the same through HTTP and Postgres.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("../engine/cases/testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no case files: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			c := newClient(t)
			for i, one := range must(cases.Parse(must(os.ReadFile(file))(t), nil))(t) {
				t.Run(one.Name, func(t *testing.T) {
					result := client{T: t, server: c.server}.runCase(fmt.Sprint("case", i), one)
					for _, difference := range must(cases.Check(t.Context(), one, result))(t) {
						t.Error(difference)
					}
				})
			}
		})
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (c client) runCase(name string, one *cases.Case) *cases.Result {
	named := *one.Topology
	named.Content = slices.Concat([]*yaml.Node{{Kind: yaml.ScalarNode, Value: "name"}, {Kind: yaml.ScalarNode, Value: name}}, named.Content)
	document := must(yaml.Dump(&named))(c.T)
	created := c.post("/v1/topologies", string(document))
	if created.status == 422 {
		return &cases.Result{Refusal: &topology.Error{Diagnostics: decode[struct{ Errors []topology.Diagnostic }](created).Errors}}
	}
	job := created.is(201).header.Get("Location")
	planned := must(steps.Build(document, plan.Options{}))(c.T)

	result := &cases.Result{Plan: decode[plan.Description](c.get(job + "/plan").is(200)), States: map[string][]json.RawMessage{}}
	var before engine.BatchID
	for _, batch := range one.Batches {
		added := cases.BatchResult{BatchID: before}
		if batch.Pushes() {
			added = c.pushBatch(job, planned, batch, before)
		}
		for _, keys := range batch.Delete {
			c.deleteKeys(job, planned.Source(keys.Name).State, keys.Rows)
		}
		result.Batches, before = append(result.Batches, added), added.BatchID
	}
	for _, state := range planned.States {
		if state.Internal {
			continue
		}
		result.States[state.Name] = decode[wire.StatePage](c.get(job + "/states/" + state.Name + "?limit=100000").is(200)).Rows
	}
	for _, query := range one.Queries {
		args := must(query.Args.Object(codec.Schema(planned.Query(query.Name).Fields).Names()))(c.T)
		result.Queries = append(result.Queries, decode[wire.QueryResult](c.post(job+"/queries/"+query.Name, string(args)).is(200)).Rows)
	}
	return result
}

// pushBatch returns what the feeds have after the batch before.
func (c client) pushBatch(job string, planned *plan.Plan, batch cases.Batch, before engine.BatchID) cases.BatchResult {
	body := map[string][]json.RawMessage{}
	for _, pushed := range batch.Push {
		body[pushed.Name] = []json.RawMessage{}
		for _, row := range pushed.Rows {
			body[pushed.Name] = append(body[pushed.Name], must(row.Object(codec.Schema(planned.Source(pushed.Name).Fields).Names()))(c.T))
		}
	}
	options := "?wait=true"
	if batch.Watermark != nil {
		options += "&watermark=" + time.UnixMicro(*batch.Watermark).UTC().Format(time.RFC3339Nano)
	}
	receipt := decode[wire.Receipt](c.post(job+"/sources"+options, string(must(json.Marshal(body))(c.T))).is(200))

	added := cases.BatchResult{BatchID: engine.BatchID(receipt.BatchID), Outputs: map[string][]json.RawMessage{}}
	since := fmt.Sprintf("?limit=100000&from_batch=%d", before+1)
	for _, output := range planned.Outputs {
		added.Outputs[output.Name] = nil
		for _, item := range decode[wire.OutputPage](c.get(job + "/outputs/" + output.Name + since).is(200)).Items {
			added.Outputs[output.Name] = append(added.Outputs[output.Name], item.Tuple)
		}
	}
	for _, letter := range decode[wire.DeadLetterPage](c.get(job + "/dead-letters" + since).is(200)).Items {
		added.DeadLetters = append(added.DeadLetters, cases.DeadLetter{
			BatchID: engine.BatchID(letter.BatchID), Step: letter.Step, Code: letter.Code, Error: letter.Error, Tuple: letter.Tuple,
		})
	}
	if *receipt.DeadLetters != len(added.DeadLetters) {
		c.Errorf("the receipt counts %d dead letters, and the feed has %d", *receipt.DeadLetters, len(added.DeadLetters))
	}
	return added
}

func (c client) deleteKeys(job string, state *plan.State, keys []cases.Row) {
	for _, key := range keys {
		var values map[string]any
		if err := json.Unmarshal(must(key.Object(state.Columns[:state.KeyCount].Names()))(c.T), &values); err != nil {
			c.Fatal(err)
		}
		query := url.Values{"wait": {"true"}}
		for name, value := range values {
			query.Set(name, fmt.Sprint(value))
		}
		c.delete(job + "/sources/" + state.Name + "?" + query.Encode()).is(200)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// NewTestCommand makes tine test, which knows these operators beside the built-in ones.
func NewTestCommand(operators *operator.Registry) *cobra.Command {
	t := &tester{operators: operators}
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run a topology's test cases",
		Long: `Run test cases in memory, with no server and no Postgres. A case is a topology, the batches to push to it,
and what must come out. A file may hold several, with --- between them:

  name: words are counted across batches
  topology: wordcount.yaml      # from this file's folder; or the topology itself
  batches:
    - push: {sentences: [[the cat]]}
    - push: {sentences: [{sentence: The hat}]}
  states:
    counts: [[the, 2], [cat, 1], [hat, 1]]

A batch may also have a watermark, outputs and dead_letters, and a case queries, ordered, parallelism, fused and refused.
docs/cases.md describes them.`,
		Example: `  tine test examples/tests/*.yaml
  tine test meter.test.yaml --run 'sent twice'
  tine test meter.test.yaml --json`,
		Args: arguments(1, -1),
		RunE: t.run,
	}
	cmd.Flags().StringVar(&t.words, "run", "", "run only the cases whose name has these `words`")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print the outcomes as JSON")
	return cmd
}

type tester struct {
	operators *operator.Registry
	words     string
	asJSON    bool
	report    testReport
}

type testReport struct {
	Passed int        `json:"passed"`
	Failed int        `json:"failed"`
	Cases  []*outcome `json:"cases"`
}

func (t *tester) run(cmd *cobra.Command, files []string) error {
	for _, file := range files {
		if err := t.runFile(cmd, file); err != nil {
			return err
		}
	}
	if len(t.report.Cases) == 0 {
		return fmt.Errorf("no case has %q in its name", t.words)
	}
	if t.asJSON {
		if err := printJSON(cmd.OutOrStdout(), t.report); err != nil {
			return err
		}
	}
	if t.report.Failed > 0 {
		return fmt.Errorf("%d passed, %d failed", t.report.Passed, t.report.Failed)
	}
	if !t.asJSON {
		say(cmd.OutOrStdout(), "%d passed", t.report.Passed)
	}
	return nil
}

// runFile fails only if it is interrupted. A file that cannot be read counts as one failed case.
func (t *tester) runFile(cmd *cobra.Command, name string) error {
	file := document{name: name}
	all, err := file.readCases(cmd)
	if err != nil {
		t.record(cmd, &outcome{File: name, Errors: file.diagnosticsOf(err)})
	}
	for _, c := range all {
		if !strings.Contains(c.Name, t.words) {
			continue
		}
		o := t.runCase(cmd.Context(), file, c)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		t.record(cmd, o)
	}
	return nil
}

func (t *tester) runCase(ctx context.Context, file document, c *cases.Case) *outcome {
	o := &outcome{File: file.name, Line: c.At.Line, Name: c.Name}
	result, err := cases.Run(ctx, c, cases.Options{Plan: plan.Options{Operators: t.operators}})
	switch {
	case err != nil:
		o.Errors = file.diagnosticsOf(err)
	case result.Refusal != nil && c.Refused == nil:
		o.Errors = file.fileOfTopology(c).diagnosticsOf(result.Refusal)
	default:
		o.Warnings = file.locate(result.Ignored)
		o.Differences, err = cases.Check(ctx, c, result)
		if err != nil {
			o.Errors = file.diagnosticsOf(err)
		}
		o.Passed = err == nil && len(o.Differences) == 0
	}
	return o
}

func (t *tester) record(cmd *cobra.Command, o *outcome) {
	t.report.Cases = append(t.report.Cases, o)
	if o.Passed {
		t.report.Passed++
	} else {
		t.report.Failed++
	}
	if !t.asJSON {
		o.print(cmd.OutOrStdout())
	}
}

// document is a file of cases, or a topology that one of them names.
type document struct {
	name string
	text []byte
}

func (d *document) readCases(cmd *cobra.Command) (all []*cases.Case, err error) {
	d.text, err = readDocument(cmd, d.name)
	if err != nil {
		return nil, err
	}
	all, err = cases.Parse(d.text, d.readTopology)
	if err == nil && len(all) == 0 {
		err = errors.New("the file has no case")
	}
	return all, err
}

// readTopology stops one byte past the limit on a topology's size, which is enough for the planner to refuse it.
func (d *document) readTopology(path string) ([]byte, error) {
	file, err := os.Open(d.resolve(path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, topology.DefaultBytes+1))
}

func (d *document) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.name), path)
}

func (d *document) fileOfTopology(c *cases.Case) *document {
	if c.Topology != nil {
		return d
	}
	return &document{d.resolve(c.TopologyPath), c.TopologyFile}
}

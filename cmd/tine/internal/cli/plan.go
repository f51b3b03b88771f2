package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

type drawer = func(*plan.Plan) (string, error)

// NewPlanCommand makes tine plan, which knows these operators beside the built-in ones.
func NewPlanCommand(operators *operator.Registry) *cobra.Command {
	draw := (*plan.Plan).Text
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Check a topology and draw its stages",
		Long: `Check a topology, and draw its stages with no server. FILE may be - for standard input.

A stage is a set of steps that run together, once for each of its partitions: "× 4" says that it has four.
Each view is shown with its operators, and what they store. Last come the fields of each state, output and query.
Errors and warnings go to standard error.`,
		Example: `  tine plan examples/metering.yaml
  tine plan examples/metering.yaml --format dot | dot -Tsvg > plan.svg
  tine plan examples/metering.yaml --json`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return showPlan(cmd, args[0], operators, draw, asJSON)
		},
	}
	choiceFlag(cmd, &draw, "format", "`format` of the drawing: text (the default), mermaid or dot", map[string]drawer{
		"text":    (*plan.Plan).Text,
		"mermaid": func(p *plan.Plan) (string, error) { return p.Mermaid(), nil },
		"dot":     func(p *plan.Plan) (string, error) { return p.Dot(), nil },
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the stages, edges, views and warnings, or else the errors, as JSON")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return cmd
}

func showPlan(cmd *cobra.Command, file string, operators *operator.Registry, draw drawer, asJSON bool) error {
	document, err := readDocument(cmd, file)
	if err != nil {
		return err
	}
	p, err := steps.Build(document, plan.Options{Operators: operators})
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		err = fmt.Errorf("the topology has %s", counted(len(refusal.Diagnostics), "error"))
		if asJSON {
			return errors.Join(err, printJSON(cmd.OutOrStdout(), map[string]any{"errors": refusal.Diagnostics}))
		}
		printDiagnostics(cmd.ErrOrStderr(), "error", file, document, refusal.Diagnostics)
	}
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			plan.Description
			Warnings []topology.Diagnostic `json:"warnings"`
		}{p.Describe(), append([]topology.Diagnostic{}, p.Warnings...)})
	}
	drawing, err := draw(p)
	if err != nil {
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), drawing)
	printDiagnostics(cmd.ErrOrStderr(), "warning", file, document, p.Warnings)
	return err
}

package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/wire"
)

const completionTimeout = 2 * time.Second

// nameKind says what an argument names.
type nameKind string

const (
	topologyNames nameKind = "topologies"
	sourceNames   nameKind = "sources"
	stateNames    nameKind = "states"
	outputNames   nameKind = "outputs"
	queryNames    nameKind = "queries"
	fileNames     nameKind = "files"
)

func namesIn(schema wire.Schema) map[nameKind][]string {
	names := map[nameKind][]string{}
	for kind, shapes := range map[nameKind][]wire.Shape{sourceNames: schema.Sources, outputNames: schema.Outputs, queryNames: schema.Queries} {
		for _, shape := range shapes {
			names[kind] = append(names[kind], shape.Name)
		}
	}
	for _, state := range schema.States {
		names[stateNames] = append(names[stateNames], state.Name)
	}
	return names
}

func (s *session) completer(kinds []nameKind) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		switch {
		case len(args) >= len(kinds):
			return nil, cobra.ShellCompDirectiveNoFileComp
		case kinds[len(args)] == fileNames:
			return nil, cobra.ShellCompDirectiveDefault
		}
		names, _ := s.names(kinds[len(args)], args) // A shell has no place for an error.
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// names asks the server. The first argument is the topology, unless that is what is wanted.
func (s *session) names(kind nameKind, args []string) (names []string, err error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, completionTimeout)
	defer cancel()
	if kind == topologyNames {
		all, err := s.client.List(ctx)
		for _, t := range all {
			names = append(names, t.Name)
		}
		return names, err
	}
	schema, err := s.client.Schema(ctx, args[0])
	return namesIn(schema)[kind], err
}

package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/wire"
)

const namesTimeout = 2 * time.Second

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

// suggesting adds to a complaint about a missing argument the names that it could be.
func (s *session) suggesting(kinds []nameKind, check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		if empty := slices.Index(args, ""); empty >= 0 && empty < len(kinds) { // An unset shell variable, most likely.
			args, err = args[:empty], fmt.Errorf("argument %d is empty; usage: %s", empty+1, cmd.UseLine())
		}
		if err == nil || len(args) >= len(kinds) || kinds[len(args)] == fileNames {
			return err
		}
		kind, owner := kinds[len(args)], "the server"
		if kind != topologyNames {
			owner = args[0]
		}
		switch names, failure := s.names(kind, args); {
		case failure != nil:
			return err
		case len(names) == 0:
			return fmt.Errorf("%w\n%s has no %s", err, owner, kind)
		default:
			return fmt.Errorf("%w\n%s has these %s: %s", err, owner, kind, printable(strings.Join(names, ", ")))
		}
	}
}

// names asks the server. The first argument is the topology, unless that is what is wanted.
func (s *session) names(kind nameKind, args []string) (names []string, err error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, namesTimeout)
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

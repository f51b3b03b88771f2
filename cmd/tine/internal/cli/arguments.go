package cli

import (
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

// longestDocument is far past what a server takes, so that its message is the one that names the limit.
const longestDocument = 64 << 20

// arguments demands from least to most arguments. A negative most is no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("got %s; usage: %s", counted(len(args), "argument"), cmd.UseLine())
		}
		return nil
	}
}

// assignments reads arguments of the form NAME=VALUE.
func assignments(args []string, form string) (url.Values, error) {
	values := url.Values{}
	for _, arg := range args {
		name, value, found := strings.Cut(arg, "=")
		if !found {
			return nil, fmt.Errorf("%q is not of the form %s", arg, form)
		}
		values.Add(name, value)
	}
	return values, nil
}

// readDocument reads a file whole, or standard input for "-".
func readDocument(cmd *cobra.Command, name string) ([]byte, error) {
	from := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	text, err := io.ReadAll(io.LimitReader(from, longestDocument+1))
	if len(text) > longestDocument {
		return nil, fmt.Errorf("%s is past the limit of %d MiB for a document", name, longestDocument>>20)
	}
	return text, err
}

// parseAnySize leaves the limits to the server, which may have raised them.
func parseAnySize(document []byte, defaultName string) (*topology.Topology, error) {
	limits := topology.Limits{Bytes: longestDocument, Steps: math.MaxInt32, ExpressionDepth: 10 * topology.DefaultExpressionDepth}
	return steps.Parse(document, defaultName, limits)
}

// choiceFlag adds a flag that sets the target to what a word stands for.
func choiceFlag[T any](cmd *cobra.Command, target *T, name, usage string, words map[string]T) {
	all := slices.Sorted(maps.Keys(words))
	cmd.Flags().Func(name, usage, func(word string) error {
		value, known := words[word]
		if !known {
			return fmt.Errorf("want one of %s", strings.Join(all, ", "))
		}
		*target = value
		return nil
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(all, cobra.ShellCompDirectiveNoFileComp)))
}

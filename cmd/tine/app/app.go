// Package app is the tine command as a library, so that a binary of your own can add operators written in Go.
package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/cmd/tine/internal/cli"
	"github.com/tine-stream/tine/engine/operator"
)

// Options are what a binary adds to tine.
type Options struct {
	// Operators can be used by name in topologies. Every server of a database must have the same ones.
	Operators *operator.Registry
}

// Main runs the command line. If that fails, it prints why and exits with status 1.
func Main(options Options) {
	if err := Run(context.Background(), options, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tine:", err)
		os.Exit(1)
	}
}

// Run runs the command that args spell. SIGINT, SIGTERM or the end of the context stops it cleanly;
// a second signal ends the process at once.
func Run(ctx context.Context, options Options, args []string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := newRootCommand(options)
	root.SetArgs(args)
	return hideSecrets(root.ExecuteContext(ctx), args, os.Environ())
}

func newRootCommand(options Options) *cobra.Command {
	root := &cobra.Command{
		Use:   "tine",
		Short: "Exactly-once stream processing on Postgres",
		Example: `  tine serve                                     # then, in another terminal:
  tine apply examples/wordcount.yaml
  tine push wordcount sentences README.md --format text
  tine get wordcount counts --order-by -count --limit 5`,
		Version:       ownProvenance().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tine {{.Version}}\n")
	cli.SetUpFlags(root)
	addGroup(root, "Run a server:", newServeCommand(options))
	addGroup(root, "Use a server:", cli.ClientCommands()...)
	addGroup(root, "With no server:", cli.NewPlanCommand(options.Operators), cli.NewTestCommand(options.Operators), newVersionCommand())
	return root
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tine-stream/tine/engine/nearest"
)

// SetUpFlags lets the client commands' common flags stand before a command's name, and has a misspelt flag get a hint.
func SetUpFlags(root *cobra.Command) {
	// The root declares them only so that cobra knows which take a value, and can find the command's name after them.
	// The command itself parses them, and so refuses one that it lacks.
	new(session).addFlags(root)
	root.SetFlagErrorFunc(hintAtFlag)
}

func hintAtFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	return fmt.Errorf("%w%s", err, nearest.Hint("--"+unknown.GetSpecifiedName(), known))
}

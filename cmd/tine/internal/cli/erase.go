package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

func newEraseCommand() *cobra.Command {
	var options client.EraseOptions
	var yes bool
	cmd := remote(&cobra.Command{
		Use:   "erase TOPOLOGY FIELD=VALUE",
		Short: "Remove one value's tuples and rows from all that a job stores",
		Long: `Remove the tuples and rows in which a field has a value from the log, the states, open windows, dedupe, histories, outputs and
dead letters. Totals that lack the field are listed, and go on including those tuples.
This cannot be undone, so on a terminal it first shows what it would remove, and asks.`,
		Example: "  tine erase meter customer=globex --dry-run\n  tine erase meter customer=globex --yes",
		Args:    arguments(2, 2),
	}, func(s *session, args []string) error {
		field, value, isPair := strings.Cut(args[1], "=")
		if !isPair {
			return errors.New("say what to erase as FIELD=VALUE, such as customer=globex")
		}
		if !yes && !options.DryRun && isTerminal(s.cmd.InOrStdin()) {
			if err := s.confirmErasure(args[0], field, value); err != nil {
				return err
			}
		}
		erasure, err := s.client.Erase(s.ctx, args[0], field, value, options)
		if err != nil {
			return err
		}
		if s.asJSON {
			err = printJSON(s.out, erasure)
		} else {
			printErasure(s.out, erasure)
		}
		if err == nil && options.Wait && !options.DryRun && erasure.Status != "done" {
			err = fmt.Errorf("the erasure is stored, and is not done; see tine erasures %s and tine status %[1]s", args[0])
		}
		return err
	}, topologyNames)
	flags := cmd.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would be removed, and change nothing")
	flags.BoolVar(&options.Wait, "wait", true, "wait until all is done")
	flags.DurationVar(&options.Timeout, "timeout", 5*time.Minute, "how long to wait")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func (s *session) confirmErasure(topology, field, value string) error {
	foreseen, err := s.client.Erase(s.ctx, topology, field, value, client.EraseOptions{DryRun: true})
	if err != nil {
		return err
	}
	printErasure(s.notes, foreseen)
	return s.confirm("Erase that for good", "nothing was erased")
}

func printErasure(out io.Writer, erasure wire.Erasure) {
	verb := "removed"
	switch erasure.Status {
	case "dry_run":
		verb = "would remove"
	case "done":
	default:
		say(out, "batch %d is the erasure, which is %s", *erasure.BatchID, erasure.Status)
	}
	for _, item := range erasure.Removed {
		say(out, "%s %s", verb, item.Message)
	}
	if len(erasure.Removed) == 0 && (erasure.Status == "done" || erasure.Status == "dry_run") {
		say(out, "nothing that is stored has this %s", erasure.Field)
	}
	for _, place := range erasure.Remaining {
		say(out, "%s", place.Message)
	}
}

func newErasuresCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "erasures TOPOLOGY",
		Short:   "List a job's erasures, newest first",
		Long:    "List a job's erasures, newest first, with how far each has come. No record has the value that was erased.",
		Example: "  tine erasures meter",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		erasures, err := s.client.Erasures(s.ctx, args[0], 0)
		if err != nil {
			return err
		}
		if s.asJSON {
			return printJSON(s.out, erasures)
		}
		if len(erasures) == 0 {
			say(s.notes, "%s has had no erasure", args[0])
		}
		for _, erasure := range erasures {
			say(s.out, "batch %d, by %s, asked for at %s: %s", *erasure.BatchID, erasure.Field, erasure.RequestedAt.Format(time.RFC3339), erasure.Status)
			for _, item := range erasure.Removed {
				say(s.out, "  removed %s", item.Message)
			}
		}
		return nil
	}, topologyNames)
}

package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

func newRetryCommand() *cobra.Command {
	var options client.RetryOptions
	cmd := remote(&cobra.Command{
		Use:   "retry TOPOLOGY",
		Short: "Run dead letters again, once the topology or a lookup table is mended",
		Long: `Run the chosen dead letters again, or all of them. Each counts once, in the stream in which it failed, however often this is run.
A tuple that fails again becomes a new dead letter. Those that cannot be retried stay as they are, and the reasons are printed.`,
		Example: "  tine retry meter --dry-run\n  tine retry meter --code missing --from-batch 120",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		receipt, err := s.client.RetryDeadLetters(s.ctx, args[0], options)
		if err != nil {
			return withAdvice(err, "from_batch", "give a later --from-batch, or leave that out to start at the oldest")
		}
		if s.asJSON {
			err = printJSON(s.out, receipt)
		} else {
			printRetry(s, args[0], receipt, options.DryRun)
		}
		if err == nil && options.Wait && !options.DryRun && receipt.DeadLetters == nil {
			err = fmt.Errorf("the retries are stored, but batch %d has not been processed yet; see tine status %s", receipt.BatchID, args[0])
		}
		return err
	}, topologyNames)
	flags := cmd.Flags()
	flags.StringVar(&options.Step, "step", "", "only those of the step at this `path` in the plan")
	flags.StringVar(&options.Code, "code", "", "only those with this `code`, such as missing or invalid")
	flags.Func("from-batch", "only those of this `batch` and later ones", batchFlag(&options.FromBatch))
	flags.Func("to-batch", "only those of this `batch` and earlier ones", batchFlag(&options.ToBatch))
	flags.BoolVar(&options.DryRun, "dry-run", false, "say what would happen, and change nothing")
	flags.BoolVar(&options.Wait, "wait", true, "wait until the tuples have been processed")
	flags.DurationVar(&options.Timeout, "timeout", 5*time.Minute, "how long to wait")
	return cmd
}

// batchFlag refuses 0, which the client would take for no bound.
func batchFlag(id *int64) func(string) error {
	return func(text string) (err error) {
		if *id, err = strconv.ParseInt(text, 10, 64); err != nil || *id < 1 {
			return errors.New("want a batch id, from 1 up")
		}
		return nil
	}
}

func printRetry(s *session, topology string, receipt wire.RetryReceipt, dryRun bool) {
	verb, before := "retried", ""
	if dryRun {
		verb = "would retry"
	}
	if receipt.AlreadyRetried > 0 {
		before = fmt.Sprintf("; %d retried before", receipt.AlreadyRetried)
	}
	say(s.out, "%s %s%s", verb, counted(receipt.Retried, "dead letter"), before)
	if again := receipt.DeadLetters; again != nil && *again > 0 {
		say(s.out, "that made %s; see tine dead-letters %s", counted(*again, "new dead letter"), topology)
	}
	for _, warning := range receipt.Warnings {
		say(s.notes, "warning: %s", warning)
	}
	for _, reason := range receipt.Reasons {
		say(s.out, "cannot retry %d of %s (%s): %s", reason.Count, reason.Step, reason.Code, reason.Reason)
	}
}

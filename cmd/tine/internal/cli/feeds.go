package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

// followRetryFor is how long the server may be away before following it fails.
const followRetryFor = time.Hour

// feedReader prints an output or the dead letters, page by page.
type feedReader struct {
	fromBatch int64
	limit     int
	follow    bool
}

func (f *feedReader) addFlags(cmd *cobra.Command, follow bool) {
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", follow, "go on printing what arrives, until interrupted")
	cmd.Flags().IntVar(&f.limit, "limit", 0, "stop after this many")
	cmd.Flags().Func("from-batch", "start at this `batch`, or with next at what is still to come", func(text string) (err error) {
		if text == "next" {
			f.fromBatch = client.FromNext
			return nil
		}
		f.fromBatch, err = strconv.ParseInt(text, 10, 64)
		if err != nil || f.fromBatch < 0 {
			return errors.New("want a batch id, or next")
		}
		return nil
	})
}

func newTailCommand() *cobra.Command {
	f := &feedReader{}
	cmd := remote(&cobra.Command{
		Use:   "tail TOPOLOGY OUTPUT",
		Short: "Print an output's tuples, and follow it",
		Long: `Print the tuples that an output retains, oldest first, and then those that arrive. It outlasts a restart of the server,
and misses and repeats nothing. With --json, each line is {"batch_id": ..., "tuple": {...}}.`,
		Example: `  tine tail meter alerts
  tine tail meter alerts --from-batch next --json    # only what is new
  tine tail meter alerts --follow=false`,
		Args: arguments(2, 2),
	}, func(s *session, args []string) error {
		t := newTable(s.out)
		return printFeed(s, f, t, func(options client.FeedOptions) ([]wire.OutputItem, string, error) {
			page, err := s.client.OutputPage(s.ctx, args[0], args[1], options)
			return page.Items, page.Cursor, err
		}, func(item wire.OutputItem) error { return t.addTuple(item.Tuple) })
	}, topologyNames, outputNames)
	f.addFlags(cmd, true)
	return cmd
}

func newDeadLettersCommand() *cobra.Command {
	f := &feedReader{}
	var filter client.DeadLetterOptions
	cmd := remote(&cobra.Command{
		Use:     "dead-letters TOPOLOGY",
		Short:   "Print the tuples that left their streams, and why",
		Example: "  tine dead-letters meter\n  tine dead-letters meter --code late --follow --json",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		t := newTable(s.out)
		return printFeed(s, f, t, func(options client.FeedOptions) ([]wire.DeadLetter, string, error) {
			filter.FeedOptions = options
			page, err := s.client.DeadLetterPage(s.ctx, args[0], filter)
			return page.Items, page.Cursor, err
		}, func(letter wire.DeadLetter) error {
			t.setHeader([]string{"batch", "step", "code", "retried", "error", "tuple"})
			retried := "no"
			if letter.Retried {
				retried = "yes"
			}
			t.add(letter.BatchID, letter.Step, letter.Code, retried, letter.Error, string(letter.Tuple))
			return nil
		})
	}, topologyNames)
	f.addFlags(cmd, false)
	cmd.Flags().StringVar(&filter.Step, "step", "", "only those of the step at this `path` in the plan")
	cmd.Flags().StringVar(&filter.Code, "code", "", "only those with this `code`, such as invalid or late")
	return cmd
}

// printFeed gives each item to add, or prints it as JSON. It does not use the client's iterators, since a table
// must know where a page ends.
func printFeed[T any](s *session, f *feedReader, t *table, read func(client.FeedOptions) ([]T, string, error), add func(T) error) error {
	if s.asJSON {
		add = func(item T) error { return printJSON(t.out, item) }
	}
	options := client.FeedOptions{FromBatch: f.fromBatch}
	for printed := 0; f.limit <= 0 || printed < f.limit; {
		items, cursor, err := read(options)
		switch {
		case f.follow && s.ctx.Err() != nil:
			return nil //nolint:nilerr // An interruption is how following ends.
		case err != nil:
			return withAdvice(err, "from_batch", "go on with a later --from-batch, or leave that out to start at the oldest")
		case len(items) == 0 && !f.follow:
			if printed == 0 && !s.asJSON {
				say(s.notes, "none")
			}
			return nil
		case f.limit > 0:
			items = items[:min(len(items), f.limit-printed)]
		}
		for _, item := range items {
			err = errors.Join(err, add(item))
		}
		if f.follow && !options.Follow {
			err = errors.Join(err, s.reconnect(client.Options{RetryFor: followRetryFor, OnRetry: newProgress(s.notes).retry}))
		}
		err = errors.Join(err, t.flush())
		if err != nil {
			return err
		}
		options.Cursor, options.Follow, printed = cursor, f.follow, printed+len(items)
	}
	return nil
}

package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
)

func newRemoveCommand() *cobra.Command {
	var options client.DeleteOptions
	var yes bool
	cmd := remote(&cobra.Command{
		Use:     "rm TOPOLOGY",
		Aliases: []string{"delete"},
		Short:   "Remove a topology and all of its data",
		Long: `Stop a topology's job, and remove its states, outputs, dead letters and log. This cannot be undone, so on a terminal it asks first.
If objects of your own in Postgres depend on the topology, it names them and removes nothing.`,
		Example: "  tine rm wordcount\n  tine rm wordcount --yes --cascade    # with your views of its states",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) (err error) {
		if !yes && isTerminal(s.cmd.InOrStdin()) {
			options.IfMatch, err = s.confirmRemoval(args[0], options)
			if err != nil {
				return err
			}
		}
		if err := s.client.DeleteWith(s.ctx, args[0], options); err != nil {
			return withAdvice(err, "cascade", "drop or change them first, or repeat it with --cascade to drop them too")
		}
		return s.print(map[string]string{"removed": args[0]}, "removed %s and all of its data", args[0])
	}, topologyNames)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&options.Cascade, "cascade", false, "also drop your own objects in Postgres that depend on it, such as views")
	cmd.Flags().StringVar(&options.IfMatch, "if-match", "", "go on only if the topology still has this `ETag`")
	return cmd
}

// confirmRemoval asks the user, and returns the ETag to demand, so that the answer covers only the topology that was shown.
func (s *session) confirmRemoval(name string, options client.DeleteOptions) (etag string, err error) {
	stored, err := s.client.Get(s.ctx, name)
	if err != nil {
		return "", err
	}
	question := fmt.Sprintf("Remove %s, which has taken %s, and all of its data", name, counted(stored.Job.AcceptedTuples, "tuple"))
	if options.Cascade {
		question += ", and whatever depends on it in Postgres"
	}
	return cmp.Or(options.IfMatch, stored.ETag), s.confirm(question, "nothing was removed")
}

// confirm asks the user a question. Unless the answer is yes, it returns an error with the text of the refusal.
func (s *session) confirm(question, refusal string) error {
	fmt.Fprint(s.notes, printable(question), "? [y/N] ")
	// A read from a terminal cannot be cancelled, so Ctrl-C leaves it behind, to end with the process.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-s.ctx.Done():
		return s.ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New(refusal)
		}
		return nil
	}
}

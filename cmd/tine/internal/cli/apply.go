package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/topology"
)

const rebuildPoll = 100 * time.Millisecond

type applier struct {
	*session
	options client.ApplyOptions
	name    string
	wait    bool

	file     string
	document []byte
}

func newApplyCommand() *cobra.Command {
	a := &applier{}
	cmd := remote(&cobra.Command{
		Use:   "apply FILE",
		Short: "Create a topology, or update it while it runs",
		Long: `Create the topology in a YAML or JSON file and start its job, or update it between two batches.
FILE may be - for standard input.

An update lists the stored data that it keeps, adds and drops. One that would drop any is refused,
unless it has --discard or --rebuild. A new or changed view is computed over the data so far, while the old version serves.`,
		Example: `  tine apply wordcount.yaml
  tine apply wordcount.yaml --dry-run    # only say what would happen
  tine apply wordcount.yaml --rebuild    # fill a new value in from the log
  tine apply wordcount.yaml --rebuild=counts    # the same for one state; others can follow, after commas`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && a.options.Rebuild {
				return errors.New("got 2 arguments; to rebuild one state, write --rebuild=STATE, with the equals sign")
			}
			return arguments(1, 1)(cmd, args)
		},
	}, a.run, fileNames)
	flags := cmd.Flags()
	flags.StringVar(&a.name, "name", "", "the topology's `name`, if the file has none")
	flags.BoolVar(&a.options.DryRun, "dry-run", false, "change nothing, and say what would happen")
	flags.BoolVar(&a.options.Discard, "discard", false, "drop the stored data that the new version cannot keep")
	flags.BoolFunc("rebuild", "compute the new version from the retained log, while the old one serves; with =STATE, only that and what depends on it", a.addRebuild)
	flags.BoolVar(&a.wait, "wait", true, "wait until a rebuild is done, or new views are computed")
	flags.StringVar(&a.options.IfMatch, "if-match", "", "fail unless the topology still has this `ETag`, which tine status shows")
	flags.BoolVar(&a.options.CreateOnly, "create-only", false, "fail if the topology exists")
	flags.DurationVar(&a.options.Timeout, "timeout", 0, "how long the server waits for unprocessed batches, and for readers (default 30s)")
	return cmd
}

// addRebuild takes one --rebuild: true, false, or a list of states.
func (a *applier) addRebuild(value string) error {
	if all, err := strconv.ParseBool(value); err == nil {
		a.options.Rebuild = all
		return nil
	}
	for name := range strings.SplitSeq(value, ",") {
		a.options.RebuildStates = append(a.options.RebuildStates, strings.TrimSpace(name))
	}
	return nil
}

func (a *applier) asksForRebuild() bool { return a.options.Rebuild || len(a.options.RebuildStates) > 0 }

func (a *applier) run(s *session, args []string) (err error) {
	a.session, a.file = s, args[0]
	a.document, err = readDocument(s.cmd, a.file)
	if err != nil {
		return err
	}
	parsed, err := parseAnySize(a.document, a.name)
	if refusal, ok := errors.AsType[*topology.Error](err); ok {
		return refuseDocument(a, refusal.Diagnostics)
	} else if err != nil {
		return err
	}
	a.name = cmp.Or(a.name, parsed.Name.Text)
	if a.name == "" {
		return refuseDocument(a, parsed.Diagnostics.Sorted())
	}
	update, err := s.client.Apply(s.ctx, a.name, a.document, a.options)
	if refusal, ok := errors.AsType[*client.Error](err); ok && isAboutDocument(refusal) {
		return refuseDocument(a, refusal.Errors)
	} else if ok && isAboutLoss(refusal) {
		return refuseLoss(a, refusal.Errors, func(loss wire.Fault) wire.Item { return wire.Item{Path: loss.Path, Message: loss.Message} })
	} else if err != nil {
		return err
	}
	printDiagnostics(s.notes, "warning", a.file, a.document, update.Warnings)
	if a.wait && !update.DryRun && update.Job.Status == "rebuilding" {
		if err := a.awaitRebuild(&update); err != nil {
			return err
		}
	}
	return a.report(update)
}

func isAboutDocument(refusal *client.Error) bool {
	return len(refusal.Errors) > 0 && (refusal.Status == http.StatusUnprocessableEntity || refusal.Errors[0].Line > 0)
}

// isAboutLoss tells the conflict that lists what would be lost, by its paths, from other conflicts.
func isAboutLoss(refusal *client.Error) bool {
	return refusal.Status == http.StatusConflict && len(refusal.Errors) > 0 && refusal.Errors[0].Path != ""
}

func refuseLoss[T any](a *applier, losses []T, describe func(T) wire.Item) error {
	var messages []string
	advice := "repeat it with --discard to drop that, or with --rebuild to compute the new version from the retained log"
	for _, loss := range losses {
		item := describe(loss)
		messages = append(messages, item.Message)
		// A rebuild brings back neither a view or a sink that is removed, nor the log that a new view lacks.
		if strings.HasPrefix(item.Path, "views.") || strings.HasPrefix(item.Path, "sinks.") || item.Path == "retain" {
			advice = "repeat it with --discard to do without that"
		}
	}
	switch {
	case a.options.Rebuild:
		advice = "add --discard to rebuild without that"
	case a.asksForRebuild():
		advice = "add --discard to rebuild without that, or name in --rebuild= each state that is to be computed from the retained log"
	}
	return fmt.Errorf("the update would lose data (%s); %s", strings.Join(messages, "; "), advice)
}

func refuseDocument[F wire.Fault | topology.Diagnostic](a *applier, diagnostics []F) error {
	err := fmt.Errorf("nothing was applied: the topology has %s", counted(len(diagnostics), "error"))
	printDiagnostics(a.notes, "error", a.file, a.document, diagnostics)
	if a.asJSON {
		return errors.Join(err, printJSON(a.out, map[string]any{"errors": diagnostics}))
	}
	return err
}

func (a *applier) awaitRebuild(update *client.Update) error {
	line := newProgress(a.notes)
	defer line.clear()
	for update.Job.Status == "rebuilding" {
		if rebuild := update.Job.Rebuild; rebuild != nil {
			line.show("rebuilding: batch %d of %d", rebuild.CommittedBatchID, update.Job.AcceptedBatchID)
		}
		time.Sleep(rebuildPoll)
		stored, err := a.client.Get(a.ctx, a.name)
		if err != nil {
			line.note("the rebuild goes on in the server; see tine status %s", a.name)
			return err
		}
		update.Version, update.Definition, update.Job, update.ETag = stored.Version, stored.Definition, &stored.Job, stored.ETag
	}
	if rebuild := update.Job.Rebuild; rebuild != nil && rebuild.Error != nil {
		return fmt.Errorf("the rebuild failed, and version %d still serves: %s", update.Version, *rebuild.Error)
	}
	return nil
}

func (a *applier) report(update client.Update) error {
	if err := a.print(update, "%s", a.headline(update.Update)); err != nil {
		return err
	}
	if !a.asJSON && update.Action != "none" {
		labels := []string{"kept", "added", "rebuilt", "dropped"}
		if a.isBackfill(update.Update) {
			labels[2] = "filled"
		}
		for i, items := range [][]wire.Item{update.Kept, update.Added, update.Rebuilt, update.Dropped} {
			for _, item := range items {
				say(a.out, "  %-7s  %s", labels[i], item.Message)
			}
		}
	}
	if update.Refusal != "" {
		return refuseLoss(a, update.Dropped, func(loss wire.Item) wire.Item { return loss })
	}
	return nil
}

// isBackfill reports whether an update computes views beside the job. The server calls that a rebuild, though none was asked for.
func (a *applier) isBackfill(update wire.Update) bool {
	return update.Action == "rebuild" && !a.asksForRebuild()
}

func (a *applier) headline(update wire.Update) string {
	doing := "rebuilding"
	if a.isBackfill(update) {
		update.Action, doing = "update", "filling the views of"
	}
	switch {
	case update.Action == "none":
		return fmt.Sprintf("%s is unchanged, at version %d", update.Name, update.Version)
	case update.DryRun:
		return fmt.Sprintf("would %s %s", update.Action, update.Name)
	case update.Job.Status == "rebuilding":
		return fmt.Sprintf("%s %s, while version %d serves", doing, update.Name, update.Version)
	default:
		done := map[string]string{"create": "created", "update": "updated", "rebuild": "rebuilt"}[update.Action]
		return fmt.Sprintf("%s %s: version %d is %s", done, update.Name, update.Version, update.Job.Status)
	}
}

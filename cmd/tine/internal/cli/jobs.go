package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/wire"
)

func newListCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the topologies and how their jobs are doing",
		Example: "  tine ls\n  tine ls --json | jq -r '.topologies[].name'",
		Args:    arguments(0, 0),
	}, list)
}

func list(s *session, _ []string) error {
	all, err := s.client.List(s.ctx)
	switch {
	case err != nil:
		return err
	case s.asJSON:
		return printJSON(s.out, wire.Topologies{Topologies: all})
	case len(all) == 0:
		say(s.notes, "there are no topologies; tine apply FILE creates one")
		return nil
	}
	t := newTable(s.out, "name", "version", "status", "tuples", "lag", "batch")
	for _, one := range all {
		t.add(one.Name, one.Version, one.Job.Status, one.Job.AcceptedTuples, one.Job.Lag, one.Job.CommittedBatchID)
	}
	return t.flush()
}

func newStatusCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "status TOPOLOGY",
		Short:   "Show how far a job has come, how its connectors stand, and the names in its topology",
		Example: "  tine status wordcount\n  tine status wordcount --json | jq .lag",
		Args:    arguments(1, 1),
	}, status, topologyNames)
}

func status(s *session, args []string) error {
	stored, err := s.client.Get(s.ctx, args[0])
	if err != nil {
		return err
	}
	job := stored.Job
	if s.asJSON {
		return printJSON(s.out, job)
	}
	schema, _ := s.client.Schema(s.ctx, stored.Name) // A job that cannot be planned has none, and its error says why.
	names := namesIn(schema)
	line := func(label nameKind, format string, args ...any) {
		say(s.out, "%-8s  %s", label, fmt.Sprintf(format, args...))
	}
	line("name", "%s, version %d, ETag %s", stored.Name, stored.Version, strings.Trim(stored.ETag, `"`))
	line("status", "%s, on %s", job.Status, *cmp.Or(job.Node, new("no server")))
	line("batches", "%d accepted, %d committed", job.AcceptedBatchID, job.CommittedBatchID)
	line("tuples", "%d accepted, %d committed, lag %d", job.AcceptedTuples, job.CommittedTuples, job.Lag)
	line("left out", "%s", describeDeadLetters(job.DeadLetters))
	line("", "%s dropped", counted(job.Duplicates, "duplicate"))
	for _, kind := range []nameKind{sourceNames, stateNames, outputNames, queryNames} {
		if len(names[kind]) > 0 {
			line(kind, "%s", strings.Join(names[kind], ", "))
		}
	}
	for _, connector := range job.Connectors {
		line(nameKind(connector.Kind), "%s", describeConnector(connector))
	}
	if r := job.Retained; r != nil {
		line("retains", "forever: %.1f MiB of batches, %.1f MiB of outputs and dead letters", float64(r.BatchesBytes)/(1<<20), float64(r.OutputsBytes)/(1<<20))
		if len(r.PastLimits) > 0 {
			line("", "past %s, which removes nothing here; see that Postgres has room", strings.Join(r.PastLimits, " and "))
		}
	}
	if rebuild := job.Rebuild; rebuild != nil {
		line("rebuild", "at batch %d, with %s: %s", rebuild.CommittedBatchID, counted(rebuild.DeadLetters, "new dead letter"), *cmp.Or(rebuild.Error, new("under way")))
	}
	if job.Error != nil {
		line("error", "%s", *job.Error)
	}
	switch job.Status {
	case "stalled":
		line("next", "fix the cause, and the job goes on by itself; its pushes are safe")
	case "failed":
		line("next", "%s", afterFailure(stored.Name, job))
	}
	return nil
}

// describeConnector is as in "orders: retrying, 3 records behind: the cause".
func describeConnector(c wire.Connector) string {
	lag := counted(c.Lag, "item")
	switch c.Kind {
	case "postgres":
		lag = counted(c.Lag, "byte") + " of WAL"
	case "kafka":
		lag = counted(c.Lag, "record")
	}
	text := fmt.Sprintf("%s: %s, %s behind", c.Name, c.Status, lag)
	if c.Error != nil {
		text += ": " + *c.Error
	}
	return text
}

// describeDeadLetters is as in "3 dead letters: 1 invalid, 2 late".
func describeDeadLetters(byCode map[string]int64) string {
	var total int64
	var parts []string
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		total += byCode[code]
		parts = append(parts, fmt.Sprintf("%d %s", byCode[code], code))
	}
	if total == 0 {
		return "0 dead letters"
	}
	return counted(total, "dead letter") + ": " + strings.Join(parts, ", ")
}

func afterFailure(name string, job wire.Job) string {
	return fmt.Sprintf("fix it with tine apply, try again with tine resume %s, or give the batch up with tine skip %[1]s %d", name, job.CommittedBatchID+1)
}

func newPauseCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "pause TOPOLOGY",
		Short:   "Stop processing; pushes are still accepted",
		Example: "  tine pause wordcount",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		return s.changeJob(args[0], s.client.Pause)
	}, topologyNames)
}

func newResumeCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "resume TOPOLOGY",
		Short:   "Go on with a paused job, or try a failed one again",
		Example: "  tine resume wordcount",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		return s.changeJob(args[0], s.client.Resume)
	}, topologyNames)
}

func newSkipCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "skip TOPOLOGY BATCH",
		Short:   "Turn the batch that a job has failed on into dead letters",
		Example: "  tine status wordcount    # names the batch\n  tine skip wordcount 42",
		Args:    arguments(2, 2),
	}, func(s *session, args []string) error {
		batchID, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil || batchID < 1 {
			return fmt.Errorf("%q is not a batch id; tine status %s names the batch", args[1], args[0])
		}
		return s.changeJob(args[0], func(ctx context.Context, name string) (wire.Job, error) { return s.client.Skip(ctx, name, batchID) })
	}, topologyNames)
}

func newSkipRequestCommand() *cobra.Command {
	return remote(&cobra.Command{
		Use:     "skip-request TOPOLOGY SINK [WEBHOOK-ID]",
		Short:   "Give up the request that a sink cannot deliver",
		Example: "  tine status shop    # says why it fails\n  tine skip-request shop notify",
		Args:    arguments(2, 3),
	}, func(s *session, args []string) error {
		var webhookID string
		if len(args) > 2 {
			webhookID = args[2]
		}
		job, err := s.client.SkipSinkRequest(s.ctx, args[0], args[1], webhookID)
		if err != nil {
			return err
		}
		return s.print(job, "the sink %s has skipped its request, and goes on with the items after it", args[1])
	}, topologyNames)
}

func (s *session) changeJob(name string, change func(context.Context, string) (wire.Job, error)) error {
	job, err := change(s.ctx, name)
	if err != nil {
		return err
	}
	return s.print(job, "%s is %s at batch %d, with %s to process", name, job.Status, job.CommittedBatchID, counted(job.Lag, "tuple"))
}

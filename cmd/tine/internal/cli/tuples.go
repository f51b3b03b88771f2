package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
)

// tuplesPerPage is how many tuples are asked for at a time.
const tuplesPerPage = 10_000

type tupleLister struct {
	options client.TupleOptions
	// export is a content type, or empty.
	export string
	gaps   []wire.Gap
}

func newTuplesCommand() *cobra.Command {
	l := &tupleLister{}
	cmd := remote(&cobra.Command{
		Use:   "tuples TOPOLOGY SOURCE [FIELD=VALUE]...",
		Short: "Print or export the tuples that a source has taken",
		Long: `Print the tuples of a source that the job has committed and still retains, oldest first, each with its batch.
FIELD=VALUE chooses the tuples where that field has that value; repeated, any of them. With --json, each line is
{"batch_id": ..., "tuple": {...}}.

A warning on standard error says if they may not be all, as when the log no longer reaches back to its start.`,
		Example: `  tine tuples meter events customer=acme --limit 20
  tine tuples meter events customer=acme --where "at >= '2026-03-01' and at < '2026-04-01'" --format csv > march.csv
  tine tuples meter events --from-batch 120 --to-batch 125 --json`,
		Args: arguments(2, -1),
	}, l.run, topologyNames, sourceNames)
	flags := cmd.Flags()
	flags.StringVar(&l.options.Where, "where", "", "only the tuples for which this `expression` is true")
	flags.Int64Var(&l.options.FromBatch, "from-batch", 0, "start at this `batch`")
	flags.Int64Var(&l.options.ToBatch, "to-batch", 0, "end with this `batch`")
	flags.Func("from-time", "only the batches accepted at this `time` or later", timeSetter(&l.options.FromTime))
	flags.Func("to-time", "only the batches accepted before this `time`", timeSetter(&l.options.ToTime))
	flags.IntVar(&l.options.Limit, "limit", 0, "at most this many tuples (default all)")
	addFreshnessFlags(cmd, &l.options.Freshness)
	choiceFlag(cmd, &l.export, "format", "export in this `format`: csv or ndjson", map[string]string{"csv": client.CSV, "ndjson": client.NDJSON})
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return cmd
}

// timeSetter takes a time in any spelling that a push takes.
func timeSetter(dst *time.Time) func(string) error {
	return func(text string) error {
		micros, err := codec.ParseTimestamp([]byte(text), nil)
		*dst = time.UnixMicro(micros)
		return err
	}
}

func (l *tupleLister) run(s *session, args []string) (err error) {
	l.options.Equal, err = assignments(args[2:], "FIELD=VALUE; for other conditions, use --where")
	if err != nil {
		return err
	}
	if l.export != "" {
		err = l.printExport(s, args[0], args[1])
	} else {
		err = l.printPages(s, args[0], args[1])
	}
	// These come after the tuples, where a long table cannot scroll them out of sight.
	for _, gap := range l.gaps {
		brief := fmt.Sprintf("%s, in batches %d to %d; without --format, this says why", gap.Code, gap.FirstBatchID, gap.LastBatchID)
		say(s.notes, "warning: these may not be all: %s", cmp.Or(gap.Message, brief))
	}
	return withAdvice(err, "from_batch", "give a later --from-batch, or leave that out to start at the oldest")
}

func (l *tupleLister) printExport(s *session, topology, source string) error {
	export, err := s.client.ExportTuples(s.ctx, topology, source, l.export, l.options)
	if err != nil {
		return err
	}
	defer export.Close()
	l.gaps = export.Gaps
	err = (&getter{export: l.export}).print(s, client.Export{ReadCloser: export})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the tuples were cut short; the server's log says why")
	}
	return err
}

func (l *tupleLister) printPages(s *session, topology, source string) (err error) {
	options, t, printed := l.options, newTable(s.out), 0
	options.Limit, options.OnGap = min(cmp.Or(options.Limit, tuplesPerPage), tuplesPerPage), l.noteGap
	defer func() { err = cmp.Or(err, t.flush()) }()
	for item, err := range s.client.Tuples(s.ctx, topology, source, options) {
		switch {
		case err != nil:
		case s.asJSON:
			err = printJSON(t.out, item)
		default:
			err = t.addTuple(asRow(item))
		}
		if printed++; err != nil || printed == l.options.Limit {
			return err
		}
	}
	if printed == 0 && !s.asJSON {
		say(s.notes, "no tuples")
	}
	return nil
}

// noteGap passes over a gap that an earlier page has told of.
func (l *tupleLister) noteGap(gap wire.Gap) {
	if !slices.ContainsFunc(l.gaps, func(known wire.Gap) bool { return known.Code == gap.Code && known.LastBatchID >= gap.LastBatchID }) {
		l.gaps = append(l.gaps, gap)
	}
}

// asRow returns an item as one JSON object, with the tuple's fields last.
func asRow(item wire.TupleItem) []byte {
	row := fmt.Appendf(nil, `{"batch":%d,`, item.BatchID)
	if change := item.Change; change != "" {
		if item.Omitted != nil {
			change += ", omitting " + strings.Join(item.Omitted, ", ")
		}
		row = append(codec.AppendString(append(row, `"change":`...), []byte(change)), ',')
	}
	return append(row, item.Tuple[1:]...)
}

package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

type getter struct {
	options client.StateOptions
	asOf    int64
	// export is a content type, or empty.
	export string
}

func newGetCommand() *cobra.Command {
	g := &getter{}
	cmd := remote(&cobra.Command{
		Use:   "get TOPOLOGY STATE [FIELD=VALUE]...",
		Short: "Print or export the rows of a state or a view",
		Long: `Print the rows of a state, a view or a keyed source, all as of one committed batch. FIELD=VALUE chooses the rows where that field has that value;
repeated, any of them. With both --json and --limit, large rows are read in several pages, and the later ones may be
as of a later batch.

A warning on standard error says if rows are left out, because an expression fails on them or tine cannot hold a
table's values, and if a table is still being copied.`,
		Example: `  tine get wordcount counts --order-by -count --limit 10
  tine get wordcount counts word=cat word=dog --json
  tine get meter usage --where "day >= '2026-03-01'" --rollup customer
  tine get meter hours --rollup "customer, date_trunc('day', hour, 'Europe/Paris') as day"
  tine get wordcount counts --format csv > counts.csv`,
		Args: arguments(2, -1),
	}, g.run, topologyNames, stateNames)
	flags := cmd.Flags()
	flags.StringVar(&g.options.Where, "where", "", "only the rows for which this `expression` is true")
	flags.StringSliceVar(&g.options.OrderBy, "order-by", nil, "the `fields` to order by; a leading - descends")
	flags.StringArrayVar(&g.options.Rollup, "rollup", nil, "merge the rows down to these `terms`: fields of the key, or EXPR as NAME over them; with '' to one row")
	flags.IntVar(&g.options.Limit, "limit", 0, "at most this many rows, up to 100000 (default all)")
	flags.StringVar(&g.options.Cursor, "cursor", "", "go on after the page whose --json had this `cursor`")
	flags.Int64Var(&g.asOf, "as-of", 0, "the state as this `batch` left it; it needs a history")
	addFreshnessFlags(cmd, &g.options.Freshness)
	choiceFlag(cmd, &g.export, "format", "export in this `format`: csv or ndjson", map[string]string{"csv": client.CSV, "ndjson": client.NDJSON})
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return cmd
}

func addFreshnessFlags(cmd *cobra.Command, freshness *client.Freshness) {
	cmd.Flags().Int64Var(&freshness.After, "after", 0, "wait until this `batch` is committed")
	cmd.Flags().BoolVar(&freshness.Fresh, "fresh", false, "wait for every push so far, and all that the job's Postgres tables have committed")
	cmd.Flags().DurationVar(&freshness.Timeout, "timeout", 0, "how long --after and --fresh may wait (default 30s)")
}

func (g *getter) run(s *session, args []string) (err error) {
	g.options.Equal, err = assignments(args[2:], "FIELD=VALUE; for other conditions, use --where")
	if err != nil {
		return err
	}
	if s.cmd.Flags().Changed("as-of") {
		g.options.AsOf = &g.asOf
	}
	if s.asJSON && g.options.Limit != 0 { // Only a page has a cursor.
		page, err := g.readUpToLimit(s, args[0], args[1])
		if err != nil {
			return err
		}
		defer s.warnOfGaps(args[0], page.Failing, page.Copying)
		return printJSON(s.out, page)
	}
	export, err := s.client.Export(s.ctx, args[0], args[1], cmp.Or(g.export, client.NDJSON), g.options)
	if err != nil {
		return err
	}
	defer export.Close()
	defer s.warnOfGaps(args[0], export.Failing, export.Copying)
	err = g.print(s, export)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the rows were cut short; the server's log says why")
	}
	return err
}

// warnOfGaps belongs after the rows, where a long table cannot scroll it out of sight.
func (s *session) warnOfGaps(topology string, failing int64, copying bool) {
	if copying {
		say(s.notes, "warning: a table is being copied, so this is as it was before, or empty; --fresh waits for the copy")
	}
	if failing > 0 {
		say(s.notes, "warning: this is incomplete, since an expression fails on %s, or a table has values there that tine cannot hold; see tine dead-letters %s",
			counted(failing, "row"), topology)
	}
}

// readUpToLimit joins the pages that the server cuts short because their rows are large. The result has the batch of
// the last of them, and the largest count of failing rows.
func (g *getter) readUpToLimit(s *session, topology, state string) (wire.StatePage, error) {
	joined, options := wire.StatePage{Rows: []json.RawMessage{}}, g.options
	for {
		page, err := s.client.StatePage(s.ctx, topology, state, options)
		if err != nil {
			return page, err
		}
		joined.BatchID, joined.Rows, joined.Cursor = page.BatchID, append(joined.Rows, page.Rows...), page.Cursor
		joined.Failing, joined.Copying = max(joined.Failing, page.Failing), joined.Copying || page.Copying
		options.Limit -= len(page.Rows)
		if page.Cursor == nil || options.Limit <= 0 {
			return joined, nil
		}
		options.Cursor = *page.Cursor
	}
}

func (g *getter) print(s *session, export client.Export) error {
	switch {
	case g.export != "" && isTerminal(s.out):
		return eachLine(export, func(line []byte) error { say(s.out, "%s", line); return nil })
	case g.export != "":
		_, err := io.Copy(s.out, export)
		return err
	case s.asJSON:
		return printAsPage(s.out, export)
	}
	t := newTable(s.out)
	if err := eachLine(export, t.addTuple); err != nil {
		return err
	}
	return s.finishRows(t)
}

func (s *session) finishRows(t *table) error {
	if t.header == nil {
		say(s.notes, "no rows")
	}
	return t.flush()
}

// printAsPage prints rows of any number in the form of the API's last page.
func printAsPage(w io.Writer, export client.Export) error {
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintf(out, `{"batch_id":%d,`, export.BatchID)
	if export.Failing > 0 {
		fmt.Fprintf(out, `"failing":%d,`, export.Failing)
	}
	if export.Copying {
		fmt.Fprint(out, `"copying":true,`)
	}
	fmt.Fprint(out, `"rows":[`)
	err := eachLine(export, func(row []byte) error {
		_, err := fmt.Fprintf(out, "%s%s", separator, row)
		separator = ","
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, `],"cursor":null}`)
	return out.Flush()
}

// eachLine never passes on a line that an error has cut short.
func eachLine(from io.Reader, use func(line []byte) error) error {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(line[:len(line)-1]); err != nil {
			return err
		}
	}
}

func newQueryCommand() *cobra.Command {
	var freshness client.Freshness
	cmd := remote(&cobra.Command{
		Use:     "query TOPOLOGY QUERY [ARG=VALUE]...",
		Short:   "Run one of a topology's queries",
		Example: "  tine query wordcount total 'args=cat dog'\n  tine query wordcount total args=cat --after 12 --json",
		Args:    arguments(2, -1),
	}, func(s *session, args []string) error { return query(s, args, freshness) }, topologyNames, queryNames)
	addFreshnessFlags(cmd, &freshness)
	return cmd
}

func query(s *session, args []string, freshness client.Freshness) error {
	values, err := assignments(args[2:], "ARG=VALUE")
	if err != nil {
		return err
	}
	result, err := s.client.Query(s.ctx, args[0], args[1], values, freshness)
	if err != nil {
		return err
	}
	defer s.warnOfGaps(args[0], result.Failing, result.Copying)
	if s.asJSON {
		return printJSON(s.out, result)
	}
	t := newTable(s.out)
	for _, row := range result.Rows {
		if err := t.addTuple(row); err != nil {
			return err
		}
	}
	return s.finishRows(t)
}

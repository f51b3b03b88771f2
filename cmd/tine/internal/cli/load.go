package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

const loadPollInterval = 200 * time.Millisecond

const loadHelp = `Have the server read a file, a folder or a glob into a source, and wait until the states have it.

The path is one that the server can see, under its --load-from. Quote a glob, so that the shell leaves it alone.
A source takes each file once, so the same command can safely be run again, also after fixing a file that it failed in.
If this command is interrupted, the load goes on: tine loads lists it, and can cancel it.`

func newLoadCommand() *cobra.Command {
	var request wire.LoadRequest
	var wait bool
	cmd := remote(&cobra.Command{
		Use:   "load TOPOLOGY SOURCE PATH",
		Short: "Load files that the server, or its Spark cluster, can read",
		Long:  loadHelp,
		Example: `  tine load meter requests /data/2025
  tine load meter requests '/data/incoming/*.csv.gz' --every 1m
  tine load meter requests s3a://logs/2025 --format parquet --engine spark`,
		Args: arguments(3, 3),
	}, func(s *session, args []string) (err error) {
		request.Path = args[2]
		if request.Path != "" && !strings.Contains(request.Path, "://") {
			request.Path, err = filepath.Abs(request.Path)
			if err != nil {
				return err
			}
		}
		load, err := s.client.StartLoad(s.ctx, args[0], args[1], request)
		if err == nil && wait {
			load, err = s.followLoad(args[0], load)
		}
		if err != nil {
			return err
		}
		return s.reportLoad(args[0], load)
	}, topologyNames, sourceNames, fileNames)
	cmd.Flags().StringVar(&request.Engine, "engine", "", "local or spark (default local)")
	cmd.Flags().StringVar(&request.Format, "format", "", "ndjson, csv or parquet (default: what the files' names say)")
	cmd.Flags().StringVar(&request.Every, "every", "", "keep looking for new files, at this `interval`; the command waits for the first round")
	cmd.Flags().BoolVar(&wait, "wait", true, "wait for the load, and show its progress")
	return cmd
}

// followLoad outlasts a restart of the server, as the load does.
func (s *session) followLoad(topology string, load wire.Load) (wire.Load, error) {
	line, started := newProgress(s.notes), time.Now()
	defer line.clear()
	err := s.reconnect(client.Options{OnRetry: line.retry})
	for id, polls := load.ID, time.Tick(loadPollInterval); err == nil && load.Status == "running"; {
		elapsed := time.Since(started).Round(time.Second)
		if load.Engine == "spark" && load.Bytes < load.TotalBytes {
			line.show("load %d: Spark is reading %.1f MB, %v", id, float64(load.TotalBytes-load.Bytes)/1e6, elapsed)
		} else {
			line.show("load %d: %.1f of %.1f MB, %s, %v", id, float64(load.Bytes)/1e6, float64(load.TotalBytes)/1e6, counted(load.Accepted, "tuple"), elapsed)
		}
		<-polls
		load, err = s.client.Load(s.ctx, topology, id)
		if s.ctx.Err() != nil {
			line.note("the load goes on; tine loads %s --cancel %d stops it", topology, id)
		}
	}
	return load, err
}

func (s *session) reportLoad(topology string, load wire.Load) error {
	err := s.print(load, "load %d is %s: %s, %s, %d rejected", load.ID, load.Status, counted(load.Files, "file"), counted(load.Accepted, "tuple"), load.Rejected)
	if load.SkippedFiles > 0 {
		say(s.notes, "skipped %s that the source had taken before", counted(load.SkippedFiles, "file"))
	}
	for _, path := range load.ChangedFiles {
		say(s.notes, "%s has changed since then, and was not loaded again", path)
	}
	for _, note := range load.Notes {
		say(s.notes, "%s", note)
	}
	if load.Rejected > 0 {
		say(s.notes, "tine dead-letters %s says why tuples were rejected", topology)
	}
	switch {
	case load.Error != nil:
		return errors.New(*load.Error)
	case load.Status == "cancelled":
		return fmt.Errorf("load %d was cancelled", load.ID)
	default:
		return err
	}
}

func newLoadsCommand() *cobra.Command {
	var cancel int64
	cmd := remote(&cobra.Command{
		Use:     "loads TOPOLOGY",
		Short:   "List a topology's loads, or cancel one",
		Example: "  tine loads meter\n  tine loads meter --cancel 7",
		Args:    arguments(1, 1),
	}, func(s *session, args []string) error {
		if !s.cmd.Flags().Changed("cancel") {
			return s.listLoads(args[0])
		}
		load, err := s.client.CancelLoad(s.ctx, args[0], cancel)
		if err != nil {
			return err
		}
		return s.print(load, "load %d is %s, after %s", load.ID, load.Status, counted(load.Accepted, "tuple"))
	}, topologyNames)
	cmd.Flags().Int64Var(&cancel, "cancel", 0, "cancel the load with this `id`; the batches that it has appended stay")
	return cmd
}

func (s *session) listLoads(topology string) error {
	all := wire.Loads{Loads: []wire.Load{}}
	for load, err := range s.client.Loads(s.ctx, topology) {
		if err != nil {
			return err
		}
		all.Loads = append(all.Loads, load)
	}
	if s.asJSON {
		return printJSON(s.out, all)
	}
	t := newTable(s.out, "id", "source", "path", "engine", "status", "files", "accepted", "rejected", "error")
	for _, load := range all.Loads {
		t.add(load.ID, load.Source, load.Path, load.Engine, load.Status, load.Files, load.Accepted, load.Rejected, *cmp.Or(load.Error, new("")))
	}
	return t.flush()
}

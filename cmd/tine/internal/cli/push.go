package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/nearest"
)

const (
	defaultPieceKiB, largestPieceKiB = 8 << 10, 1 << 20
	// answerTimeout is how long a server may keep a piece without a word, before it is sent again.
	answerTimeout = time.Minute
)

const pushHelp = `Push a file of any size, or standard input, to a source, and wait until the states have it.

The file's name tells its format (.json, .ndjson, .jsonl, .csv, .tsv, .txt); any other input is JSON unless --format
says otherwise. gzip, zstd and byte-order marks are recognised. The input goes in pieces, in order, each a batch.
What comes slowly through a pipe is sent within a second.

The server knows what it has, so pushing it again, from any machine, counts nothing twice:
  - A file is known by its name and content. After an interruption, a fixed bad line or new lines at its end, only the
    rest is pushed, also once a log has been rotated or compressed. A change in the part that is stored stops the push.
  - A pipe is new each time, unless the last one that started the same way was interrupted. Then it goes on from there.
  - To push all of it once more, on purpose, give --again.`

var contentTypes = map[codec.Format]string{codec.JSON: client.JSON, codec.CSV: client.CSV, codec.TSV: client.TSV, codec.Lines: client.Text}

type pusher struct {
	*session
	topology, source, charset string
	format                    codec.Format
	wait                      bool
	// watermark, unless zero, follows the input.
	watermark time.Time
	retryFor  time.Duration
	// options are those of the next request, whose body starts at offset in the input's text.
	options client.UploadOptions
	offset  int64

	// stored is the topology as it was at the start, or nil if the token may not read it.
	stored *client.Topology
	// name is the input's, for messages.
	name   string
	line   progress
	result pushResult
}

func newPushCommand() *cobra.Command {
	p := &pusher{}
	cmd := remote(&cobra.Command{
		Use:   "push TOPOLOGY SOURCE [FILE|-]",
		Short: "Push a file or a pipe to a source",
		Long:  pushHelp,
		Example: `  tine push meter requests march.csv.gz
  tine push meter requests march.csv.gz --again    # count it a second time
  echo '{"sentence": "the cat"}' | tine push wordcount sentences
  tail -f app.log | tine push wordcount sentences --format text --on-error skip`,
		Args: arguments(2, 3),
	}, p.run, topologyNames, sourceNames, fileNames)
	choiceFlag(cmd, &p.format, "format", "the input's `format`: json, csv, tsv or text", map[string]codec.Format{
		"json": codec.JSON, "ndjson": codec.JSON, "jsonl": codec.JSON, "csv": codec.CSV, "tsv": codec.TSV, "text": codec.Lines,
	})
	choiceFlag(cmd, &p.options.SkipInvalid, "on-error", "the `action` for an invalid tuple: fail (default), or skip to make it a dead letter",
		map[string]bool{"fail": false, "skip": true})
	flags := cmd.Flags()
	flags.StringVar(&p.charset, "charset", "", "the input's `encoding`, such as windows-1252 (default UTF-8)")
	flags.BoolVar(&p.options.Again, "again", false, "push all of the input, even if it was pushed before")
	flags.BoolVar(&p.wait, "wait", true, "wait until the states have the input, unless the job is paused or has failed")
	flags.Func("watermark", "after the input, move event-time windows to this `time`", func(text string) error {
		micros, err := codec.ParseTimestamp([]byte(text), nil)
		p.watermark = time.UnixMicro(micros).UTC()
		return err
	})
	flags.IntVar(&p.options.PieceKiB, "piece-kib", defaultPieceKiB, "the size of a piece, in KiB")
	flags.DurationVar(&p.retryFor, "retry-for", client.DefaultRetryFor, "how long to try a piece again while the server is away or busy")
	return cmd
}

func (p *pusher) run(s *session, args []string) error {
	p.session, p.line, p.name = s, newProgress(s.notes), "stdin"
	p.topology, p.source = args[0], args[1]
	if p.options.PieceKiB < 1 || p.options.PieceKiB > largestPieceKiB {
		return fmt.Errorf("--piece-kib must be from 1 to %d", largestPieceKiB)
	}
	if err := p.connect(); err != nil {
		return err
	}
	if len(args) == 2 || args[2] == "-" {
		if isTerminal(s.cmd.InOrStdin()) {
			say(s.notes, "reading tuples from the terminal; Ctrl-D ends them")
		}
		return p.push(s.cmd.InOrStdin(), 0)
	}
	return p.pushFile(args[2])
}

// connect learns of the topology, and so reports a missing server or a wrong name before any input is read.
func (p *pusher) connect() error {
	stored, err := p.client.Get(p.ctx, p.topology)
	switch status := client.StatusOf(err); {
	case err == nil:
		p.stored = &stored
		err = p.checkSource(stored.Definition)
	case status == http.StatusForbidden:
		err = nil // The token may be one that only pushes.
	}
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: answerTimeout}
	return p.reconnect(client.Options{RetryFor: max(p.retryFor, 1), OnRetry: p.line.retry, HTTPClient: &http.Client{Transport: transport}})
}

func (p *pusher) checkSource(definition []byte) error {
	parsed, err := parseAnySize(definition, "")
	if err != nil {
		return err
	}
	var names []string
	for _, source := range parsed.Sources {
		names = append(names, source.Name.Text)
		if source.Name.Text == p.source {
			return nil
		}
	}
	return fmt.Errorf("the topology has no source %q%s", p.source, nearest.Hint(p.source, names))
}

func (p *pusher) pushFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	p.name = name
	if !p.cmd.Flags().Changed("format") {
		p.format, _ = split.FormatOf(name)
	}
	info, err := file.Stat()
	// /dev/stdin and /dev/fd/3 name another input each time, even if that is a file.
	if err == nil && info.Mode().IsRegular() && filepath.Dir(name) != "/dev" && filepath.Dir(name) != "/dev/fd" {
		p.options.Name, err = filepath.Abs(name)
	}
	if err != nil {
		return err
	}
	return p.push(file, info.Size())
}

// push sends the input, whose size is 0 if it is not known.
func (p *pusher) push(input io.Reader, size int64) error {
	read, started := &countingReader{from: input}, time.Now()
	p.options.ContentType, p.options.Pipe = contentTypes[p.format], p.options.Name == ""
	err := p.send(read, func() {
		share, bytes, tuples := "", read.bytes.Load(), p.result.Accepted+p.result.Skipped
		if !p.options.Pipe {
			share = fmt.Sprintf("%d%%  ", min(100, 100*bytes/max(size, 1)))
		}
		p.line.show("%s%s  %.0f MB  %.0f MB/s", share, counted(tuples, "tuple"), float64(bytes)/1e6, float64(bytes)/1e6/time.Since(started).Seconds())
	})
	p.line.clear()
	if err != nil {
		return p.reportFailure(p.result, err)
	}
	return p.report(p.result)
}

type countingReader struct {
	from  io.Reader
	bytes atomic.Int64
}

func (c *countingReader) Read(into []byte) (int, error) {
	n, err := c.from.Read(into)
	c.bytes.Add(int64(n))
	return n, err
}

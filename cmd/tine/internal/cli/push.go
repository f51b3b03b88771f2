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
	"github.com/tine-stream/tine/cmd/tine/internal/upload"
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

Running the same command again counts nothing twice, and says what it skipped:
  - A file is known by its path. After an interruption, a fixed bad line or new lines at its end, only the rest is pushed.
    Once pushed whole, it is a new file if its first tuple changes. Any other change stops the push.
  - A pipe is new each time, unless the last one that started the same way was interrupted. Then it goes on from there.
  - To push all of it once more, on purpose, give --again.`

type pusher struct {
	*session
	upload.Upload
	pieceKiB int
	retryFor time.Duration

	// name is the input's, for messages.
	name string
	line progress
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
	choiceFlag(cmd, &p.Format, "format", "the input's `format`: json, csv, tsv or text", map[string]codec.Format{
		"json": codec.JSON, "ndjson": codec.JSON, "jsonl": codec.JSON, "csv": codec.CSV, "tsv": codec.TSV, "text": codec.Lines,
	})
	choiceFlag(cmd, &p.SkipInvalid, "on-error", "the `action` for an invalid tuple: fail (default), or skip to make it a dead letter",
		map[string]bool{"fail": false, "skip": true})
	flags := cmd.Flags()
	flags.StringVar(&p.Charset, "charset", "", "the input's `encoding`, such as windows-1252 (default UTF-8)")
	flags.BoolVar(&p.Again, "again", false, "push all of the input, even if it was pushed before")
	flags.BoolVar(&p.Wait, "wait", true, "wait until the states have the input, unless the job is paused or has failed")
	flags.Func("watermark", "after the input, move event-time windows to this `time`", func(text string) error {
		micros, err := codec.ParseTimestamp([]byte(text), nil)
		p.Watermark = time.UnixMicro(micros).UTC()
		return err
	})
	flags.IntVar(&p.pieceKiB, "piece-kib", defaultPieceKiB, "the size of a piece, in KiB")
	flags.DurationVar(&p.retryFor, "retry-for", client.DefaultRetryFor, "how long to try a piece again while the server is away or busy")
	return cmd
}

func (p *pusher) run(s *session, args []string) error {
	p.session, p.line, p.name = s, newProgress(s.notes), "stdin"
	p.URL, p.Topology, p.Source, p.PieceBytes, p.Note = s.url, args[0], args[1], p.pieceKiB<<10, p.line.note
	if p.pieceKiB < 1 || p.pieceKiB > largestPieceKiB {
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
	stored, err := p.client.Get(p.ctx, p.Topology)
	switch status := client.StatusOf(err); {
	case err == nil:
		p.Stored = &stored
		err = p.findFields(stored.Definition)
	case status == http.StatusForbidden:
		err = nil // The token may be one that only pushes.
	}
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: answerTimeout}
	err = p.reconnect(client.Options{RetryFor: max(p.retryFor, 1), OnRetry: p.line.retry, HTTPClient: &http.Client{Transport: transport}})
	p.Client = p.client
	return err
}

func (p *pusher) findFields(definition []byte) error {
	parsed, err := parseAnySize(definition, "")
	if err != nil {
		return err
	}
	var names []string
	for _, source := range parsed.Sources {
		names = append(names, source.Name.Text)
		if source.Name.Text == p.Source {
			p.Fields = source.Value.Fields
			return nil
		}
	}
	return fmt.Errorf("the topology has no source %q%s", p.Source, nearest.Hint(p.Source, names))
}

func (p *pusher) pushFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	p.name = name
	if !p.cmd.Flags().Changed("format") {
		p.Format, _ = split.FormatOf(name)
	}
	info, err := file.Stat()
	// /dev/stdin and /dev/fd/3 name another input each time, even if that is a file.
	if err == nil && info.Mode().IsRegular() && filepath.Dir(name) != "/dev" && filepath.Dir(name) != "/dev/fd" {
		p.Path, err = filepath.Abs(name)
	}
	if err != nil {
		return err
	}
	return p.push(file, info.Size())
}

// push sends the input, whose size is 0 if it is not known.
func (p *pusher) push(input io.Reader, size int64) error {
	read, started := &countingReader{from: input}, time.Now()
	p.Progress = func(r upload.Result) {
		share, bytes := "", read.bytes.Load()
		if p.Path != "" {
			share = fmt.Sprintf("%d%%  ", min(100, 100*bytes/max(size, 1)))
		}
		p.line.show("%s%s  %.0f MB  %.0f MB/s", share, counted(r.Accepted+r.Skipped, "tuple"), float64(bytes)/1e6, float64(bytes)/1e6/time.Since(started).Seconds())
	}
	result, err := p.Run(p.ctx, read)
	p.line.clear()
	if err != nil {
		return p.reportFailure(result, err)
	}
	return p.report(result)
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

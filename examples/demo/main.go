// Command demo starts a server, counts the words of a text, and keeps serving. Run it with make demo.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tine-stream/tine/cmd/tine/app"
)

func main() {
	address := cmp.Or(os.Getenv("TINE_LISTEN"), "127.0.0.1:8080")
	dataDir := cmp.Or(os.Getenv("TINE_DATA_DIR"), "bin/demo-data")
	if err := run(context.Background(), os.Stdout, address, dataDir); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, address, dataDir string) error {
	d := demo{out: out, url: "http://" + address}
	if d.isServing() {
		fmt.Fprintf(out, "Using the tine that is already serving on %s.\n", d.url)
		return d.countWords()
	}

	if err := os.Unsetenv("TINE_DATABASE_URL"); err != nil { // The demo's data stays out of a real database.
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- app.Run(ctx, app.Options{}, []string{"serve", "--listen", address, "--data-dir", dataDir})
	}()
	for !d.isServing() {
		select {
		case err := <-stopped:
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
	if err := d.countWords(); err != nil {
		stop()
		return errors.Join(err, <-stopped)
	}
	fmt.Fprintf(out, "\nThe counts are kept in %s, so each run adds to them.\n", dataDir)
	fmt.Fprintf(out, "Serving on %s: open it for the console, or /docs for the API. Ctrl-C stops it.\n", d.url)
	return <-stopped
}

type demo struct {
	out io.Writer
	url string
}

// isServing tells tine from anything else that may have the port.
func (d demo) isServing() bool {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get(d.url + "/v1/topologies")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var list struct{ Topologies json.RawMessage }
	return json.NewDecoder(response.Body).Decode(&list) == nil && list.Topologies != nil
}

func (d demo) countWords() error {
	const wordcount = "/v1/topologies/wordcount"
	if _, err := d.post("Post the topology", "/v1/topologies", "application/yaml", "examples/wordcount.yaml"); err != nil {
		return err
	}
	receipt, err := d.post("Push some text, and wait until it is counted",
		wordcount+"/sources/sentences?wait=true", "text/plain", "examples/demo/sentences.txt")
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "%s\n", receipt)

	page, err := d.get("Read the top words", wordcount+"/states/counts?order_by=-count,word&limit=5")
	if err != nil {
		return err
	}
	if err := d.printCounts(page); err != nil {
		return err
	}
	total, err := d.get("Run the topology's query", wordcount+"/queries/total?args=mill+stream")
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "%s\n", total)
	return nil
}

func (d demo) printCounts(page []byte) error {
	var state struct {
		Rows []struct {
			Word  string
			Count int64
		}
	}
	if err := json.Unmarshal(page, &state); err != nil {
		return err
	}
	for _, row := range state.Rows {
		fmt.Fprintf(d.out, "%7d  %s\n", row.Count, row.Word)
	}
	return nil
}

func (d demo) post(title, path, contentType, file string) ([]byte, error) {
	body, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(d.out, "\n# %s\ncurl '%s' -H 'Content-Type: %s' --data-binary @%s\n", title, d.url+path, contentType, file)
	return answer(http.Post(d.url+path, contentType, bytes.NewReader(body)))
}

func (d demo) get(title, path string) ([]byte, error) {
	fmt.Fprintf(d.out, "\n# %s\ncurl '%s'\n", title, d.url+path)
	return answer(http.Get(d.url + path))
}

func answer(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return bytes.TrimSpace(body), err
}

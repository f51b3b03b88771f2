//go:build extended

// Package browser tests the console and the API reference in Chromium, against a real server.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

// tine is built once for all tests, since linking it takes longer than most of them do.
var tine apptest.Binary

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "tine-browser-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	if tine, err = apptest.BuildIn(context.Background(), folder, ".."); err != nil {
		log.Panic(err)
	}
	pgtest.Main(m)
}

func serve(t *testing.T, flags ...string) *apptest.Server {
	t.Helper()
	return tine.Serve(t, append(flags, "--database-url="+pgtest.Database(t))...)
}

// A page is a browser with one tab. A script's exception, or a breach of the content security policy, fails its test.
type page struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T, url string) page {
	t.Helper()
	ctx, closeBrowser := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.WindowSize(1300, 900), chromedp.Flag("disable-component-update", true)))
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			// Chromium also logs each refusal by the server, of which tests cause many.
			isRefusal := message.Source == "network" && strings.Contains(message.URL, "/v1/")
			if err == nil && !isRefusal && (message.IsException() || message.Type == "error") {
				t.Errorf("the page says: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeBrowser()
		<-watched
	})
	p := page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

// call runs a JavaScript function in the page, and returns its result as text.
func (p page) call(function string, arguments ...any) string {
	p.Helper()
	encoded, err := json.Marshal(append([]any{}, arguments...))
	if err != nil {
		p.Fatal(err)
	}
	script := fmt.Sprintf("Promise.resolve((%s)(...%s)).then(String)", function, encoded)
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatal(err)
	}
	return result
}

// until waits for a JavaScript function to return true. It gives up only to say what the page shows instead.
func (p page) until(predicate string, arguments ...any) {
	p.Helper()
	shown := p.call(`async (...given) => {
		for (const deadline = Date.now() + 60000; !(`+predicate+`)(...given); await new Promise(requestAnimationFrame)) {
			if (Date.now() > deadline) return "the page has:\n" + document.body.innerText;
		}
		return "";
	}`, arguments...)
	if shown != "" {
		p.Fatalf("waited in vain for %q; %s", arguments, shown)
	}
}

// sees waits for an element that has this text, in which any run of white space counts as a space.
func (p page) sees(selector, text string) {
	p.Helper()
	p.until(`(selector, text) => [...document.querySelectorAll(selector)].some((e) => e.innerText.replace(/\s+/g, " ").includes(text))`, selector, text)
}

func (p page) press(button string) {
	p.Helper()
	p.click("button:enabled", button)
}

func (p page) follow(link string) {
	p.Helper()
	p.click("a", link)
}

// click waits for a visible element whose text starts so, and clicks it. An open dialog hides all others.
func (p page) click(selector, text string) {
	p.Helper()
	p.until(`(selector, text) => {
		const all = (document.querySelector("dialog[open]") ?? document).querySelectorAll(selector);
		const found = [...all].find((e) => e.checkVisibility() && e.innerText.startsWith(text));
		found?.click();
		return found;
	}`, selector, text)
}

// fill sets a control's value, as a paste or a choice would.
func (p page) fill(selector, value string) {
	p.Helper()
	p.until(`(selector, value) => {
		const control = document.querySelector(selector);
		if (control) control.value = value;
		return control && ["input", "change"].map((type) => control.dispatchEvent(new Event(type, {bubbles: true})));
	}`, selector, value)
}

func (p page) value(selector string) string {
	p.Helper()
	p.sees(selector, "")
	return p.call(`(selector) => document.querySelector(selector).value`, selector)
}

func (p page) choose(path string) {
	p.Helper()
	p.sees("input[type=file]", "")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

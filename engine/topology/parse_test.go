package topology_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
)

const block = `name: t
description: "a/b 😀 \u2028 \u0085 ."
sources:
  s:
    fields:
      z: int
      1: {type: text, default: 007}
streams:
  x:
    from: s
    steps:
      - each: {v: 0.10, w: z > 1}
      - project: [1]
batch_size: 0x10
retain: 36h
queries:
`

const definition = `{"name":"t","description":"a/b 😀 ` + "\u2028 \u0085" + ` .",` +
	`"sources":{"s":{"fields":{"z":"int","1":{"type":"text","default":"007"}}}},` +
	`"streams":{"x":{"from":"s","steps":[{"each":{"v":0.10,"w":"z > 1"}},{"project":["1"]}]}},"batch_size":16,"retain":"36h"}`

func TestEverySpellingHasOneDefinition(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, document := range map[string]string{
		"YAML":                   block,
		"CRLF":                   strings.ReplaceAll(block, "\n", "\r\n"),
		"byte-order mark":        "\ufeff" + block,
		"UTF-16LE":               utf16(unicode.LittleEndian, block),
		"UTF-16BE JSON":          utf16(unicode.BigEndian, definition),
		"directive and markers":  "%YAML 1.2\n---\n" + block + "---\n",
		"the default name":       strings.TrimPrefix(block, "name: t\n"),
		"JSON":                   definition,
		"JSON with tabs":         strings.ReplaceAll(definition, "{", "{\r\n\t"),
		"JSON's escapes":         strings.NewReplacer("/", `\/`, "😀", `\ud83d\ude00`).Replace(definition),
		"JSON with a null value": strings.TrimSuffix(definition, "}") + `,"queries":null}`,
	} {
		t.Run(name, func(t *testing.T) {
			doc, err := steps.Parse([]byte(document), "t", topology.Limits{})
			if err != nil || len(doc.Diagnostics) > 0 {
				t.Fatal(err, doc)
			}
			if string(doc.Definition) != definition || doc.BatchSize != 16 || doc.Retain != 36*time.Hour {
				t.Errorf("got %s, batches of %d, kept %s", doc.Definition, doc.BatchSize, doc.Retain)
			}
		})
	}
}

func TestDocumentsThatAreNotRead(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, test := range []struct {
		name, document       string
		limits               topology.Limits
		want                 string
		unparsable, tooLarge bool
	}{
		{name: "empty", document: "# nothing\n", want: "empty", unparsable: true},
		{name: "U+0000", document: "a: 1\nbé\x00", want: "2:3: the document has the character U+0000", unparsable: true},
		{name: "Latin-1", document: "name: caf\xe9", want: "1:10: the document is not valid UTF-8", unparsable: true},
		{name: "cut-off JSON", document: `{"name": "t",`, want: "not valid YAML or JSON", unparsable: true},
		{name: "large", document: block, limits: topology.Limits{Bytes: 50}, want: "limit of 50 bytes", tooLarge: true},
		{name: "large as JSON", document: "description: '" + strings.Repeat(`"`, 80) + "'", limits: topology.Limits{Bytes: 150}, want: "limit of 150 bytes", tooLarge: true},
		{name: "large by aliases", document: bomb, want: "aliases expanded", tooLarge: true},
		{name: "fenced", document: "```yaml\nname: t\n```\n", want: "fence", unparsable: true},
		{name: "no-break space", document: "name:\u00a0t\nsources: {}\n", want: "U+00A0", unparsable: true},
		{name: "deep", document: strings.Repeat("[", 5000) + strings.Repeat("]", 5000), want: "nested more than"},
		{name: "many steps", document: block, limits: topology.Limits{Steps: 1}, want: "2 steps, past the limit of 1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := steps.Parse([]byte(test.document), "t", test.limits)
			refusal, ok := errors.AsType[*topology.Error](err)
			if !ok || !strings.Contains(err.Error(), test.want) || refusal.Unparsable != test.unparsable || refusal.TooLarge != test.tooLarge {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestExpressionDepthIsLimited(t *testing.T) {
	document := strings.Replace(block, "z > 1", "abs(abs(abs(abs(abs(abs(z))))))", 1)
	doc, err := steps.Parse([]byte(document), "", topology.Limits{ExpressionDepth: 4})
	if err != nil || len(doc.Diagnostics) != 1 || doc.Diagnostics[0].Path != "streams.x.steps[0]" {
		t.Fatal(err, doc)
	}
}

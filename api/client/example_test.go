package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tine-stream/tine/api/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.New(server().URL, client.Options{Token: token})
	if err != nil {
		log.Fatal(err)
	}
	_, err = c.Create(ctx, []byte(`
name: words
sources:
  lines: {fields: {line: text}}
streams:
  words:
    from: lines
    steps:
      - explode: {word: "string_to_array(line, ' ')"}
      - group_by: [word]
      - persistent_aggregate: {state: counts, values: {count: count(*)}}`))
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := c.Push(ctx, "words", "lines", []byte("the cat and the hat"), client.PushOptions{ContentType: client.Text})
	if err != nil {
		log.Fatal(err)
	}
	options := client.StateOptions{Freshness: client.Freshness{After: receipt.BatchID}, OrderBy: []string{"-count", "word"}}
	for row, err := range c.Rows(ctx, "words", "counts", options) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(row))
	}
	// Output:
	// {"word":"the","count":2}
	// {"word":"and","count":1}
	// {"word":"cat","count":1}
	// {"word":"hat","count":1}
}

func ExampleWriter() {
	ctx, c := context.Background(), withMeter("meter")
	w := c.NewWriter(ctx, "meter", "requests", client.WriterOptions{})
	defer w.Close()
	for range 1000 {
		if err := w.Write(request{Customer: "acme", Bytes: 512}); err != nil {
			log.Panic(err)
		}
	}
	batchID, err := w.Flush()
	if err != nil {
		log.Panic(err)
	}
	bill, err := c.Query(ctx, "meter", "bill", map[string]any{"customer": "acme"}, client.Freshness{After: batchID})
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s\n", bill.Rows)
	// Output: [{"customer":"acme","bytes":512000}]
}

func ExampleClient_Output() {
	c := withMeter("feed", request{"acme", 1}, request{"zenith", 2})
	for item, err := range c.Output(context.Background(), "feed", "seen", client.FeedOptions{Follow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(item.BatchID, string(item.Tuple))
		if item.BatchID == 2 {
			break
		}
	}
	// Output:
	// 1 {"customer":"acme","bytes":1}
	// 2 {"customer":"zenith","bytes":2}
}

func ExampleError() {
	c := withMeter("strict")
	_, err := c.Push(context.Background(), "strict", "requests", []byte("customer,bytes\nacme,many"), client.PushOptions{ContentType: client.CSV})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(refusal.Status, refusal.Errors[0].Line, refusal.Errors[0].Path)
		fmt.Println(refusal)
	}
	// Output:
	// 422 2 bytes
	// line 2, field "bytes": "many" is not an int
}

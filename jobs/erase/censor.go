package erase

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// censor finds a target's value in what is stored as chunks or as text, and counts what it removes. It is a log.Censor.
type censor struct {
	*Target
	removed Counts
	letters *letterJudge
}

func newCensor(t *Target) *censor { return &censor{t, Counts{}, newLetterJudge(t)} }

// Tuples implements log.Censor.
func (c *censor) Tuples(tuples log.LoggedTuples) column.Selection {
	p, names := c.job.Plan, slices.Concat(c.earlier.ofSources[tuples.Source], []string{c.Field})
	source := p.Source(tuples.Source)
	if source != nil {
		names = append(names, c.NamesIn(source.Node)...)
	}
	rows := tuples.Table.Rows()
	matching := c.Value.Select(rows, erasure.FieldsNamed(tuples.Fields(), names))
	if source != nil && len(c.derivationFrom(source.Node).carriers) > 0 {
		if present := tuples.For(p); present != nil {
			matching = c.withComputed(matching, source.Node, present.Rows())
		}
	}
	// A change has the values that its source cannot hold as text, in a note.
	if notes := tuples.Notes(); notes != nil {
		for _, row := range rows.Sel {
			if !notes.IsNull(int(row)) && c.Value.IsInTuple(notes.Text(int(row)), nil) {
				matching = append(matching, row)
			}
		}
	}
	matching = slices.Compact(slices.Sorted(slices.Values(matching)))
	c.removed.Add(Tuples, tuples.Source, int64(len(matching)))
	return matching
}

// Letters implements log.Censor. It does not count them, since they are copies of those in the feed.
func (c *censor) Letters(letters []engine.DeadLetter) (kept []engine.DeadLetter, isChanged bool) {
	for _, letter := range letters {
		if c.letters.owns(letter) {
			isChanged = true
			continue
		}
		message := c.letters.errorOf(letter)
		isChanged, letter.Error = isChanged || message != letter.Error, message
		kept = append(kept, letter)
	}
	return kept, isChanged
}

// rewriteChunk returns a feed's chunk without the value's tuples, or nil if it has none.
func (c *censor) rewriteChunk(chunk store.Chunk) ([]byte, error) {
	tuples, err := log.DecodeFeedChunk(chunk.Data)
	if err != nil {
		return nil, err
	}
	if !engine.IsDeadLetterSchema(tuples.Schema) {
		matching := c.inOutput(chunk.Feed, tuples)
		if len(matching) == 0 {
			return nil, nil
		}
		c.removed.Add(Output, chunk.Feed, int64(len(matching)))
		return tuples.EncodeWithout(matching), nil
	}
	var matching column.Selection
	messages, isRedacted := tuples.Cols[tuples.Schema.Find("error")], false
	for row := range tuples.Len {
		if tuples.IsErased(row) {
			continue
		}
		if letter := engine.DeadLetterAt(tuples.Table, row); c.letters.owns(letter) {
			matching = append(matching, int32(row))
		} else if message := c.letters.errorOf(letter); message != letter.Error {
			messages.SetText(row, []byte(message))
			isRedacted = true
		}
	}
	if len(matching) == 0 && !isRedacted {
		return nil, nil
	}
	if chunk.Feed == engine.DeadLetterFeed { // The others are a rebuild's copies.
		c.removed.Add(DeadLetters, "", int64(len(matching)))
	}
	return tuples.EncodeWithout(matching), nil
}

// inOutput returns, in rising order, the tuples of an output's chunk that have the value.
func (c *censor) inOutput(name string, tuples log.FeedTuples) column.Selection {
	rows := tuples.Rows()
	rows.Sel = slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool { return tuples.IsErased(int(row)) })
	matching := c.Value.Select(rows, erasure.FieldsNamed(tuples.Schema, c.outputNames(name)))
	output := c.job.Plan.Output(name)
	if output == nil || !slices.EqualFunc(tuples.Schema, output.Writer.Schema, func(a, b column.Field) bool { return a.Name == b.Name && a.Type == b.Type.Stored() }) {
		return matching // It is of an earlier version.
	}
	for _, field := range c.In(output.Writer) {
		for _, row := range rows.Sel {
			if c.IsSummary(plan.Origin{Node: output.Writer, Field: field}) && c.Value.IsListedAt(rows.Cols[field], int(row)) {
				matching = append(matching, row)
			}
		}
	}
	return c.withComputed(slices.Compact(slices.Sorted(slices.Values(matching))), output.Writer, rows)
}

func (c *censor) outputNames(name string) []string {
	names := slices.Concat(c.earlier.ofOutputs[name], []string{c.Field})
	if output := c.job.Plan.Output(name); output != nil {
		names = append(names, c.NamesIn(output.Writer)...)
	}
	return names
}

// rewriteRequest returns the body of a sink's request without the value's items up to a batch. It is empty if none is left.
func (c *censor) rewriteRequest(sink store.Sink, body []byte, through store.BatchID) []byte {
	const opening = `"items":[`
	var request struct{ Items []json.RawMessage }
	_ = json.Unmarshal(body, &request) // The sink has written it.
	var kept [][]byte
	for _, written := range request.Items {
		var item struct {
			BatchID     store.BatchID `json:"batch_id"`
			Step, Error string
			Tuple       json.RawMessage
		}
		_ = json.Unmarshal(written, &item)
		switch isLetter := sink.Feed == engine.DeadLetterFeed; {
		case item.BatchID > through:
			kept = append(kept, written)
		case isLetter && c.letters.owns(engine.DeadLetter{Step: item.Step, Tuple: item.Tuple}), !isLetter && c.Value.IsInField(item.Tuple, c.outputNames(sink.Feed)):
		default:
			kept = append(kept, bytes.Replace(written, quote(item.Error), quote(c.letters.errorOf(engine.DeadLetter{Error: item.Error, Tuple: item.Tuple})), 1))
		}
	}
	if len(kept) == 0 {
		return []byte{}
	}
	head, _, _ := bytes.Cut(body, []byte(opening))
	return slices.Concat(head, []byte(opening), bytes.Join(kept, []byte(",")), []byte("]}"))
}

func quote(text string) []byte { return codec.AppendString(nil, []byte(text)) }

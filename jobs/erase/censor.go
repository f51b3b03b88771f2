package erase

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// censor finds a target's value in what is stored as chunks or as text, and counts what it removes. It is a log.Censor.
type censor struct {
	*Target
	removed Counts
	// letterNames has, by the path of a step, the names under which its dead letters have the field.
	letterNames map[string][]string
}

func newCensor(t *Target) *censor {
	c := &censor{Target: t, removed: Counts{}, letterNames: map[string][]string{}}
	for _, node := range t.job.Plan.Streams.Nodes {
		names := append(c.letterNames[node.Path], t.NamesIn(node)...)
		for _, edge := range node.Inputs {
			names = append(names, t.NamesIn(edge.From)...)
		}
		c.letterNames[node.Path] = names
	}
	return c
}

// Tuples implements log.Censor.
func (c *censor) Tuples(tuples log.LoggedTuples) column.Selection {
	p, names := c.job.Plan, []string{c.Field}
	source := p.Source(tuples.Source)
	if source != nil {
		names = c.namesIn(source.Node)
	}
	rows := tuples.Table.Rows()
	matching := c.Value.Select(rows, erasure.FieldsNamed(tuples.Fields(), names))
	if source != nil && len(c.In(source.Node)) == 0 && c.Computes(p.Streams, source.Node) {
		if present := tuples.For(p); present != nil {
			for some := range slices.Chunk(rows.Sel, computedRows) {
				part := present.Slice(int(some[0]), int(some[0])+len(some))
				for _, row := range c.SelectComputed(p.Streams, source.Node, part.Rows()) {
					matching = append(matching, some[0]+row)
				}
			}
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

// computedRows is how many logged tuples a step's expressions are given at once.
const computedRows = 256

func (c *censor) ownsLetter(step string, tuple []byte) bool {
	return c.Value.IsInTuple(tuple, append(slices.Clip(c.letterNames[step]), c.Field))
}

// Letters implements log.Censor. It does not count them, since they are copies of those in the feed.
func (c *censor) Letters(letters []engine.DeadLetter) (kept []engine.DeadLetter, isChanged bool) {
	for _, letter := range letters {
		if c.ownsLetter(letter.Step, letter.Tuple) {
			isChanged = true
			continue
		}
		message := c.Value.Redact(letter.Error)
		isChanged, letter.Error = isChanged || message != letter.Error, message
		kept = append(kept, letter)
	}
	return kept, isChanged
}

// Deletion implements log.Censor. The rows that it named by the value are gone in any case.
func (c *censor) Deletion(d log.Deletion) (rest *log.Deletion, isChanged bool) {
	names := []string{c.Field}
	if state := c.job.Plan.State(d.State); state != nil {
		names = c.namesIn(state.Writer)
	}
	rest = &log.Deletion{State: d.State, Equal: maps.Clone(d.Equal), Where: c.withoutLiteral(d.Where, names)}
	for name, values := range d.Equal {
		if !erasure.HasName(names, name) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == c.Value.Text() })
		if len(others) == 0 {
			return nil, true
		}
		rest.Equal[name], isChanged = others, isChanged || len(others) < len(values)
	}
	return rest, isChanged || rest.Where != d.Where
}

// withoutLiteral returns a condition in which the value, where it is compared with a field of these names, is one that no
// row has. Any other use of it stays, since the condition must go on choosing the same rows.
func (c *censor) withoutLiteral(where string, names []string) string {
	const literal = `'(?:[^']|'')*'|-?[0-9][0-9.]*`
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	field := `"?\b(?i:` + strings.Join(quoted, "|") + `)\b"?`
	comparisons := regexp.MustCompile(field + `\s*(?:=|<>|!=)\s*(?:` + literal + `)|(?:` + literal + `)\s*(?:=|<>|!=)\s*` + field +
		`|` + field + `\s+(?i:(?:not\s+)?in)\s*\((?:\s*(?:` + literal + `)\s*,?)+\)`)
	// A digit in the field's name is no literal.
	literals := regexp.MustCompile(field + `|` + literal)
	return comparisons.ReplaceAllStringFunc(where, func(comparison string) string {
		return literals.ReplaceAllStringFunc(comparison, func(written string) string {
			switch {
			case written != c.Value.Text() && written != "'"+strings.ReplaceAll(c.Value.Text(), "'", "''")+"'", erasure.HasName(names, written):
				return written
			case written[0] != '\'':
				return leastInt
			case c.Value.IsNumber():
				return "'" + leastInt + "'"
			default:
				return "'" + erasure.Placeholder + "'"
			}
		})
	})
}

// leastInt takes the place of an erased number in a condition.
const leastInt = "-9223372036854775807"

// rewriteChunk returns a feed's chunk without the value's tuples, or nil if it has none.
func (c *censor) rewriteChunk(chunk store.Chunk) ([]byte, error) {
	tuples, err := log.DecodeFeedChunk(chunk.Data)
	if err != nil {
		return nil, err
	}
	if !engine.IsDeadLetterSchema(tuples.Schema) {
		matching := c.Value.Select(tuples.Rows(), erasure.FieldsNamed(tuples.Schema, c.outputNames(chunk.Feed)))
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
		if letter := engine.DeadLetterAt(tuples.Table, row); c.ownsLetter(letter.Step, letter.Tuple) {
			matching = append(matching, int32(row))
		} else if message := c.Value.Redact(letter.Error); message != letter.Error {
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

func (c *censor) outputNames(name string) []string {
	if output := c.job.Plan.Output(name); output != nil {
		return c.namesIn(output.Writer)
	}
	return []string{c.Field}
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
		case isLetter && c.ownsLetter(item.Step, item.Tuple), !isLetter && c.Value.IsInField(item.Tuple, c.outputNames(sink.Feed)):
		default:
			kept = append(kept, bytes.Replace(written, quote(item.Error), quote(c.Value.Redact(item.Error)), 1))
		}
	}
	if len(kept) == 0 {
		return []byte{}
	}
	return slices.Concat(body[:bytes.Index(body, []byte(opening))], []byte(opening), bytes.Join(kept, []byte(",")), []byte("]}"))
}

func quote(text string) []byte { return codec.AppendString(nil, []byte(text)) }

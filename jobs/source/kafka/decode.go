package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/log"
)

const (
	// entryBytes is the size from which the records so far become an entry of the log.
	entryBytes = 4 << 20
	// letterOverhead is about what a dead letter costs besides its texts.
	letterOverhead = 128
)

// decoder gathers records as the tuples and dead letters of an entry.
type decoder struct {
	source *plan.Source
	values *codec.Messages
	// keyByName reads a key that has the fields' names, and keyByPath one that has them where a value does. Both are nil
	// unless the source has a key.
	keyByName, keyByPath *codec.Messages
	key                  column.Schema

	// deletions has the rows of the values' table that delete.
	deletions   []int
	letters     []engine.DeadLetter
	letterBytes int
}

func newDecoder(task *connector.Task, source *plan.Source) *decoder {
	d := &decoder{source: source, values: task.Job.Decoders[source.Index].NewMessages(task.Limits)}
	if source.State == nil {
		return d
	}
	d.key = source.State.Columns[:source.State.KeyCount]
	var byName, byPath []codec.Field
	for _, part := range d.key {
		field := source.Fields[source.Node.Schema.Find(part.Name)]
		field.Header = ""
		byPath = append(byPath, field)
		field.Path = nil
		byName = append(byName, field)
	}
	d.keyByName, d.keyByPath = codec.NewDecoder(source.Name, byName).NewMessages(task.Limits), codec.NewDecoder(source.Name, byPath).NewMessages(task.Limits)
	return d
}

func (d *decoder) add(record *kgo.Record) {
	switch {
	case record.Attrs.IsControl():
	case record.Value != nil:
		d.values.SetHeaders(func(name string) []byte { return headerOf(record, name) })
		for _, invalid := range d.values.AddAll(record.Value) {
			d.reject(record, invalid.Explain(nil), invalid)
		}
	case d.key == nil:
		d.reject(record, "the record has no value, and the source has no key by which to delete a row", keyOnly(record))
	case record.Key == nil:
		d.reject(record, "the record has neither a value nor a key", keyOnly(record))
	default:
		if key, invalid := d.readKey(record.Key); invalid != nil {
			d.reject(record, "the record has no value, and its key names no row to delete: "+invalid.Explain(nil), keyOnly(record))
		} else {
			d.addDeletion(key)
		}
	}
}

// headerOf ignores case, since a field does not keep that of its header's name. Of several, the last counts.
func headerOf(record *kgo.Record, name string) []byte {
	for _, header := range slices.Backward(record.Headers) {
		if strings.EqualFold(header.Key, name) {
			return header.Value
		}
	}
	return nil
}

// readKey returns a table with one row, which lasts until the next call.
func (d *decoder) readKey(text []byte) (*column.Table, *codec.Invalid) {
	if len(d.key) == 1 && json.Valid(text) && bytes.TrimSpace(text)[0] != '{' {
		text = fmt.Appendf(nil, "{%s:%s}", codec.AppendString(nil, []byte(d.key[0].Name)), text)
	}
	d.keyByName.Table().Reset()
	refusal := d.keyByName.Add(text)
	if refusal == nil {
		return d.keyByName.Table(), nil
	}
	d.keyByPath.Table().Reset()
	if d.keyByPath.Add(text) == nil {
		return d.keyByPath.Table(), nil
	}
	return nil, refusal
}

func (d *decoder) addDeletion(key *column.Table) {
	table := d.values.Table()
	for i, field := range d.source.Fields {
		if at := d.key.Find(field.Name); at >= 0 {
			table.Cols[i].Append(key.Cols[at], 0)
		} else {
			table.Cols[i].AppendNull()
		}
	}
	d.deletions = append(d.deletions, table.Len)
	table.Len++
}

// keyOnly stands for a record that has no value.
func keyOnly(record *kgo.Record) *codec.Invalid {
	return &codec.Invalid{Raw: codec.Excerpt(record.Key), Syntax: codec.Unrepeatable}
}

func (d *decoder) reject(record *kgo.Record, cause string, invalid *codec.Invalid) {
	letter := log.InvalidLetter(d.source.Name, fmt.Sprintf("partition %d, offset %d: %s", record.Partition, record.Offset, cause), invalid)
	d.letters, d.letterBytes = append(d.letters, letter), d.letterBytes+letterOverhead+len(letter.Error)+len(letter.Tuple)
}

func (d *decoder) isFull() bool { return d.values.Table().Size()+d.letterBytes >= entryBytes }

// take returns all that was added since the last call. The table has changes if any record deletes, and otherwise tuples.
func (d *decoder) take() (*column.Table, []engine.DeadLetter) {
	table, letters, deletions := d.values.Take(), d.letters, d.deletions
	d.letters, d.letterBytes, d.deletions = nil, 0, nil
	if len(deletions) == 0 {
		return table, letters
	}
	changes := column.NewTable(exec.ChangeFields)
	changes.Cols = slices.Concat(table.Cols, changes.Cols)
	for row := range table.Len {
		action := exec.ActionPut
		if len(deletions) > 0 && deletions[0] == row {
			action, deletions = exec.ActionDelete, deletions[1:]
		}
		exec.AppendChange(changes, action, nil)
	}
	return changes, letters
}

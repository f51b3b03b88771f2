package log

import (
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// AppendErasure appends the batch of an erasure, and stores its record in the same transaction. Like any entry with a
// checkpoint, it has a record of the log to itself.
func (l *Log) AppendErasure(erasure *store.Erasure) (Appended, error) {
	return l.appender.submit(&Entry{Kind: KindErase}, store.Key{}, &store.CheckpointChange{Bookkeeping: erasure})
}

// Censor says what is to be taken out of a record.
type Censor interface {
	// Tuples returns, in rising order, the rows to remove.
	Tuples(LoggedTuples) column.Selection
	// Letters returns what is left of some dead letters, and whether that differs.
	Letters([]engine.DeadLetter) ([]engine.DeadLetter, bool)
	// Deletion returns what is left of a deletion of rows, which is nil if it would delete none now, and whether that differs.
	Deletion(Deletion) (*Deletion, bool)
}

// RewriteRecord returns a record's data without what a censor takes out, or nil if that is nothing.
// Every batch keeps its id and its time, and its other tuples keep their order.
func RewriteRecord(record store.Record, censor Censor) ([]byte, error) {
	d, err := newRecordDecoder(record)
	if err != nil {
		return nil, err
	}
	var sections [][]byte
	isChanged := false
	for !d.done() {
		rest := d.rest
		e, err := d.next()
		if err != nil {
			return nil, err
		}
		entries := e.censored(censor)
		if entries == nil {
			sections = append(sections, rest[:len(rest)-len(d.rest)])
		}
		for _, each := range entries {
			sections, isChanged = append(sections, each.appendTo(nil, nil)), true
		}
	}
	if !isChanged {
		return nil, nil
	}
	return encodeRecord(nil, d.fanOutLimit, sections...), nil
}

// censored returns the entries that take the place of one which has been read and not bound, or nil if it stays as it is.
func (e *Entry) censored(censor Censor) []*Entry {
	var isChanged bool
	switch e.Kind {
	case KindPush:
		return e.censoredPush(censor)
	case KindRetry:
		e.Retried, isChanged = censor.Letters(e.Retried)
	case KindDelete:
		var rest *Deletion
		if rest, isChanged = censor.Deletion(e.Deletion); rest == nil {
			return []*Entry{{Kind: KindErase}} // With no record of an erasure, that is an empty batch.
		}
		e.Deletion = *rest
	default:
	}
	if !isChanged {
		return nil
	}
	return []*Entry{e}
}

// censoredPush makes an entry of each batch, since a tuple's batch otherwise follows from its position.
func (e *Entry) censoredPush(censor Censor) (entries []*Entry) {
	rejected, isChanged := censor.Letters(e.Rejected)
	removed := make([]column.Selection, len(e.Logged))
	for i, tuples := range e.Logged {
		removed[i] = censor.Tuples(tuples)
		isChanged = isChanged || len(removed[i]) > 0
	}
	if !isChanged {
		return nil
	}
	for index := range int(e.batches()) {
		part := &Entry{Kind: KindPush, Origin: e.Origin, Tables: e.Tables, Partitions: e.Partitions.Unfinished()}
		for i, table := range engine.CutBatch(e.Sources, e.BatchSize, index) {
			tuples := e.Logged[i]
			tuples.Table = table
			part.Logged = append(part.Logged, tuples.without(within(removed[i], index*e.BatchSize, table.Len)))
		}
		entries = append(entries, part)
	}
	last := entries[len(entries)-1]
	last.Rejected, last.Watermark, last.Partitions, last.Load = rejected, e.Watermark, e.Partitions, e.Load
	return entries
}

// within returns the rows that lie in a run of so many, counted from its start.
func within(rows column.Selection, start, length int) (some column.Selection) {
	first, _ := slices.BinarySearch(rows, int32(start))
	end, _ := slices.BinarySearch(rows, int32(start+length))
	for _, row := range rows[first:end] {
		some = append(some, row-int32(start))
	}
	return some
}

// without returns the tuples less some rows. They share no memory with these.
func (l LoggedTuples) without(removed column.Selection) LoggedTuples {
	kept := l.Table.Rows()
	kept.Sel = column.Without(nil, kept.Sel, removed)
	l.Table = column.NewTable(l.storedSchema())
	l.Table.Append(kept)
	if !exec.AreChanges(l.Table, l.schema) {
		return l
	}
	// A row that was moved to a key which is now removed has simply gone.
	actions := l.Table.Cols[len(l.schema)].Ints
	for i, row := range kept.Sel {
		if _, lacksNext := slices.BinarySearch(removed, row+1); lacksNext && actions[i] == exec.ActionMove {
			actions[i] = exec.ActionDelete
		}
	}
	return l
}

// Fields returns the source's fields as the tuples were logged.
func (l LoggedTuples) Fields() column.Schema { return l.schema }

// For returns the tuples with the fields that a plan's source has now, or nil if that cannot read them.
func (l LoggedTuples) For(p *plan.Plan) *column.Table {
	if l.Incompatibility(p) != "" {
		return nil
	}
	return l.upgraded(p.Source(l.Source))
}

// Notes returns the notes of changes, or nil if these are tuples.
func (l LoggedTuples) Notes() *column.Vector {
	if !exec.AreChanges(l.Table, l.schema) {
		return nil
	}
	return l.Table.Cols[len(l.Table.Cols)-1]
}

func (l LoggedTuples) storedSchema() column.Schema {
	if exec.AreChanges(l.Table, l.schema) {
		return exec.WithChangeFields(l.schema)
	}
	return l.schema
}

// appendTo appends the tuples' pair of a record.
func (l LoggedTuples) appendTo(dst []byte) []byte {
	name := l.Source
	if exec.AreChanges(l.Table, l.schema) {
		name = changesPrefix + name
	}
	return appendTable(dst, name, l.storedSchema(), l.Table)
}

// RewriteStagedChunk is RewriteRecord for a staged chunk of a source's changes.
func RewriteStagedChunk(source string, data []byte, censor Censor) ([]byte, error) {
	schema, table, err := codec.DecodeChunk(data)
	if err != nil {
		return nil, err
	}
	changes := newLoggedTuples(source, schema, table, true)
	removed := censor.Tuples(changes)
	if len(removed) == 0 {
		return nil, nil
	}
	return codec.AppendChunk(nil, schema, changes.without(removed).Table), nil
}

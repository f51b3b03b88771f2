package log

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

const tableMarkFormat = 1

// TableMark describes the changes of tables that an entry has. It is stored as JSON.
//
// They are whole transactions or a copy, of any size. So all but the last few are staged in chunks before the entry is
// appended, and those stay for as long as it is in the log.
type TableMark struct {
	Format int `json:"format"`
	// Stage is 0 if nothing is staged. Bytes is the size of its chunks, which counts as the entry's own.
	Stage   store.StageID `json:"stage,omitempty"`
	Bytes   int64         `json:"bytes,omitempty"`
	Sources []SourceMark  `json:"sources"`
}

// SourceMark is one source's part of a TableMark.
type SourceMark struct {
	Name string `json:"name"`
	// Signature and IsCopy are as in exec.TableChanges.
	Signature string `json:"signature"`
	IsCopy    bool   `json:"copy,omitempty"`
	// Chunks counts those that are staged, and Rows their changes.
	Chunks int   `json:"chunks,omitempty"`
	Rows   int64 `json:"rows,omitempty"`
}

func (m *TableMark) appendTo(dst []byte) []byte {
	m.Format = tableMarkFormat
	text, _ := json.Marshal(m) // numbers and strings always marshal
	return append(dst, text...)
}

func parseTableMark(text []byte) (*TableMark, error) {
	var m TableMark
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, err
	}
	if m.Format != tableMarkFormat {
		return nil, fmt.Errorf("it has changes of format %d, and this version of tine reads format %d", m.Format, tableMarkFormat)
	}
	return &m, nil
}

// StagedRows counts the changes that are staged. The mark may be nil.
func (m *TableMark) StagedRows() (rows int64) {
	if m != nil {
		for _, source := range m.Sources {
			rows += source.Rows
		}
	}
	return rows
}

// HasCopy reports whether any source gets a copy of its table. The mark may be nil.
func (m *TableMark) HasCopy() bool {
	return m != nil && slices.ContainsFunc(m.Sources, func(source SourceMark) bool { return source.IsCopy })
}

// StaleEntry tells those of some sources that follow tables that they have missed changes. Until a copy comes, reads say so.
func StaleEntry(p *plan.Plan, sources []*plan.Source) *Entry {
	e := &Entry{Kind: KindPush, Sources: make([]*column.Table, len(p.Sources))}
	for _, source := range sources {
		if source.Postgres != nil {
			e.Sources[source.Index] = column.NewTable(exec.WithChangeFields(source.Node.Schema))
		}
	}
	return e
}

// TableChanges returns the Batch.Tables of an entry that has a TableMark.
func (r *Reader) TableChanges(ctx context.Context, e *Entry) map[int]*engine.TableChanges {
	all := map[int]*engine.TableChanges{}
	for _, mark := range e.Tables.Sources {
		if source := r.log.config.Plan.Source(mark.Name); source != nil {
			all[source.Index] = &engine.TableChanges{
				Signature: mark.Signature, IsCopy: mark.IsCopy, Staged: r.stagedChanges(ctx, e.Tables.Stage, mark, source), StagedRows: mark.Rows,
			}
		}
	}
	return all
}

// stagedChanges passes over changes that the source's present fields cannot take. Their signature is then not its own.
func (r *Reader) stagedChanges(ctx context.Context, stage store.StageID, mark SourceMark, source *plan.Source) iter.Seq2[*column.Table, error] {
	return func(yield func(*column.Table, error) bool) {
		for number := range mark.Chunks {
			changes, err := r.stagedChunk(ctx, stage, mark.Name, number)
			if err != nil {
				yield(nil, err)
				return
			}
			if changes.Incompatibility(r.log.config.Plan) != "" || !yield(changes.upgraded(source), nil) {
				return
			}
		}
	}
}

func (r *Reader) stagedChunk(ctx context.Context, stage store.StageID, source string, number int) (LoggedTuples, error) {
	var data []byte
	err := r.timed(ctx, func(ctx context.Context) (err error) {
		data, err = r.log.config.Store.StagedChunk(ctx, stage, source, number)
		return err
	})
	if err != nil {
		return LoggedTuples{}, err
	}
	schema, table, err := codec.DecodeChunk(data)
	if err != nil {
		return LoggedTuples{}, fmt.Errorf("%w: chunk %d of the changes of %q: %w", store.ErrCorrupt, number, source, err)
	}
	return newLoggedTuples(source, schema, table, true), nil
}

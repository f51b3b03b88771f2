package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

const (
	// maxHeldBytes is about the most that a batch keeps in memory. One more chunk may be on its way to being staged.
	maxHeldBytes = 2 << 20
	// valueOverhead is about what a value takes beside its text.
	valueOverhead = 8
	stageTimeout  = 30 * time.Second
)

// batch gathers the changes that one append adds to the log. Whatever does not fit in memory is staged first.
type batch struct {
	task  *connector.Task
	parts []*part
	held  int
	stage store.StageID
	// staging gets the outcome of the chunk that is being staged, and is nil if there is none.
	staging     chan stagedChunk
	stagedBytes int64
}

type stagedChunk struct {
	bytes int
	err   error
}

// part is one source's changes in a batch.
type part struct {
	*mirror
	mark    log.SourceMark
	changes *column.Table
	held    int
}

func (p *part) schema() column.Schema { return exec.WithChangeFields(p.source.Node.Schema) }

// partOf returns a source's part, which it adds if need be.
func (b *batch) partOf(m *mirror) *part {
	if at := slices.IndexFunc(b.parts, func(p *part) bool { return p.mirror == m }); at >= 0 {
		return b.parts[at]
	}
	p := &part{mirror: m, mark: log.SourceMark{Name: m.source.Name, Signature: m.source.State.Mirror.Signature}}
	p.changes, b.parts = column.NewTable(p.schema()), append(b.parts, p)
	return p
}

func (b *batch) isEmpty() bool { return len(b.parts) == 0 }

// add adds a change, whose values are the source's fields as text. A put has all but the omitted ones, and any other action the key's.
func (b *batch) add(ctx context.Context, p *part, action exec.Action, values [][]byte, omitted []string) error {
	note, bytes := exec.ChangeNote{Omitted: omitted}, 0
	for i, text := range values {
		reader, dst := &p.readers[i], p.changes.Cols[i]
		bytes += len(text) + valueOverhead
		if action != exec.ActionPut && !p.isKey[i] || omitted != nil && slices.Contains(omitted, reader.field.Name) {
			dst.AppendNull()
		} else if err := reader.append(dst, text); err != nil {
			dst.AppendNull()
			p.noteUnheld(&note, i, values, err)
		}
	}
	if note.Omitted == nil && note.Unheld == nil {
		exec.AppendChange(p.changes, action, nil)
	} else {
		exec.AppendChange(p.changes, action, new(note))
	}
	p.held, b.held = p.held+bytes, b.held+bytes
	if b.held < maxHeldBytes {
		return nil
	}
	return b.stageChunk(ctx, slices.MaxFunc(b.parts, func(x, y *part) int { return x.held - y.held }))
}

func (p *part) noteUnheld(note *exec.ChangeNote, field int, values [][]byte, why error) {
	if note.Unheld == nil {
		note.Unheld = map[string]string{}
	}
	note.Unheld[p.source.Fields[field].Name] = why.Error()
	if p.isKey[field] && note.Key == "" {
		for i, text := range values {
			if p.isKey[i] {
				note.Key += fmt.Sprintf("%q", text)
			}
		}
	}
}

// stageChunk starts to stage what a part holds, so that the next rows are read meanwhile.
func (b *batch) stageChunk(ctx context.Context, p *part) (err error) {
	t := b.task
	if err := b.awaitStaging(); err != nil {
		return err
	}
	if b.stage == 0 {
		if b.stage, err = t.Store.OpenStage(ctx, t.Lease, t.Job.ID, t.Job.Version, t.Scope); err != nil {
			return err
		}
	}
	changes, number, outcome := p.changes, p.mark.Chunks, make(chan stagedChunk, 1)
	p.mark.Chunks, p.mark.Rows = number+1, p.mark.Rows+int64(changes.Len)
	p.changes, b.held, p.held, b.staging = column.NewTable(p.schema()), b.held-p.held, 0, outcome
	go func() {
		data := codec.AppendChunk(nil, p.schema(), changes)
		limited, cancel := context.WithTimeout(ctx, stageTimeout+log.TransferTime(len(data)))
		defer cancel()
		outcome <- stagedChunk{len(data), t.Store.StageChunk(limited, b.stage, p.source.Name, number, data)}
	}()
	return nil
}

func (b *batch) awaitStaging() error {
	if b.staging == nil {
		return nil
	}
	staged := <-b.staging
	b.staging, b.stagedBytes = nil, b.stagedBytes+int64(staged.bytes)
	return staged.err
}

// append adds the batch to the log together with a change of the checkpoints, and empties it. It returns its id.
func (b *batch) append(ctx context.Context, change store.CheckpointChange) (store.BatchID, error) {
	if err := b.awaitStaging(); err != nil {
		return 0, err
	}
	j := b.task.Job
	e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(j.Plan.Sources)), Tables: &log.TableMark{Stage: b.stage, Bytes: b.stagedBytes}}
	for _, p := range b.parts {
		e.Sources[p.source.Index], e.Tables.Sources = p.changes, append(e.Tables.Sources, p.mark)
	}
	if b.stage != 0 {
		change.Bookkeeping = b.stage
	}
	tuples := e.CountTuples(e.Sources)
	appended, err := j.Log.AppendWithCheckpoint(ctx, e, change)
	if err == nil {
		j.Instruments.AddAccepted(tuples, 0)
		*b = batch{task: b.task}
	}
	return appended.LastID, err
}

// abandon gives up what has been staged and not appended. If that fails, the task's next stage does it.
func (b *batch) abandon(ctx context.Context) {
	_ = b.awaitStaging()
	if b.stage != 0 {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = b.task.Store.AbandonStage(limited, b.stage)
	}
}

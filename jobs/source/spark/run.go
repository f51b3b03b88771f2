package spark

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// A chunk of partial results ends at either of these.
const (
	chunkRows  = 1 << 15
	chunkBytes = 4 << 20
)

// Summary counts what a run has read.
type Summary struct {
	// Accepted are the valid tuples. Rejected are the invalid ones, and the failures of expressions.
	Accepted, Rejected int64
	// DeadLetters has some of the rejected.
	DeadLetters []engine.DeadLetter

	// invalid counts the tuples that the decoder refused, and firstInvalid describes the first of them.
	invalid      int64
	firstInvalid string
}

// Unlisted counts by code the rejected tuples that are not among the DeadLetters.
func (s Summary) Unlisted() map[string]int64 {
	counts := map[string]int64{engine.CodeInvalid: s.invalid, engine.CodeExpression: s.Rejected - s.invalid}
	for _, letter := range s.DeadLetters {
		counts[letter.Code]--
	}
	maps.DeleteFunc(counts, func(_ string, count int64) bool { return count <= 0 })
	return counts
}

func (s Summary) rejections() load.Rejections {
	return load.Rejections{Listed: s.DeadLetters, Unlisted: s.Unlisted()}
}

// run is one query on some files.
type run struct {
	*Query
	Summary
	session *connect.Session
	layout  layout
	checker *lineChecker
	yield   func(engine.PartialGroups) error
	// buffers are by the place of their target.
	buffers map[int]*partialsBuffer
	// failed is by the place of a failure.
	failed map[int]failedTuples
}

// failedTuples counts the tuples that have failed in one step, and names one file that has some.
type failedTuples struct {
	count int64
	file  string
}

// partialsBuffer gathers the rows of one target, until they make a chunk.
type partialsBuffer struct {
	*target
	table *column.Table
	// from has the result's column for each of the table's, or -1.
	from []int
}

// Run runs a query on these files. It yields each key of each step once, in chunks of bounded size that are valid until
// yield returns, and returns yield's error as it is. The end of ctx, or an error, stops the work on the cluster.
func (c *Cluster) Run(ctx context.Context, q *Query, files []load.File, yield func(engine.PartialGroups) error) (Summary, error) {
	var size int64
	for _, file := range files {
		if err := checkName(file); err != nil {
			return Summary{}, err
		}
		size += file.Size
	}
	if size == 0 {
		return Summary{}, nil
	}
	// Sixteen parts keep a small cluster busy.
	session, err := c.open(ctx, min(max(size/16, leastPartBytes), mostPartBytes))
	if err != nil {
		return Summary{}, err
	}
	defer session.Close()
	r := &run{Query: q, session: session, layout: q.supposedLayout(), yield: yield, buffers: q.newBuffers(), failed: map[int]failedTuples{}}
	if err := r.execute(ctx, files); err != nil {
		return Summary{}, err
	}
	return r.Summary, nil
}

func (q *Query) newBuffers() map[int]*partialsBuffer {
	buffers, next := map[int]*partialsBuffer{}, firstOutput
	for _, t := range q.flow.targets {
		p := &partialsBuffer{t, column.NewTable(t.schema), slices.Repeat([]int{-1}, len(t.outputs))}
		for i, sql := range t.outputs {
			if sql != "" {
				p.from[i], next = next, next+1
			}
		}
		buffers[t.place] = p
	}
	return buffers
}

func (r *run) execute(ctx context.Context, files []load.File) error {
	if err := r.inspectFiles(ctx, files); err != nil {
		return err
	}
	r.checker = newLineChecker(r.Query, r.layout)
	if err := r.session.Query(ctx, r.with(r.layout)+r.flow.totals(), r.receive); err != nil {
		return err
	}
	for _, t := range r.flow.targets {
		if err := r.flush(r.buffers[t.place]); err != nil {
			return err
		}
	}
	if err := r.yieldFailing(); err != nil {
		return err
	}
	return r.sampleFailures(ctx)
}

// inspectFiles defines the view of the files, and learns their layout.
func (r *run) inspectFiles(ctx context.Context, files []load.File) (err error) {
	r.layout.partitions, err = r.findPartitions(files)
	if err != nil {
		return err
	}
	if r.format == load.Parquet {
		return r.inspectParquet(ctx, files)
	}
	switch err := r.session.DefineView(ctx, "files", exactly("text", files)); {
	case err != nil:
		return err
	case r.format == load.NDJSON:
		return r.findForm(ctx, files)
	default:
		return r.findHeader(ctx)
	}
}

func (r *run) receive(batch arrow.Record) error {
	cols := batch.Columns()
	for row := range int(batch.NumRows()) {
		place := int(intAt(cols[placeColumn], row))
		if place != sentBack {
			r.Accepted += intAt(cols[linesColumn], row)
		}
		var err error
		if p := r.buffers[place]; p != nil {
			err = r.appendRow(p, cols, row)
		} else if !cols[problemColumn].IsNull(row) {
			err = r.count(place, bytesAt(cols[problemColumn], row))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// count takes a group of rows that were sent back, or that failed in a step.
func (r *run) count(place int, problem []byte) error {
	head, text, _ := bytes.Cut(problem, []byte("\n"))
	l := line{text: text}
	if _, err := fmt.Sscan(string(head), &l.times, &l.number, &l.file); err != nil {
		return fmt.Errorf("a result from Spark: %w", err)
	}
	l.file = listedName(l.file)
	if place == sentBack {
		return r.checker.reject(l, &r.Summary)
	}
	if point := r.flow.failurePoints[place]; point.beyond {
		return notForSpark(l.file, fmt.Errorf("in %s, %s", point.step.Path, sparksql.BeyondCause))
	}
	r.Rejected += l.times
	r.failed[place] = failedTuples{r.failed[place].count + l.times, l.file}
	return nil
}

func (r *run) appendRow(p *partialsBuffer, cols []arrow.Array, row int) error {
	for i, dst := range p.table.Cols {
		var err error
		switch from := p.from[i]; {
		case from < 0:
			dst.AppendNull()
		case cols[from].IsNull(row) && strings.Contains(p.outputs[i], "try_sum("):
			err = errOverflow
		default:
			err = appendValue(dst, cols[from], row)
		}
		if err != nil {
			return fmt.Errorf("in %s, %w: %s", p.step.Path, err, useLocal)
		}
	}
	p.table.Len++
	if p.table.Len < chunkRows && p.table.Size() < chunkBytes {
		return nil
	}
	return r.flush(p)
}

func (r *run) flush(p *partialsBuffer) error {
	if p.table.Len == 0 {
		return nil
	}
	defer p.table.Reset()
	return r.yield(engine.PartialGroups{Step: p.step, Table: p.table})
}

package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/read"
)

// exportState streams a state as CSV or NDJSON.
func (s *server) exportState(w http.ResponseWriter, r *http.Request, request read.StateRequest, mediaType string) error {
	return s.export(w, r, mediaType, func(exporters ...read.Exporter) error {
		return s.manager.Reads.ExportState(r.Context(), request, exporters...)
	})
}

// exportRows sends rows that are in memory as CSV or NDJSON.
func (s *server) exportRows(w http.ResponseWriter, r *http.Request, rows *read.Rows, mediaType string) error {
	return s.export(w, r, mediaType, func(exporters ...read.Exporter) error {
		for _, to := range exporters {
			if err := to.Start(rows.Head); err != nil {
				return err
			}
			if err := to.Write(rows.Table.Rows()); err != nil {
				return err
			}
		}
		return nil
	})
}

// export streams the rows that run gives to each of its exporters.
func (s *server) export(w http.ResponseWriter, r *http.Request, mediaType string, run func(...read.Exporter) error) error {
	select {
	case s.exports <- struct{}{}:
		defer func() { <-s.exports }()
	default:
		return refuse(http.StatusTooManyRequests, "this server runs at most %d exports at a time (--max-exports)", cap(s.exports))
	}
	to := &exporter{answerBuffer: answerBuffer{w: w}, isCSV: mediaType == csvType, mayStart: func() error { return s.checkTokenStillHolds(r) }}
	exporters := []read.Exporter{to}
	if !r.ProtoAtLeast(1, 1) {
		// HTTP/1.0 has no chunks, so only a Content-Length tells a whole answer from one that was cut short. Writing the
		// rows twice finds that length without holding them in memory or on disk.
		to.measured = &measurer{}
		exporters = []read.Exporter{&exporter{answerBuffer: answerBuffer{w: to.measured}, isCSV: to.isCSV, mayStart: to.mayStart}, to}
	}
	err := run(exporters...)
	if err == nil || to.fields == nil {
		return err
	}
	if !errors.Is(err, context.Canceled) {
		s.config.Logger.WarnContext(r.Context(), "an export was cut short", "path", r.URL.Path, "error", err)
	}
	return http.ErrAbortHandler
}

// measurer takes an answer, and keeps only its length.
type measurer struct{ length int64 }

func (*measurer) Header() http.Header { return http.Header{} }
func (*measurer) WriteHeader(int)     {}
func (*measurer) Flush()              {}

func (m *measurer) Write(p []byte) (int, error) {
	m.length += int64(len(p))
	return len(p), nil
}

// exporter writes rows as lines.
type exporter struct {
	answerBuffer
	isCSV bool
	// mayStart can still refuse the request, once its rows are ready.
	mayStart func() error
	// fields is nil until the answer has begun.
	fields column.Schema
	cell   []byte
	// measured, unless nil, has taken the same answer before this one starts.
	measured *measurer
}

func (e *exporter) Start(head read.Head) error {
	if err := e.mayStart(); err != nil {
		return err
	}
	e.fields = head.Schema
	header := e.w.Header()
	header.Set(wire.BatchIDHeader, strconv.FormatInt(int64(head.BatchID), 10))
	if head.Copying {
		header.Set(wire.CopyingHeader, "true")
	}
	if head.Failing > 0 {
		header.Set(wire.FailingHeader, strconv.FormatInt(head.Failing, 10))
	}
	header.Set("X-Content-Type-Options", "nosniff")
	if e.measured != nil {
		header.Set("Content-Length", strconv.FormatInt(e.measured.length, 10))
	}
	if !e.isCSV {
		header.Set("Content-Type", ndjsonType)
		setEntityTag(header, entityTag(head.Tag, ndjsonType))
		return nil
	}
	header.Set("Content-Type", csvType+"; charset=utf-8")
	setEntityTag(header, entityTag(head.Tag, csvType))
	for i, field := range e.fields {
		e.bytes = appendCSVText(appendComma(e.bytes, i), []byte(field.Name))
	}
	e.bytes = append(e.bytes, '\n')
	return nil
}

func (e *exporter) Write(rows column.Rows) error {
	for _, row := range rows.Sel {
		if e.isCSV {
			e.appendCSVRow(rows.Cols, int(row))
		} else {
			e.bytes = codec.AppendTuple(e.bytes, e.fields, rows.Cols, int(row))
		}
		e.bytes = append(e.bytes, '\n')
		if err := e.sendIfFull(); err != nil {
			return err
		}
	}
	if err := e.send(); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

func (e *exporter) appendCSVRow(cols []*column.Vector, row int) {
	if len(e.fields) == 1 && cols[0].IsNull(row) {
		e.bytes = append(e.bytes, `""`...) // Readers skip an empty line.
	}
	for i, col := range cols[:len(e.fields)] {
		e.bytes = appendComma(e.bytes, i)
		switch kind := col.Type.Kind; {
		case col.IsNull(row):
		case col.Type.IsArray || kind == column.JSON:
			e.cell = codec.AppendValue(e.cell[:0], col, row)
			e.bytes = appendCSVQuoted(e.bytes, "", e.cell)
		case kind == column.Text:
			e.bytes = appendCSVText(e.bytes, col.Text(row))
		case col.Type.HoldsTimes() || kind == column.Bytes:
			e.cell = codec.AppendValue(e.cell[:0], col, row)
			e.bytes = appendCSVText(e.bytes, bytes.Trim(e.cell, `"`))
		default:
			e.bytes = codec.AppendValue(e.bytes, col, row)
		}
	}
}

// appendCSVText writes a cell that a spreadsheet takes as text. An empty one is quoted, to tell it from null.
func appendCSVText(dst, text []byte) []byte {
	switch {
	case isFormula(text):
		return appendCSVQuoted(dst, "'", text)
	case len(text) == 0 || bytes.ContainsAny(text, "\",;\t\r\n"):
		return appendCSVQuoted(dst, "", text)
	default:
		return append(dst, text...)
	}
}

// isFormula looks past leading space, which some spreadsheets trim.
func isFormula(text []byte) bool {
	trimmed := bytes.TrimLeft(text, " \n")
	return len(trimmed) > 0 && bytes.ContainsAny(trimmed[:1], "=+-@\t\r")
}

func appendCSVQuoted(dst []byte, prefix string, text []byte) []byte {
	dst = append(append(dst, '"'), prefix...)
	for _, c := range text {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/mattn/go-runewidth"
)

const (
	// widestColumn keeps one long value from pushing the other rows' cells out of sight. The value is shown whole.
	widestColumn = 60
	// alignedRows is how many rows are measured before any is printed.
	alignedRows = 10_000
)

// table prints rows in aligned columns. It can be flushed again and again: the header comes once, and columns only widen.
type table struct {
	out     *bufio.Writer
	header  []string
	columns []tableColumn
	rows    [][]string
}

type tableColumn struct {
	width int
	// numeric columns are aligned to the right.
	numeric bool
}

func newTable(out io.Writer, header ...string) *table {
	t := &table{out: bufio.NewWriter(out)}
	t.setHeader(header)
	return t
}

func (t *table) setHeader(header []string) {
	if slices.Equal(header, t.header) {
		return
	}
	t.writeRows()
	t.header, t.columns = header, nil
	cells := make([]any, len(header))
	for i, title := range header {
		cells[i] = title
	}
	t.add(cells...)
}

// add takes a row. Its cells are printed as by fmt.Sprint, and made printable.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if i == len(t.columns) {
			t.columns = append(t.columns, tableColumn{})
		}
		row[i] = printable(fmt.Sprint(cell))
		t.columns[i].width = max(t.columns[i].width, min(runewidth.StringWidth(row[i]), widestColumn))
		switch cell.(type) {
		case int, int64, json.Number:
			t.columns[i].numeric = true
		}
	}
	t.rows = append(t.rows, row)
	if len(t.rows) == alignedRows {
		t.writeRows()
	}
}

// addTuple takes a JSON object as a row, under a header of its keys. Numbers keep their digits.
func (t *table) addTuple(tuple []byte) error {
	var header []string
	var cells []any
	err := jx.DecodeBytes(tuple).Obj(func(d *jx.Decoder, key string) error {
		cell, err := cellOf(d)
		header, cells = append(header, key), append(cells, cell)
		return err
	})
	t.setHeader(header)
	t.add(cells...)
	return err
}

func cellOf(d *jx.Decoder) (any, error) {
	kind := d.Next()
	if kind == jx.String {
		return d.Str()
	}
	raw, err := d.Raw()
	if kind == jx.Number {
		return json.Number(raw), err
	}
	return string(raw), err
}

// flush prints the rows added since the last call.
func (t *table) flush() error {
	t.writeRows()
	return t.out.Flush()
}

func (t *table) writeRows() {
	for _, row := range t.rows {
		for i, column := range t.columns[:len(row)] {
			padding := strings.Repeat(" ", max(0, column.width-runewidth.StringWidth(row[i])))
			switch {
			case column.numeric:
				row[i] = padding + row[i]
			case i < len(row)-1:
				row[i] += padding
			}
		}
		fmt.Fprintln(t.out, strings.Join(row, "  "))
	}
	t.rows = nil
}

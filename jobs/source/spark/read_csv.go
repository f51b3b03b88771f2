package spark

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	csvCell = `(?>"(?:[^"\x00]++|"")*+"|(?! *")[^,\x00]*)`
	// csvNotEmpty leaves out the rows that may have nothing but empty cells.
	csvNotEmpty = `(?![,"\s\p{Z}\x85]*+\z)`
)

func (r *reading) csvCells(l layout) []cell {
	r.lines(l)
	schema := codec.Schema(r.source.Fields)
	var patterns, taken []string
	for _, title := range l.titles {
		if slices.Contains(schema.Names(), title) {
			patterns, taken = append(patterns, "("+csvCell+")"), append(taken, title)
		} else {
			patterns = append(patterns, csvCell)
		}
	}
	start := csvNotEmpty
	if len(l.titles) == 1 {
		start = `(?:(?=""\z)|` + start + `)`
	}
	matched, groups := r.capture("line", start+strings.Join(patterns, ","), len(taken))
	r.validIf = append(r.validIf, matched, "NOT number <=> 1")
	cells := make([]cell, len(schema))
	texts := make([]takenCell, len(taken))
	for at, name := range taken {
		text := r.column(name, `IF(startswith(%s, '"'), replace(substr(%[1]s, 2, length(%[1]s) - 2), '""', '"'), %[1]s)`, groups[at])
		texts[at] = takenCell{r.source.Fields[schema.Find(name)], text}
	}
	r.table("unquoted")
	r.excludeHeaders(l.titles, texts)
	if !r.source.Settings.KeepsTotals {
		r.excludeTotals(texts)
	}
	for i, field := range r.source.Fields {
		text := "string(NULL)"
		if at := slices.Index(taken, field.Name); at >= 0 {
			text = r.withoutNulls(field, texts[at].text)
		}
		if !field.Type.Is(column.Text) {
			text = "nullif(trim(" + text + "), '')"
		} else if mayBeMissing(field) {
			text = "nullif(" + text + ", '')"
		} else if folder := r.folders[i].value; folder != "" {
			text = fmt.Sprintf("nullif(%s, IF(%s IS NULL, NULL, ''))", text, folder)
		}
		cells[i].sql = r.column(field.Name, "%s", text)
	}
	return cells
}

// findHeader reads the first line of some file. The query sends back that of each, to be compared with it.
func (r *run) findHeader(ctx context.Context) error {
	sql := fmt.Sprintf("SELECT input_file_name(), substr(binary(value), 1, %d) FROM files WHERE input_file_block_start() = 0 LIMIT 1", longestLine)
	return r.session.Query(ctx, sql, func(batch arrow.Record) (err error) {
		if batch.NumRows() == 0 {
			return nil
		}
		r.layout.header = string(bytesAt(batch.Column(1), 0))
		file := listedName(string(bytesAt(batch.Column(0), 0)))
		r.layout.titles, err = titles(r.layout.header, r.layout.partitions.fieldsOf(file, r.source.Fields))
		if err != nil {
			return notForSpark(file, err)
		}
		return nil
	})
}

func titles(line string, fields []codec.Field) ([]string, error) {
	if err := checkEncoding([]byte(line)); err != nil {
		return nil, err
	}
	header, err := codec.Cutter{Text: []byte(line), Final: true}.FindHeader(codec.NewDecoder("", fields), codec.CSV)
	if err == nil {
		_, err = codec.NewDecoder("", fields).Decode([]byte(line), codec.Options{Format: codec.CSV})
	}
	if err != nil {
		return nil, fmt.Errorf("its first line is not a header (%w)", load.WithAdvice(err))
	}
	titles, err := csv.NewReader(strings.NewReader(line)).Read()
	if err != nil || header.Separator != ',' {
		return nil, errors.New("its first line is not a header with commas between the names")
	}
	for _, field := range fields {
		byPath := func(title string) bool { return len(field.Path) == 1 && codec.SameName(title, field.Path[0].Key) }
		if !slices.Contains(titles, field.Name) && slices.ContainsFunc(titles, byPath) {
			return nil, fmt.Errorf("only the path of the field %q names its column", field.Name)
		}
	}
	return titles, checkNames(titles, codec.Schema(fields).Names())
}

// checkNames refuses a column that stands for a field, but is not spelled as that is.
func checkNames(columns, fields []string) error {
	for _, field := range fields {
		at := slices.IndexFunc(columns, func(name string) bool { return codec.SameName(name, field) })
		if at >= 0 && !slices.Contains(columns, field) {
			return fmt.Errorf("the column %q is not spelled exactly as the field %q", columns[at], field)
		}
	}
	return nil
}

package spark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
)

// Spark has no timestamp in nanoseconds, which pandas and Arrow write. It refuses files that have one or, with this
// option, shows it as a plain integer. Only the files' footers then tell it from a column of real integers, and say
// whether its times are in UTC or local.
const nanosAsLong = "spark.sql.legacy.parquet.nanosAsLong"

// lookAtParquet defines the view of the files, and learns their columns' types.
func (r *run) lookAtParquet(ctx context.Context, files []load.File) error {
	described := exactly("parquet", files)
	err := r.session.DefineView(ctx, "files", described)
	if err == nil {
		return r.findTypes(ctx)
	}
	if errors.Is(err, ErrUnreachable) || ctx.Err() != nil {
		return err
	}
	// The error does not always name its cause. If that is not nanoseconds, it comes again.
	if err := r.session.Query(ctx, "SET "+nanosAsLong+" = true", func(arrow.Record) error { return nil }); err != nil {
		return err
	}
	if err := r.session.DefineView(ctx, "files", described); err != nil {
		return err
	}
	if err := r.findTypes(ctx); err != nil {
		return err
	}
	return r.findNanos(ctx, files)
}

// findNanos corrects the type of each column in nanoseconds that a timestamp or a text is read from.
// A number takes the count of nanoseconds as it is.
func (r *run) findNanos(ctx context.Context, files []load.File) error {
	// found has the type that the files so far give each field in doubt.
	found := map[int]string{}
	for i, field := range r.source.Fields {
		if r.layout.types[i] == "bigint" && (field.Type.Is(column.Timestamp) || field.Type.Is(column.Text)) {
			found[i] = ""
		}
	}
	if len(found) == 0 {
		return nil
	}
	err := r.eachSchema(ctx, files, func(file string, schema *arrow.Schema) error {
		for i, before := range found {
			switch name := integerTypeName(typeAt(schema, pathOf(r.source.Fields[i]))); {
			case name == "":
			case before != "" && before != name:
				return fmt.Errorf("field %q: its column is a %s in %q, but a %s in another file", r.source.Fields[i].Name, name, file, before)
			default:
				found[i] = name
			}
		}
		return nil
	})
	r.layout.nanos = map[int]bool{}
	for i, name := range found {
		if name != "" && name != "bigint" {
			r.layout.types[i], r.layout.nanos[i] = name, true
		}
	}
	return err
}

// integerTypeName returns Spark's name for the type that a column of integers stands for, or "" if there is no column.
func integerTypeName(stored arrow.DataType) string {
	switch timestamp, isTimestamp := stored.(*arrow.TimestampType); {
	case stored == nil:
		return ""
	case !isTimestamp:
		return "bigint"
	case timestamp.TimeZone == "":
		return "timestamp_ntz"
	default:
		return "timestamp"
	}
}

// typeAt returns nil if a path leads nowhere.
func typeAt(schema *arrow.Schema, path []codec.PathStep) (found arrow.DataType) {
	found = arrow.StructOf(schema.Fields()...)
	for _, step := range path {
		switch outer := found.(type) {
		case *arrow.StructType:
			field, _ := outer.FieldByName(step.Key)
			found = field.Type
		case *arrow.MapType:
			found = outer.ItemType()
		case arrow.ListLikeType:
			found = outer.Elem()
		default:
			return nil
		}
	}
	return found
}

// fromNanos returns a timestamp of this type. It drops the last three digits, as the decoder does: before 1970,
// that is to round down where div would round up.
func fromNanos(nanos, typeName string) string {
	return fmt.Sprintf("CAST(timestamp_micros(%s div 1000 - IF(%[1]s %% 1000 < 0, 1, 0)) AS %s)", nanos, typeName)
}

// footerSQL cuts a file's footer off. Its length is in the four bytes, lowest first, before the last four.
const footerSQL = `SELECT path, substr(content, -8 - int(conv(hex(concat(substr(content, -5, 1), substr(content, -6, 1),
  substr(content, -7, 1), substr(content, -8, 1))), 16, 10))) FROM whole`

// eachSchema reads the footers of local files here. Those at a URL only Spark can reach, by reading all of each file.
func (r *run) eachSchema(ctx context.Context, files []load.File, yield func(file string, schema *arrow.Schema) error) error {
	if !load.IsURL(files[0].Path) {
		return eachLocalSchema(ctx, files, yield)
	}
	if err := r.session.DefineView(ctx, "whole", exactly("binaryFile", files)); err != nil {
		return err
	}
	return r.session.Query(ctx, footerSQL, func(batch arrow.Record) error {
		for row := range int(batch.NumRows()) {
			if err := yieldSchema(string(bytesAt(batch.Column(0), row)), bytes.NewReader(bytesAt(batch.Column(1), row)), yield); err != nil {
				return err
			}
		}
		return nil
	})
}

func eachLocalSchema(ctx context.Context, files []load.File, yield func(string, *arrow.Schema) error) error {
	for _, file := range files {
		if file.Size == 0 {
			continue // Spark passes over it too.
		}
		opened, err := os.Open(file.Path)
		if err != nil {
			return err
		}
		if err := errors.Join(yieldSchema(file.Path, opened, yield), opened.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// yieldSchema takes a file, or its footer alone.
func yieldSchema(name string, content parquet.ReaderAtSeeker, yield func(string, *arrow.Schema) error) error {
	reader, err := parquetfile.NewParquetReader(content)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	schema, err := pqarrow.FromParquet(reader.MetaData().Schema, &pqarrow.ArrowReadProperties{}, nil)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return yield(name, schema)
}

package spark

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
)

// Spark has no timestamp in nanoseconds, which pandas and Arrow write. It refuses files that have one or, with this
// option, shows it as a plain integer. Only the files' footers then tell it from a column of real integers, and say
// whether its times are in UTC or local.
const nanosAsLong = "spark.sql.legacy.parquet.nanosAsLong"

// inspectParquet defines the view of the files, and learns their columns' types.
func (r *run) inspectParquet(ctx context.Context, files []load.File) error {
	described := exactly("parquet", files)
	err := r.session.DefineView(ctx, "files", described)
	if err == nil {
		return r.findTypes(ctx)
	}
	if errors.Is(err, connect.ErrUnreachable) || ctx.Err() != nil {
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
	err := r.eachSchema(ctx, files, func(file string, root schema.Node) error {
		for i, before := range found {
			switch name := integerTypeName(nodeAt(root, pathOf(r.source.Fields[i]))); {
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

// fromNanos returns a timestamp of this type. It drops the last three digits, as the decoder does: before 1970,
// that is to round down where div would round up.
func fromNanos(nanos, typeName string) string {
	return fmt.Sprintf("CAST(timestamp_micros(%s div 1000 - IF(%[1]s %% 1000 < 0, 1, 0)) AS %s)", nanos, typeName)
}

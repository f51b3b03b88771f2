package spark

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/load"
)

// A Parquet file ends in its footer, the footer's length in four bytes with the lowest first, and "PAR1".
// Arrow's reader of whole files would find it too, but adds a quarter to the size of the binary.
const (
	trailerBytes = 8
	footerSQL    = `SELECT path, substr(content, -8 - size, size) FROM (SELECT *, int(conv(hex(concat(
  substr(content, -5, 1), substr(content, -6, 1), substr(content, -7, 1), substr(content, -8, 1))), 16, 10)) AS size FROM whole)`
)

// eachSchema reads the footers of local files here. Those at a URL only Spark can reach, by reading all of each file.
func (r *run) eachSchema(ctx context.Context, files []load.File, yield func(file string, root schema.Node) error) error {
	parse := func(file string, footer []byte) error {
		parsed, err := metadata.NewFileMetaData(footer, nil)
		if err != nil {
			return fmt.Errorf("the footer of %q: %w", file, err)
		}
		return yield(file, parsed.Schema.Root())
	}
	if !load.IsURL(files[0].Path) {
		return eachLocalFooter(ctx, files, parse)
	}
	if err := r.session.DefineView(ctx, "whole", exactly("binaryFile", files)); err != nil {
		return err
	}
	return r.session.Query(ctx, footerSQL, func(batch arrow.Record) error {
		for row := range int(batch.NumRows()) {
			if err := parse(string(bytesAt(batch.Column(0), row)), bytesAt(batch.Column(1), row)); err != nil {
				return err
			}
		}
		return nil
	})
}

func eachLocalFooter(ctx context.Context, files []load.File, yield func(file string, footer []byte) error) error {
	for _, file := range files {
		if file.Size == 0 {
			continue // Spark passes over it too.
		}
		footer, err := readFooter(file)
		if err != nil {
			return fmt.Errorf("the footer of %q: %w", file.Path, err)
		}
		if err := errors.Join(yield(file.Path, footer), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func readFooter(file load.File) ([]byte, error) {
	opened, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	end, trailer := info.Size()-trailerBytes, make([]byte, trailerBytes)
	if _, err := opened.ReadAt(trailer, end); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(trailer))
	if size > end {
		return nil, errors.New("it is longer than the file")
	}
	footer := make([]byte, size)
	_, err = opened.ReadAt(footer, end-size)
	return footer, err
}

// nodeAt returns the column that a path leads to, or nil.
func nodeAt(node schema.Node, path []codec.PathStep) schema.Node {
	for _, step := range path {
		group, isGroup := node.(*schema.GroupNode)
		switch {
		case step.Key == "" && (!isGroup || group.ConvertedType() != schema.ConvertedTypes.List):
			// The oldest form of a list is the repeated element itself.
		case !isGroup || group.NumFields() == 0:
			return nil
		case step.Key == "":
			node = listElement(group)
		case group.ConvertedType() == schema.ConvertedTypes.Map:
			node = childNamed(group.Field(0), "value")
		default:
			node = childNamed(group, step.Key)
		}
	}
	return node
}

func childNamed(node schema.Node, name string) schema.Node {
	if group, isGroup := node.(*schema.GroupNode); isGroup && group.FieldIndexByName(name) >= 0 {
		return group.Field(group.FieldIndexByName(name))
	}
	return nil
}

// listElement follows Parquet's rules for lists: the repeated node wraps the element, but in older forms is it.
func listElement(list *schema.GroupNode) schema.Node {
	repeated, isGroup := list.Field(0).(*schema.GroupNode)
	if !isGroup || repeated.NumFields() != 1 || repeated.Name() == "array" || strings.HasSuffix(repeated.Name(), "_tuple") {
		return list.Field(0)
	}
	return repeated.Field(0)
}

// integerTypeName returns Spark's name for the type that a column of integers stands for, or "" if there is no column.
func integerTypeName(node schema.Node) string {
	if node == nil {
		return ""
	}
	switch timestamp, isTimestamp := node.LogicalType().(schema.TimestampLogicalType); {
	case !isTimestamp:
		return "bigint"
	case timestamp.IsAdjustedToUTC():
		return "timestamp"
	default:
		return "timestamp_ntz"
	}
}

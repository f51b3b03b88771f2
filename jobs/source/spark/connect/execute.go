package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
)

// Files is what one of Spark's data sources reads.
type Files struct {
	Format  string
	Paths   []string
	Options map[string]string
}

func (f Files) relation() object {
	return object{"read": object{"data_source": object{"format": f.Format, "paths": f.Paths, "options": f.Options}}}
}

// InputFiles returns the URIs of the files that Spark would read, and opens none of them.
func (s *Session) InputFiles(ctx context.Context, files Files) ([]string, error) {
	response, err := s.call(ctx, "AnalyzePlan", object{"input_files": object{"plan": object{"root": files.relation()}}})
	if err != nil {
		return nil, err
	}
	return inputFiles(response), nil
}

// DefineView gives files a name in the session's SQL, in place of any that had it.
func (s *Session) DefineView(ctx context.Context, name string, files Files) error {
	view := object{"name": name, "input": files.relation(), "replace": true}
	return s.execute(ctx, object{"command": object{"create_dataframe_view": view}}, func(arrow.Record) error { return nil })
}

// Query yields a statement's rows in batches, each valid until yield returns, and returns yield's error as it is.
// After an error the work may go on until the session is closed.
func (s *Session) Query(ctx context.Context, sql string, yield func(arrow.Record) error) error {
	return s.execute(ctx, object{"root": object{"sql": object{"query": sql}}}, yield)
}

func (s *Session) execute(ctx context.Context, plan object, yield func(arrow.Record) error) error {
	const method = "ExecutePlan"
	request, response, err := s.messages(method, object{"plan": plan})
	if err != nil {
		return fmt.Errorf("a request to Spark: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.connection.NewStream(s.withHeaders(ctx), &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return s.explain(ctx, err)
	}
	// If the stream has ended already, receiving gives the cause.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return s.explain(ctx, err)
	}
	for {
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.explain(ctx, err)
		}
		if batch := arrowBatch(response); len(batch) > 0 {
			if err := readBatch(batch, yield); err != nil {
				return err
			}
		}
	}
}

func readBatch(batch []byte, yield func(arrow.Record) error) error {
	reader, err := ipc.NewReader(bytes.NewReader(batch))
	if err != nil {
		return fmt.Errorf("a result from Spark: %w", err)
	}
	defer reader.Release()
	for reader.Next() {
		if err := yield(reader.Record()); err != nil {
			return err
		}
	}
	return reader.Err()
}

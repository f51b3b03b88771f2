// Package files is the connector that reads a load's files on the server itself. It decodes each file in segments, and
// appends each segment together with the point at which the next one starts.
package files

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/jobs/load"
)

// Connector is the load engine named local.
type Connector struct{}

// Info implements load.Engine.
func (Connector) Info() load.EngineInfo {
	return load.EngineInfo{Name: "local", Title: "the server", Formats: []load.Format{load.NDJSON, load.CSV}}
}

// Run implements load.Engine. It reads the next segment while it appends one.
func (Connector) Run(ctx context.Context, round *load.Round) error {
	done := round.ExpectMore()
	defer done()
	segments := make(chan load.Segment)
	appends, ctx := errgroup.WithContext(ctx)
	appends.Go(func() error {
		for segment := range segments {
			if err := round.AppendSegment(ctx, segment); err != nil {
				return err
			}
		}
		return nil
	})
	var readErr error
	for _, file := range round.Files {
		readErr = readFile(ctx, round, file, segments)
		if readErr != nil {
			break
		}
	}
	close(segments)
	return cmp.Or(appends.Wait(), readErr)
}

func readFile(ctx context.Context, round *load.Round, file load.File, segments chan<- load.Segment) error {
	from := round.ResumePoint(file)
	reader, err := Open(round.Places, file, round.Format, from, round.Source.Fields, round.Limits)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		segment, err := reader.Next()
		if err == nil && from == nil && len(segment.Rejected) > 0 {
			example := load.DescribeInvalid(file.Path, segment.Rejected[0])
			err = load.CheckPlausible(int64(segment.Tables[0].Len), int64(len(segment.Rejected)), example)
		}
		if err != nil {
			return err
		}
		select {
		case segments <- segment:
		case <-ctx.Done():
			return ctx.Err()
		}
		if segment.Next == nil {
			return nil
		}
		from = segment.Next
	}
}

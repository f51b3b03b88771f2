package spark

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
)

// title is the engine's name in a sentence.
const title = "Spark"

var errNoCluster = errors.New("this server has no Spark cluster: start it with --spark-url")

// Connector is the load engine named spark. With a nil Cluster it can only say what it would run.
type Connector struct{ Cluster *Cluster }

var _ load.RemoteEngine = Connector{}

// Info implements load.Engine.
func (Connector) Info() load.EngineInfo {
	return load.EngineInfo{Name: "spark", Title: title, Formats: load.Formats}
}

// Run implements load.Engine. It stages what Spark makes of the files, and then appends that as one batch.
func (c Connector) Run(ctx context.Context, round *load.Round) error {
	for _, file := range round.Files {
		if round.Entry(file).Rest != nil {
			return fmt.Errorf("a local load has taken part of %q: only the local engine can take the rest", file.Path)
		}
	}
	summary, err := c.compute(ctx, round.Input, func(partials engine.PartialGroups) error { return round.Stage(ctx, partials) })
	if err != nil {
		return err
	}
	if err := load.CheckPlausible(summary.Accepted, summary.Rejected, summary.firstInvalid); err != nil {
		return err
	}
	return round.AppendStaged(ctx, summary.Accepted, summary.rejections())
}

// Translate implements load.RemoteEngine.
func (Connector) Translate(in load.Input) (load.Translation, *load.RefusalError) {
	query, refusal := Translate(in)
	if refusal != nil {
		return load.Translation{}, refusal
	}
	return load.Translation{Steps: query.Steps, SQL: query.SQL()}, nil
}

// CheckConfigured implements load.RemoteEngine.
func (c Connector) CheckConfigured() error {
	if c.Cluster == nil {
		return errNoCluster
	}
	return nil
}

// List implements load.RemoteEngine.
func (c Connector) List(ctx context.Context, places load.Places, url string) ([]load.File, error) {
	if err := c.CheckConfigured(); err != nil {
		return nil, err
	}
	return c.Cluster.List(ctx, places, url)
}

// Verify implements load.RemoteEngine.
func (c Connector) Verify(ctx context.Context, in load.Input) error {
	_, err := c.prepare(ctx, in)
	if errors.Is(err, connect.ErrUnreachable) {
		return &load.UnreachableError{Cause: err}
	}
	return err
}

// Compute implements load.RemoteEngine.
func (c Connector) Compute(ctx context.Context, in load.Input, yield func(engine.PartialGroups) error) (load.Rejections, error) {
	summary, err := c.compute(ctx, in, yield)
	return summary.rejections(), err
}

// compute fails unless the files are as they were listed, both before Spark reads them and after.
func (c Connector) compute(ctx context.Context, in load.Input, yield func(engine.PartialGroups) error) (Summary, error) {
	query, err := c.prepare(ctx, in)
	if err != nil {
		return Summary{}, err
	}
	summary, err := c.Cluster.Run(ctx, query, in.Files, yield)
	if err != nil {
		return summary, err
	}
	return summary, c.verifyFiles(ctx, in)
}

// prepare returns the query for an input, unless it cannot be run.
func (c Connector) prepare(ctx context.Context, in load.Input) (*Query, error) {
	if err := c.CheckConfigured(); err != nil {
		return nil, err
	}
	query, refusal := Translate(in)
	if refusal != nil {
		return nil, refusal
	}
	return query, c.verifyFiles(ctx, in)
}

// verifyFiles returns an error if any of the files is gone, has changed, or lies where this server may not read.
func (c Connector) verifyFiles(ctx context.Context, in load.Input) error {
	var remote []load.File
	for _, file := range in.Files {
		if _, err := in.Places.Check(file.Path); err != nil {
			return err
		}
		if load.IsURL(file.Path) {
			remote = append(remote, file)
		} else if err := in.Places.Verify(file); err != nil {
			return err
		}
	}
	return c.Cluster.Verify(ctx, remote)
}

// Package spark runs a source's steps, up to each first persistent_aggregate, on Apache Spark. It gives the same
// answer as the engine, or refuses.
package spark

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
)

// ErrUnreachable says that the cluster did not answer.
var ErrUnreachable = errors.New("cannot reach Spark")

// Refusal names what Spark cannot run with the same answer.
type Refusal struct {
	// Step is a path in the plan.
	Step, Cause string
}

func (r *Refusal) Error() string { return r.Step + " cannot run on Spark: " + r.Cause }

// Query is what Spark runs for one source and format.
type Query struct {
	// Steps has the paths of the steps that run there.
	Steps []string
}

// SQL returns the query for people to read.
func (q *Query) SQL() string { return "" }

// Translate returns a source's query, or why there is none. It needs no cluster. Of the options, only the limits count.
func Translate(p *plan.Plan, source *plan.Source, format load.Format, options codec.Options) (*Query, *Refusal) {
	return nil, &Refusal{source.Node.Path, "TODO"}
}

// Summary counts what a run has read.
type Summary struct {
	// Accepted are the valid tuples. Rejected are the invalid ones, and the failures of expressions.
	Accepted, Rejected int64
	// DeadLetters has some of the rejected.
	DeadLetters []engine.DeadLetter
}

// Cluster is a Spark Connect server. It is safe for concurrent use.
type Cluster struct{}

// NewCluster checks a URL, and does not connect.
func NewCluster(url string) (*Cluster, error) { return &Cluster{}, nil }

// List returns the files that a URL stands for, by name.
func (c *Cluster) List(ctx context.Context, url string) ([]load.File, error) {
	return nil, ErrUnreachable
}

// Verify returns an error unless each of these files, which List gave, is still as it was.
func (c *Cluster) Verify(ctx context.Context, files []load.File) error { return ErrUnreachable }

// Run runs a query on these files. It yields each key of each step once, in pieces of bounded size that are valid until
// yield returns, and returns yield's error as it is. The end of ctx, or an error, stops the work on the cluster.
func (c *Cluster) Run(ctx context.Context, q *Query, files []load.File, yield func(engine.Piece) error) (Summary, error) {
	return Summary{}, ErrUnreachable
}

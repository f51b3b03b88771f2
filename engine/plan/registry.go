package plan

import (
	"strings"

	"github.com/tine-stream/tine/engine/topology"
)

// Registry has the steps that a topology may use. The planner knows none of its own.
type Registry struct {
	// Steps are made by NewStepKind.
	Steps []topology.StepKind
	// Merge and Join plan the start of a stream that has that key.
	Merge, Join func(*Junction) Tuples
	// KeyedSource plans what follows the spout of a source that has a key. It writes the state of the source's name.
	KeyedSource func(c *Checker, name topology.Name, source *topology.Source) Tuples
	// View plans a view.
	View func(*ViewChecker)
}

// Body is what one step of a document says, and can check itself.
type Body interface {
	topology.Body
	// Check checks the step against its input, adds its node with PassOn, Append or Replace, and returns what leaves it.
	// It reports what is wrong and goes on, so that the author learns of every mistake at once. Any part of the body may
	// be empty after a mistake in the form. It is called again whenever the type of a state becomes better known, so it
	// must not change the body.
	Check(c *Checker) Tuples
}

// Declarer is a Body of which the planner must know something before it checks any step.
type Declarer interface {
	Declare() Declaration
}

// Declaration is what a step tells the planner in advance. An empty name stands for none.
type Declaration struct {
	// WritesState, ReadsState and WritesOutput are the names that Check will give to WriteState, StateToRead and WriteOutput.
	WritesState, ReadsState, WritesOutput topology.Name
	// TakesGroups says that a group_by may come before the step, whose fields it gets from GroupKey.
	TakesGroups bool
}

func declarationOf(body topology.Body) Declaration {
	if declarer, ok := body.(Declarer); ok {
		return declarer.Declare()
	}
	return Declaration{}
}

// NewStepKind returns the registry's entry for the step with this key, whose body is a *T.
func NewStepKind[T any, B interface {
	*T
	Body
}](key, doc string) topology.StepKind {
	return topology.StepKind{Name: key, Doc: doc, NewBody: func() topology.Body { return B(new(T)) }}
}

// groupingSteps lists the steps that take groups, for a message.
func (r Registry) groupingSteps() string {
	var names []string
	for _, kind := range r.Steps {
		if declarationOf(kind.NewBody()).TakesGroups {
			names = append(names, kind.Name)
		}
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// Junction is the start of a stream that reads several others, while it is checked.
type Junction struct {
	*FlowBuilder
	At     topology.Position
	Stream *topology.Stream
	// Inputs has the last node of each stream that it reads.
	Inputs []*Node
	// IsAnswer marks the last stream of a query, which cannot have the key "fields".
	IsAnswer bool
}

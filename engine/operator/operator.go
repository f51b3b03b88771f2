// Package operator is what a filter, function or aggregator written in Go implements.
// Put operators in a Registry, and give that to app.Main in a binary of your own.
//
// An operator must give the same answer for the same input: after a crash its batch runs again. An error that it
// returns makes a dead letter. A panic fails its job.
package operator

import "fmt"

// Tuple holds one value for each field. A value is nil for null, or by its field's type: string (text),
// int64 (int), float64 (float), json.Number (decimal), bool, time.Time (timestamp, date), json.RawMessage (json),
// or []any of those (array). An operator may also give an int for an int.
type Tuple []any

// Partition says where an operator runs. Each partition gets an instance of its own, and calls it from one
// goroutine at a time.
type Partition struct {
	Index, Count int
}

// Config is the config of a call step, as encoding/json decodes it.
type Config map[string]any

// Emit passes on one tuple. It copies the values before it returns.
type Emit func(values ...any)

// Filter reports whether a tuple stays in the stream. It sees the step's input fields.
type Filter func(input Tuple) (bool, error)

// Function emits any number of tuples of the step's output fields. If it returns an error, none is passed on.
type Function func(input Tuple, emit Emit) error

// Combiner aggregates in any grouping, so each partition can aggregate before tuples move.
type Combiner interface {
	// Zero is the result for no tuples.
	Zero() any
	// Init is the result for one tuple.
	Init(args Tuple) (any, error)
	// Combine joins two results, the earlier tuples' first. It must be associative.
	Combine(a, b any) (any, error)
}

// Reducer folds a group's tuples one by one, in order.
type Reducer interface {
	Init() any
	Reduce(acc any, args Tuple) (any, error)
}

// Aggregator is the general form: it keeps any state for a group within one batch, and emits at any time.
// It cannot be used in persistent_aggregate.
type Aggregator interface {
	Init(batchID int64, emit Emit) (state any, err error)
	Aggregate(state any, args Tuple, emit Emit) error
	Complete(state any, emit Emit) error
}

// Field is a name and a type, spelled as in a topology.
type Field struct {
	Name, Type string
}

// Registry holds operators by name. The zero value is empty. Fill it before the server starts:
// its methods panic on a name that is taken, and are not safe for concurrent use.
type Registry struct {
	definitions map[string]Definition
}

// Definition is a registered operator. Exactly one of its New functions is set.
type Definition struct {
	// Args are the types of an aggregator's arguments.
	Args []string
	// Type is the type of a combiner's or reducer's result.
	Type string
	// Emits are the fields of a general aggregator's tuples.
	Emits []Field

	NewFilter     func(Partition, Config) (Filter, error)
	NewFunction   func(Partition, Config) (Function, error)
	NewCombiner   func(Partition) Combiner
	NewReducer    func(Partition) Reducer
	NewAggregator func(Partition) Aggregator
}

// AddFilter registers a filter for call steps. An error from prepare refuses the topology.
func (r *Registry) AddFilter(name string, prepare func(Partition, Config) (Filter, error)) {
	r.add(name, Definition{NewFilter: prepare})
}

// AddFunction registers a function for call steps. An error from prepare refuses the topology.
func (r *Registry) AddFunction(name string, prepare func(Partition, Config) (Function, error)) {
	r.add(name, Definition{NewFunction: prepare})
}

// AddCombiner registers a combiner with these argument types and this result type.
func (r *Registry) AddCombiner(name string, args []string, result string, prepare func(Partition) Combiner) {
	r.add(name, Definition{Args: args, Type: result, NewCombiner: prepare})
}

// AddReducer registers a reducer with these argument types and this result type.
func (r *Registry) AddReducer(name string, args []string, result string, prepare func(Partition) Reducer) {
	r.add(name, Definition{Args: args, Type: result, NewReducer: prepare})
}

// AddAggregator registers a general aggregator. If it emits one field, that field takes the name of the step's
// value; of several, each is named VALUE_FIELD.
func (r *Registry) AddAggregator(name string, args []string, emits []Field, prepare func(Partition) Aggregator) {
	r.add(name, Definition{Args: args, Emits: emits, NewAggregator: prepare})
}

func (r *Registry) add(name string, definition Definition) {
	if _, taken := r.definitions[name]; taken {
		panic(fmt.Sprintf("operator %q is registered twice", name))
	}
	if r.definitions == nil {
		r.definitions = map[string]Definition{}
	}
	r.definitions[name] = definition
}

// Definitions returns the operators by name, for reading only. A nil registry has none.
func (r *Registry) Definitions() map[string]Definition {
	if r == nil {
		return nil
	}
	return r.definitions
}

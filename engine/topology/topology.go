package topology

import (
	"math"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

const defaultRetain = 7 * 24 * time.Hour

// Topology is a document as far as it could be read. Where there are Faults, any part can be empty, and the parts
// marked Incomplete lack something that the user meant to say: what follows from that is no fault of its own.
type Topology struct {
	Name        Name
	Description string
	BatchSize   int
	Retain      time.Duration
	Sources     []Named[Source]
	Streams     []Named[Stream]
	Aggregators []Named[Aggregator]
	Queries     []Named[Query]
	// Incomplete says that whole sources, streams, aggregators or queries may be missing.
	Incomplete bool

	// Definition is the document as JSON, the same for every spelling of it.
	Definition []byte
	Faults     Faults
}

func (t *Topology) form() form {
	return object(
		required("name", "Names the job, in its routes and in its Postgres schema.", identifier(&t.Name)),
		optional("description", "Free text.", freeText(&t.Description)),
		required("sources", "Where tuples are pushed.", mapOf(&t.Sources, identifier, (*Source).form).atLeast(1, "one source")),
		optional("streams", "What is done with the tuples.", mapOf(&t.Streams, identifier, (*Stream).form)),
		optional("aggregators", "Aggregators of your own.", mapOf(&t.Aggregators, reference, (*Aggregator).form)),
		optional("queries", "Read-only flows with arguments.", mapOf(&t.Queries, identifier, (*Query).form)),
		optional("batch_size", "The most tuples in a batch. By default a push is one batch.", count(&t.BatchSize, math.MaxInt32)),
		optional("retain", "How long processed batches, outputs and dead letters are kept. The default is 7d.", duration(&t.Retain)),
	).notingGaps(&t.Incomplete)
}

// Source is where tuples are pushed.
type Source struct {
	Fields     []codec.Field
	Incomplete bool
}

func (s *Source) form() form {
	return object(
		required("fields", "The fields of a tuple, in order.", declaredFields(&s.Fields).atLeast(1, "one field")),
	).notingGaps(&s.Incomplete)
}

// Stream is a chain of steps. One of From, Merge and Join says what it reads.
type Stream struct {
	From  Name
	Merge []Name
	Join  []JoinSide
	// Fields renames the fields of a join. It is nil if left out.
	Fields     []Name
	Steps      []Step
	Incomplete bool
}

func (s *Stream) form() form {
	return object(
		pinned(optional("from", "The source or stream to read.", reference(&s.From))),
		pinned(optional("merge", "Streams to read as one. Fields match by position.", references(&s.Merge).atLeast(1, "one stream"))),
		pinned(optional("join", "Streams whose tuples to pair by key, within a batch.", listOf(&s.Join, (*JoinSide).form).atLeast(2, "two streams"))),
		pinned(optional("fields", "New names for all the fields of a join.", listOf(&s.Fields, fieldName))),
		optional("steps", "What to do with the tuples, in order.", listOf(&s.Steps, (*Step).form)),
	).exactlyOne(inputKeys...).then(func(r *reader, v *value) {
		if s.Fields != nil && s.Join == nil {
			r.fault(v.get("fields"), `"fields" renames the fields of a join; elsewhere use a map step`)
		}
	}).with(schema{"dependencies": schema{"fields": []string{"join"}}}).notingGaps(&s.Incomplete)
}

// Inputs returns the names of the sources and streams that the stream reads.
func (s *Stream) Inputs() []Name {
	inputs := slices.Clone(s.Merge)
	for _, side := range s.Join {
		inputs = append(inputs, side.From)
	}
	if s.From.Text != "" {
		inputs = append(inputs, s.From)
	}
	return inputs
}

// JoinSide is one of the streams in a join.
type JoinSide struct {
	From     Name
	Key      []Name
	Optional bool
}

func (s *JoinSide) form() form {
	return object(
		required("from", "The source or stream to read.", reference(&s.From)),
		required("key", "The fields to match on.", references(&s.Key).atLeast(1, "one field")),
		optional("optional", "Fill this side with nulls where it has no match.", boolean(&s.Optional)),
	)
}

// Aggregator is a combiner, reducer or general aggregator written as expressions.
type Aggregator struct {
	Args                                  []Named[column.Type]
	Type                                  column.Type
	Zero, Init, Combine, Reduce, Complete Expression
	Incomplete                            bool
}

func (a *Aggregator) form() form {
	return object(
		optional("args", "The arguments and their types.", mapOf(&a.Args, fieldName, valueType)),
		required("type", "The accumulator's type.", valueType(&a.Type)),
		optional("zero", "A combiner's result for no tuples.", expression(&a.Zero)),
		required("init", "A combiner's result for one tuple, or the value at which a reducer starts.", expression(&a.Init)),
		optional("combine", "Joins the results a and b.", expression(&a.Combine)),
		optional("reduce", "Folds a tuple into acc.", expression(&a.Reduce)),
		optional("complete", "Makes an array of acc. The step emits a tuple for each element.", expression(&a.Complete)),
	).notingGaps(&a.Incomplete)
}

// Query is a read-only flow that runs on one tuple, its arguments. Its streams read that tuple by the query's name.
type Query struct {
	Fields  []codec.Field
	Streams []Named[Stream]
	// Answer is the stream whose tuples are the result. If it names no input, it reads the arguments.
	Answer Stream
	// Incomplete says that arguments, streams or the answer's input may be missing.
	Incomplete bool
}

func (q *Query) form() form {
	answer := &q.Answer
	return object(
		optional("fields", "The arguments, typed like the fields of a source.", declaredFields(&q.Fields)),
		optional("streams", "Branches of the query. They read the arguments by the query's name, or each other.",
			mapOf(&q.Streams, identifier, (*Stream).form)),
		pinned(optional("from", "The stream that gives the answer.", reference(&answer.From))),
		pinned(optional("merge", "Streams that together give the answer. Fields match by position.",
			references(&answer.Merge).atLeast(1, "one stream"))),
		pinned(optional("join", "Streams whose tuples, paired by key, give the answer.",
			listOf(&answer.Join, (*JoinSide).form).atLeast(2, "two streams"))),
		optional("steps", "The tuples that leave the last step are the result.", listOf(&answer.Steps, (*Step).form)),
	).then(checkAnswer).with(answerSchema()).notingGaps(&q.Incomplete)
}

// inputKeys are the ways in which a stream says what it reads.
var inputKeys = []string{"from", "merge", "join"}

// checkAnswer makes sure that a query says in exactly one way what its answer is.
func checkAnswer(r *reader, query *value) {
	given := slices.DeleteFunc(slices.Clone(inputKeys), func(key string) bool { return query.get(key) == nil })
	switch {
	case len(given) > 1:
		r.gap(query, "%s has both %s and %s; a query has one answer", r.key, given[0], given[1])
	case len(given) == 0 && query.get("streams") != nil:
		r.gap(query, "%s has streams, so it needs from, merge or join to say which of them give the answer", r.key)
	case len(given) == 0 && query.get("steps") == nil:
		r.gap(query, "%s needs the key %q", r.key, "steps")
	}
}

// answerSchema is checkAnswer in JSON Schema.
func answerSchema() schema {
	var inputs []schema
	for _, key := range inputKeys {
		inputs = append(inputs, schema{"required": []string{key}})
	}
	branches := append(slices.Clone(inputs), schema{"required": []string{"streams"}})
	return schema{"oneOf": append(inputs, schema{"required": []string{"steps"}, "not": schema{"anyOf": branches}})}
}

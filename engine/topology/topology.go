package topology

import (
	"math"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

const defaultRetain = 7 * 24 * time.Hour

// Topology is a document as far as it could be read. If there are Diagnostics, any part can be empty. A part that is
// marked Incomplete lacks something that the user meant to say, and the planner does not report what merely follows
// from that.
type Topology struct {
	Name        Name
	Description string
	BatchSize   int
	Retain      time.Duration // or Forever
	Sources     []Named[Source]
	Streams     []Named[Stream]
	Views       []Named[View]
	Aggregators []Named[Aggregator]
	Queries     []Named[Query]
	Sinks       []Named[Sink]
	// Incomplete says that whole sources, streams, views, aggregators or queries may be missing.
	Incomplete bool

	// Definition is the document as JSON, the same for every spelling of it.
	Definition  []byte
	Diagnostics Diagnostics
}

func (t *Topology) form() Form {
	return Object(
		Required("name", "Names the job, in its routes and in its Postgres schema.", Identifier(&t.Name)),
		Optional("description", "Free text.", FreeText(&t.Description)),
		Required("sources", "Where tuples come in.", MapOf(&t.Sources, Identifier, (*Source).form).AtLeast(1, "one source")),
		Optional("views", "SELECTs whose rows are kept up to date.", MapOf(&t.Views, Identifier, (*View).form)),
		Optional("streams", "What is done with the tuples.", MapOf(&t.Streams, Identifier, (*Stream).form)),
		Optional("aggregators", "Aggregators of your own.", MapOf(&t.Aggregators, Reference, (*Aggregator).form)),
		Optional("queries", "Read-only flows with arguments.", MapOf(&t.Queries, Identifier, (*Query).form)),
		Optional("sinks", "Where outputs and dead letters are delivered.", MapOf(&t.Sinks, Identifier, (*Sink).form)),
		Optional("batch_size", "The most tuples in a batch. By default a push is one batch.", Count(&t.BatchSize, math.MaxInt32)),
		Optional("retain", "How long processed batches, outputs and dead letters are kept, or forever. The default is 7d.", DurationOrForever(&t.Retain)),
	).recordingUnread(&t.Incomplete)
}

// Source is where tuples come in.
type Source struct {
	Fields   []codec.Field
	Settings codec.Settings
	// At most one of these is set.
	Postgres *Postgres
	Kafka    *Kafka
	Verify   *Verify
	// Key is nil for a source that only grows. Any other is a table, and only such a source has the settings below.
	Key      []Name
	Version  Name
	DeleteIf Expression
	// Storage has final_after as its TTL.
	Storage
	Incomplete bool
}

func (s *Source) form() Form {
	rules := append([]Property{
		Optional("version", "A tuple replaces a row only if this field of it is not lower.", Reference(&s.Version)),
		Optional("delete_if", "A tuple for which this is true removes its row.", Expr(&s.DeleteIf)),
		Optional("final_after", "A row that is not written for this long leaves the table, and its key is new again.", Duration(&s.TTL)),
	}, s.readProperties()...)
	needsKey := Schema{}
	for _, rule := range rules {
		needsKey[rule.key] = Schema{"anyOf": []Schema{{"required": []string{"key"}}, {"required": []string{"postgres"}}}}
	}
	var chosen []Name
	fields := Optional("fields", "The fields of a tuple, in order. For a table they can be a list of its columns, or left out.", s.sourceFields(&chosen))
	others := append([]Property{
		Optional("key", "Makes the source a table, in which a tuple replaces the row that has these fields.", References(&s.Key).AtLeast(1, "one field")),
		Optional("postgres", "Follows a table, by logical replication.", present(&s.Postgres, (*Postgres).form)),
		Optional("kafka", "Reads a Kafka topic.", present(&s.Kafka, (*Kafka).form)),
		Optional("verify", "Lets a push prove itself by its sender's signature instead of a token.", present(&s.Verify, (*Verify).form)),
	}, slices.Concat(s.settingProperties(), rules)...)
	object := func() Form { return Object(append([]Property{fields}, others...)...) }
	return Form{
		read: func(r *Reader, v *Value) {
			table := v.Get("postgres")
			r.inTableSource = table != nil && table.kind != nullKind
			fields.required = !r.inTableSource
			object().read(r, v)
		},
		schema: func() Schema { return object().schema() },
	}.Then(func(r *Reader, v *Value) {
		checkOneEntrance(r, v)
		s.checkSettings(r, v)
		if s.Postgres != nil {
			s.Postgres.Chosen = chosen
			s.checkTableSource(r, v)
			return
		}
		for _, rule := range rules {
			if given := v.Get(rule.key); given != nil && s.Key == nil {
				r.Report(given, "%s needs a key: a source without one only grows, and stores no rows", rule.key)
			}
		}
	}).With(Schema{
		"dependencies": needsKey, "anyOf": []Schema{{"required": []string{"fields"}}, {"required": []string{"postgres"}}},
	}).recordingUnread(&s.Incomplete)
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

func (s *Stream) form() Form {
	return Object(
		atObjectPath(Optional("from", "The source or stream to read.", Reference(&s.From))),
		atObjectPath(Optional("merge", "Streams to read as one. Fields match by position.", References(&s.Merge).AtLeast(1, "one stream"))),
		atObjectPath(Optional("join", "Streams whose tuples to pair by key, within a batch.", ListOf(&s.Join, (*JoinSide).form).AtLeast(2, "two streams"))),
		atObjectPath(Optional("fields", "New names for all the fields of a join.", ListOf(&s.Fields, FieldName))),
		Optional("steps", "What to do with the tuples, in order.", ListOf(&s.Steps, (*Step).form)),
	).ExactlyOne(inputKeys...).Then(func(r *Reader, v *Value) {
		if s.Fields != nil && s.Join == nil {
			r.Report(v.Get("fields"), `"fields" renames the fields of a join; elsewhere use a map step`)
		}
	}).With(Schema{"dependencies": Schema{"fields": []string{"join"}}}).recordingUnread(&s.Incomplete)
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

func (s *JoinSide) form() Form {
	return Object(
		Required("from", "The source or stream to read.", Reference(&s.From)),
		Required("key", "The fields to match on.", References(&s.Key).AtLeast(1, "one field")),
		Optional("optional", "Fill this side with nulls where it has no match.", Boolean(&s.Optional)),
	)
}

// Aggregator is a combiner, reducer or general aggregator written as expressions.
type Aggregator struct {
	Args                                  []Named[column.Type]
	Type                                  column.Type
	Zero, Init, Combine, Reduce, Complete Expression
	Incomplete                            bool
}

func (a *Aggregator) form() Form {
	return Object(
		Optional("args", "The arguments and their types.", MapOf(&a.Args, FieldName, ValueType)),
		Required("type", "The accumulator's type.", ValueType(&a.Type)),
		Optional("zero", "A combiner's result for no tuples.", Expr(&a.Zero)),
		Required("init", "A combiner's result for one tuple, or the value at which a reducer starts.", Expr(&a.Init)),
		Optional("combine", "Joins the results a and b.", Expr(&a.Combine)),
		Optional("reduce", "Folds a tuple into acc.", Expr(&a.Reduce)),
		Optional("complete", "Makes an array of acc. The step emits a tuple for each element.", Expr(&a.Complete)),
	).recordingUnread(&a.Incomplete)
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

func (q *Query) form() Form {
	answer := &q.Answer
	return Object(
		Optional("fields", "The arguments, typed like the fields of a source.", declaredFields(&q.Fields)),
		Optional("streams", "Branches of the query. They read the arguments by the query's name, or each other.",
			MapOf(&q.Streams, Identifier, (*Stream).form)),
		atObjectPath(Optional("from", "The stream that gives the answer.", Reference(&answer.From))),
		atObjectPath(Optional("merge", "Streams that together give the answer. Fields match by position.",
			References(&answer.Merge).AtLeast(1, "one stream"))),
		atObjectPath(Optional("join", "Streams whose tuples, paired by key, give the answer.",
			ListOf(&answer.Join, (*JoinSide).form).AtLeast(2, "two streams"))),
		Optional("steps", "The tuples that leave the last step are the result.", ListOf(&answer.Steps, (*Step).form)),
	).Then(func(r *Reader, v *Value) {
		checkAnswer(r, v)
		refuseHeaders(r, v, q.Fields)
	}).With(answerSchema()).recordingUnread(&q.Incomplete)
}

// inputKeys are the ways in which a stream says what it reads.
var inputKeys = []string{"from", "merge", "join"}

// checkAnswer makes sure that a query says in exactly one way what its answer is.
func checkAnswer(r *Reader, query *Value) {
	given := slices.DeleteFunc(slices.Clone(inputKeys), func(key string) bool { return query.Get(key) == nil })
	switch {
	case len(given) > 1:
		r.ReportUnread(query, "%s has both %s and %s; a query has one answer", r.key, given[0], given[1])
	case len(given) == 0 && query.Get("streams") != nil:
		r.ReportUnread(query, "%s has streams, so it needs from, merge or join to say which of them give the answer", r.key)
	case len(given) == 0 && query.Get("steps") == nil:
		r.ReportUnread(query, "%s needs the key %q", r.key, "steps")
	}
}

// answerSchema is checkAnswer in JSON Schema.
func answerSchema() Schema {
	var inputs []Schema
	for _, key := range inputKeys {
		inputs = append(inputs, Schema{"required": []string{key}})
	}
	branches := append(slices.Clone(inputs), Schema{"required": []string{"streams"}})
	return Schema{"oneOf": append(inputs, Schema{"required": []string{"steps"}, "not": Schema{"anyOf": branches}})}
}

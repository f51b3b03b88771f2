package wire

import "encoding/json"

// Plan shows how a topology's streams are divided into stages.
type Plan struct {
	Stages []Stage `json:"stages"`
	Edges  []Edge  `json:"edges"`
	// The names of the sources and streams in each connected part of the topology.
	BatchGroups [][]string `json:"batch_groups"`
	// How each view is kept up to date.
	Views []ViewPlan `json:"views,omitempty" validate:"optional"`
	// The sources that use a connection, and then the sinks.
	Connectors []ConnectorPlan `json:"connectors,omitempty" validate:"optional"`
	// What Spark would run for each source. Present with engine=spark.
	Spark []SparkPlan `json:"spark,omitempty" validate:"optional"`
}

// ConnectorPlan says where a source gets its tuples from, or what a sink delivers.
type ConnectorPlan struct {
	// The name of the source or the sink.
	Name string `json:"name"`
	// The key that declares it in the topology.
	Kind string `json:"kind" enums:"postgres,kafka,verify,webhook"`
	// The name of the server's connection.
	Connection string `json:"connection"`
	// With postgres: the table that the source follows.
	Table string `json:"table,omitempty" validate:"optional"`
	// With kafka: the topic that the source reads.
	Topic string `json:"topic,omitempty" validate:"optional"`
	// With verify: how the source's pushes are signed.
	Scheme string `json:"scheme,omitempty" validate:"optional"`
	// With webhook: the output that the sink delivers, or dead-letters.
	From string `json:"from,omitempty" validate:"optional"`
	// The stage that has the source, or writes the sink's output. Absent for the dead letters.
	Stage *int `json:"stage,omitempty" validate:"optional"`
}

// ViewPlan has a view's operators, each after its inputs. The last keeps the view's rows.
type ViewPlan struct {
	Name      string         `json:"name"`
	Operators []ViewOperator `json:"operators"`
}

// ViewOperator is one operator of a view.
type ViewOperator struct {
	Does string `json:"does"`
	// The positions, from 0, of the operators that it reads.
	Inputs []int `json:"inputs,omitempty" validate:"optional"`
	// What it keeps between batches. Absent if nothing.
	Stores string `json:"stores,omitempty" validate:"optional"`
	// Whether what it keeps grows without end.
	Grows bool `json:"grows,omitempty" validate:"optional"`
}

// Stage is a set of steps that run together, once for each partition.
type Stage struct {
	ID          int `json:"id"`
	Parallelism int `json:"parallelism"`
	// Paths: sources.NAME, streams.NAME for a merge or join, or streams.NAME.steps[I].
	Steps []string `json:"steps"`
}

// Edge is a repartition between two stages.
type Edge struct {
	From     int    `json:"from"`
	To       int    `json:"to"`
	Grouping string `json:"grouping" enums:"shuffle,broadcast,global,batch_global,identity,partition_by,partition"`
	// The fields of a partition_by.
	Key []string `json:"key,omitempty" validate:"optional"`
}

// DryRun is what a topology made of a case's batches.
type DryRun struct {
	Plan     Plan    `json:"plan"`
	Warnings []Fault `json:"warnings"`
	// What the pushes had that was not read: keys that no field takes, and rows that are no tuples.
	Ignored []Fault `json:"ignored"`
	// One for each of the case's batches.
	Batches []DryRunBatch `json:"batches"`
	// Every state's rows after the last batch, by key.
	States map[string][]json.RawMessage `json:"states" swaggertype:"object,array,object"`
	// One for each of the case's queries.
	Queries []DryRunQuery `json:"queries"`
	// Each way in which all this is not what the case expects.
	Differences []string `json:"differences"`
}

// DryRunBatch is what one push added to the feeds.
type DryRunBatch struct {
	// The last of the push's batches.
	BatchID     int64                        `json:"batch_id"`
	Outputs     map[string][]json.RawMessage `json:"outputs" swaggertype:"object,array,object"`
	DeadLetters []DeadLetter                 `json:"dead_letters"`
}

// DryRunQuery is the result of a query after the last batch.
type DryRunQuery struct {
	Name string            `json:"name"`
	Rows []json.RawMessage `json:"rows" swaggertype:"array,object"`
}

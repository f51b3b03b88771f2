package topology

import (
	"slices"

	"github.com/tine-stream/tine/engine/nearest"
)

// stepKinds is the registry of steps.
var stepKinds = []stepKind{
	{"filter", "Keeps the tuples for which the expression is true.", bodyOf[Filter]},
	{"each", "Appends fields. Every expression sees the step's input only.", bodyOf[Each]},
	{"explode", "Emits the tuple once for each element of an array, which it appends.", bodyOf[Explode]},
	{"map", "Replaces all fields with these.", bodyOf[Map]},
	{"project", "Keeps these fields, in this order.", bodyOf[Project]},
	{"drop", "Keeps all the other fields.", bodyOf[Drop]},
	{"call", "Runs a filter or function written in Go and registered with the server.", bodyOf[Call]},
	{"peek", "Writes some tuples to the server's log under this label, and passes all on.", bodyOf[Peek]},
	{"output", "Appends the tuples to a durable feed, and passes them on.", bodyOf[Output]},
	{"repartition", "Moves tuples between partitions.", bodyOf[Repartition]},
	{"partition_by", "Moves tuples so that equal values of these fields meet.", bodyOf[PartitionBy]},
	{"partition", "Moves a tuple to the partition, or the partitions, that the expression gives.", bodyOf[Partition]},
	{"parallelism_hint", "Sets the number of partitions of the stage that it stands in.", bodyOf[ParallelismHint]},
	{"group_by", "Makes the next step work on each group of equal values of these fields.", bodyOf[GroupBy]},
	{"partition_aggregate", "Aggregates each partition of a batch. No tuple moves.", bodyOf[PartitionAggregate]},
	{"aggregate", "Aggregates a batch.", bodyOf[Aggregate]},
	{"persistent_aggregate", "Folds each batch into a state, and passes on the rows that changed.", bodyOf[PersistentAggregate]},
	{"top", "Keeps the first tuples of a batch in some order.", bodyOf[Top]},
	{"partition_persist", "Stores each key's last tuple in a state.", bodyOf[PartitionPersist]},
	{"state_query", "Appends values from a state.", bodyOf[StateQuery]},
	{"dedupe", "Keeps the first tuple of each key, and drops its repeats for a time.", bodyOf[Dedupe]},
	{"window", "Aggregates over several batches, and emits each window when it closes.", bodyOf[Window]},
}

type stepKind struct {
	name, doc string
	newBody   func() Body
}

// Body is what a step says: a pointer to a type such as Filter or Top, or an *Unread.
type Body interface{ form() form }

func bodyOf[T any, B interface {
	*T
	Body
}]() Body {
	return B(new(T))
}

// StateWriter is the body of a step that writes a state.
type StateWriter interface{ Writes() Name }

// Step is a map with one key.
type Step struct {
	// Kind is that key.
	Kind       string
	At         Position
	Body       Body
	Incomplete bool
}

// Unread stands for a step that is unknown.
type Unread struct {
	// State is a state that the step names, and so may be meant to write.
	State string
}

func (u *Unread) form() form {
	return form{read: func(r *reader, v *value) {
		for _, e := range v.entries {
			if e.key.text == "state" {
				u.State = e.value.text
			} else {
				u.form().read(r, e.value)
			}
		}
	}}
}

func (s *Step) form() form {
	return form{read: s.read, schema: func() schema { return schema{"$ref": "#/definitions/step"} }}.notingGaps(&s.Incomplete)
}

func (s *Step) read(r *reader, v *value) {
	s.At, s.Body, r.pinned = v.at(r.path), &Unread{}, true
	if r.steps++; r.steps > r.limits.Steps {
		return
	}
	entries := r.entries(v)
	if len(entries) == 0 {
		r.gap(v, "a step is a map with one key, such as {filter: n > 0}")
		return
	}
	key, body := entries[0].key, entries[0].value
	s.Kind = key.text
	i := slices.IndexFunc(stepKinds, func(kind stepKind) bool { return kind.name == s.Kind })
	switch {
	case len(entries) > 1:
		r.gap(entries[1].key, "a step has one key, and this has %q besides %q; indent it if it belongs to that step, or start a new step with -",
			entries[1].key.text, s.Kind)
		body = v
	case i < 0:
		r.gap(key, "unknown step %q%s", s.Kind, nearest.Hint(s.Kind, keysOf(stepProperties())))
	default:
		s.Body = stepKinds[i].newBody()
	}
	r.atKey(s.Kind, func() { s.Body.form().read(r, body) })
}

// stepProperties has a property for each step.
func stepProperties() []property {
	var properties []property
	for _, kind := range stepKinds {
		properties = append(properties, optional(kind.name, kind.doc, kind.newBody().form()))
	}
	return properties
}

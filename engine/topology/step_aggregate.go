package topology

import "math"

// GroupBy gives the next step its key.
type GroupBy struct{ Fields []Name }

func (g *GroupBy) form() form { return references(&g.Fields).atLeast(1, "one field") }

// PartitionAggregate aggregates within each partition.
type PartitionAggregate struct{ Values []Named[Expression] }

func (a *PartitionAggregate) form() form { return expressions(&a.Values) }

// Aggregate aggregates a batch.
type Aggregate struct{ Values []Named[Expression] }

func (a *Aggregate) form() form { return expressions(&a.Values) }

// PersistentAggregate aggregates all batches into a state.
type PersistentAggregate struct {
	State  Name
	Values []Named[Expression]
	Storage
}

func (a *PersistentAggregate) form() form {
	return stateWriter(&a.State, &a.Storage, required("values", "Expressions over aggregate calls.", expressions(&a.Values)))
}

// Writes returns the state's name.
func (a *PersistentAggregate) Writes() Name { return a.State }

// Top keeps the first N tuples. A name in By that starts with - descends.
type Top struct {
	N  int
	By []Name
}

func (t *Top) form() form {
	return object(
		required("n", "How many tuples to keep.", count(&t.N, math.MaxInt32)),
		required("by", "The fields to order by. Write -FIELD to descend.", references(&t.By).atLeast(1, "one field")),
	)
}

package topology

const mostPartitions = 256

// Repartition moves tuples without looking at them.
type Repartition struct{ Grouping string }

func (p *Repartition) form() form {
	return oneOf(&p.Grouping, "shuffle", "broadcast", "global", "batch_global", "identity")
}

// PartitionBy moves tuples by a hash of some fields.
type PartitionBy struct{ Fields []Name }

func (p *PartitionBy) form() form { return references(&p.Fields).atLeast(1, "one field") }

// Partition moves tuples to where an expression says.
type Partition struct{ Target Expression }

func (p *Partition) form() form { return expression(&p.Target) }

// ParallelismHint asks for a number of partitions.
type ParallelismHint struct{ Partitions int }

func (h *ParallelismHint) form() form { return count(&h.Partitions, mostPartitions) }

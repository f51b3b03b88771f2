package sql

import "slices"

// prune returns a plan in which each relation has only the columns that something reads, and computes no others.
func prune(root *Relation, outputs []ID) *Relation {
	all := root.Relations()
	needed, ops := map[*Relation][]ID{root: outputs}, map[*Relation]Operator{}
	for _, r := range slices.Backward(all) {
		ops[r] = withOnly(r.Op, needed[r])
		for i, input := range r.Inputs {
			needed[input] = unique(append(needed[input], neededOf(ops[r], i, input, needed[r])...))
		}
	}
	pruned := map[*Relation]*Relation{}
	for _, r := range all {
		inputs := mapEach(r.Inputs, func(input *Relation) *Relation { return pruned[input] })
		pruned[r] = &Relation{Op: ops[r], Inputs: inputs, Columns: within(r.Columns, needed[r])}
		switch ops[r].(type) {
		case *Extend, *Window:
			if len(added(ops[r])) == 0 {
				pruned[r] = inputs[0]
			}
		}
	}
	return pruned[root]
}

// neededOf returns the columns of one input that an operator reads, or passes on to something that does.
func neededOf(op Operator, index int, input *Relation, needed []ID) []ID {
	switch op := op.(type) {
	case *Union:
		return op.From[index]
	case *Aggregate:
		needed = nil
	case *Window:
		if op.KeepsAll {
			return input.Columns
		}
	case *Top:
		if op.KeepsAll {
			return input.Columns
		}
	}
	return within(input.Columns, slices.Concat(used(op), needed))
}

// withOnly returns an operator that makes no column but these.
func withOnly(op Operator, needed []ID) Operator {
	made := added(op)
	ifNeeded := func(id ID) ID {
		if slices.Contains(needed, id) {
			return id
		}
		return None
	}
	switch op := op.(type) {
	case *Extend:
		return &Extend{keepNeeded(op.Values, made, needed), within(made, needed)}
	case *Aggregate:
		return &Aggregate{op.Keys, keepNeeded(op.Calls, made, needed), within(made, needed), op.dependent}
	case *Window:
		return &Window{op.Sorting, keepNeeded(op.Calls, made, needed), within(made, needed)}
	case *Union:
		return &Union{mapEach(op.From, func(from []ID) []ID { return keepNeeded(from, made, needed) }), within(made, needed)}
	case *Unnest:
		return &Unnest{op.Array, op.As, ifNeeded(op.Ordinal)}
	case *Top:
		return &Top{op.Sorting, op.Ranking, op.Skip, op.Last, ifNeeded(op.Place)}
	default:
		return op
	}
}

// keepNeeded returns the items whose columns, at the same positions in made, are needed.
func keepNeeded[T any](items []T, made, needed []ID) (kept []T) {
	for i, item := range items {
		if slices.Contains(needed, made[i]) {
			kept = append(kept, item)
		}
	}
	return kept
}

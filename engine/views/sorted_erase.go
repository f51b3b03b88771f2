package views

// This file has the part in an erasure of the operators that keep whole rows in trees.

// erase has remove take the value's rows out of each partition.
func (p *partitions) erase(search *search, remove func(name []byte, edits []entry) error) error {
	op := p.op
	err := p.trees.eachKey(isRoot, func(root []byte) error {
		var matches func(entry) bool
		if _, isErased := search.cutKey(root, op.Partition); isErased || search.looksAt(fieldsOf(op.Order), op.Payload) {
			matches = func(e entry) bool { return isErased || search.isInEntry(e, op.Order, op.Payload) }
		}
		name := nameOfRoot(root)
		return p.trees.erase(name, matches, func(edits []entry) error { return remove(name, edits) })
	})
	if err != nil {
		return err
	}
	return p.out.flush()
}

// erase first empties the backlog, which has rows that the trees lack, and withdrawals of some that they have.
func (s *topOperator) erase() error {
	search := newSearch(s.Context, 0)
	if !search.hasWork {
		return nil
	}
	if err := s.backlog.load(); err != nil {
		return err
	}
	if err := s.backlog.apply(); err != nil {
		return err
	}
	return s.partitions.erase(&search, func(name []byte, edits []entry) error {
		if err := s.read(name, &s.before); err != nil {
			return err
		}
		if err := s.trees.update(name, edits, addCounts); err != nil {
			return err
		}
		if err := s.read(name, &s.after); err != nil {
			return err
		}
		return s.emitDifference(s.before.kept, s.after.kept)
	})
}

// Finish repairs the results of the rows that stay, which may have had the value from their neighbours.
func (s *windowOperator) Finish() error {
	if err := s.partitions.Finish(); err != nil {
		return err
	}
	if search := newSearch(s.Context, 0); search.hasWork {
		return s.erase(&search, s.update)
	}
	return nil
}

func (s *clockOperator) erase() error {
	search := newSearch(s.Context, 0)
	if !search.hasWork {
		return nil
	}
	order := []sortTerm{{field: s.op.Value}}
	matches := func(e entry) bool { return search.isInEntry(e, order, s.op.Payload) }
	return s.trees.erase(clockTree, matches, func(edits []entry) error {
		for _, edit := range edits {
			s.edits.add(append(s.edits.begin(0), edit.key...), edit.value, edit.count)
		}
		return s.flush()
	})
}

// erase has only the tree of expiries to see to. The state's rows that have the value come as changes.
func (s *mirrorOperator) erase() error {
	e := s.Batch().Erasure
	if e == nil || s.Counts.In == 0 && len(e.In(s.Node.Inputs[0].From)) == 0 {
		return nil
	}
	return s.trees.erase(expiryTree, nil, nil)
}

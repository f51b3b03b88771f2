package views

// erase removes the groups whose key has the value, and takes it out of the bags of the others. Their counts and sums stay
// as they are, but for those of distinct values.
func (s *aggregateOperator) erase() error {
	search := newSearch(s.Context, 0)
	if !search.hasWork || len(s.op.Bags) == 0 && !search.looksAt(s.op.Key) {
		return nil
	}
	// After the group's key, a head has a part of 0. A page has its bag's part, and then its number.
	chooses := func(key []byte) bool {
		rest, isErased := search.cutKey(key, s.op.Key)
		return isRoot(key) && (isErased || len(rest) > 1)
	}
	return s.trees.eachKey(chooses, func(key []byte) error {
		rest, isErased := search.cutKey(key, s.op.Key)
		group, r := key[:len(key)-len(rest)], reader(rest)
		switch part := r.number(); {
		case part == 0:
			return s.removeHead(key, group)
		case isErased:
			name := nameOfRoot(key)
			return s.trees.erase(name, func(entry) bool { return true }, func(edits []entry) error { return s.trees.update(name, edits, addCounts) })
		default:
			return s.eraseFromBag(&search, nameOfRoot(key), group, part-1)
		}
	})
}

func (s *aggregateOperator) removeHead(key, group []byte) error {
	head, err := s.trees.get(s.Ctx(), key)
	switch {
	case head == nil:
		return err
	case s.op.Grows:
		return s.trees.put(key, nil)
	}
	s.groups.Add(group)
	s.openGroup(nil)
	r := reader(head)
	s.rows[0] = -r.signed()
	return s.flush()
}

func (s *aggregateOperator) eraseFromBag(search *search, name, group []byte, index int) error {
	b := &s.op.Bags[index]
	var matches func(entry) bool
	if search.looksAt(fieldsOf(b.order), b.fields) {
		// An entry's key starts with its sort key in both kinds of bag.
		matches = func(e entry) bool { return search.isInSortKey(e.key, b.order) || search.isInRow(b.rowOf(e), b.fields) }
	}
	return s.trees.erase(name, matches, func(edits []entry) error {
		s.groups.Add(group)
		s.openGroup(nil)
		for _, edit := range edits {
			s.edits.add(append(s.edits.begin(index), edit.key...), edit.value, edit.count)
		}
		return s.flush()
	})
}

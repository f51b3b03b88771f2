package column

// Keep moves the elements at these ascending positions to the front, and drops the others. It works in place, since
// fresh memory costs a page fault for every few rows. It does allocate if over half of the old memory would be unused.
func Keep[T any](values []T, kept []int32) []T {
	if len(values) == 0 {
		return values
	}
	gather(values, values, kept)
	return fit(values[:len(kept)])
}

// Reserve is slices.Grow for an array that may come to hold millions of rows. append would grow that by a quarter at a
// time, and clear the new part at once. Copying and page faults then took a fifth of the sliding benchmark's time.
func Reserve[T any](values []T, n int) []T {
	if len(values)+n <= cap(values) {
		return values
	}
	return append(make([]T, 0, max(len(values)+n, len(values)*3/2)), values...)
}

func fit[T any](values []T) []T {
	if 2*len(values) >= cap(values) {
		return values
	}
	return append(make([]T, 0, len(values)*3/2), values...)
}

// Keep drops all but these rows, which must be in ascending order. Every row must be defined or null.
func (v *Vector) Keep(kept []int32) {
	if v.Type.Layout() >= InData {
		fresh := NewVector(v.Type)
		fresh.Spans, fresh.Data = make([]Span, 0, len(kept)*3/2), make([]byte, 0, len(v.Data)*len(kept)/max(v.Len(), 1)*3/2)
		fresh.AppendRows(v, kept)
		fresh.compactSize = fresh.Size()
		*v = *fresh
		return
	}
	v.Nulls, v.Ints, v.Floats, v.Decimals = Keep(v.Nulls, kept), Keep(v.Ints, kept), Keep(v.Floats, kept), Keep(v.Decimals, kept)
}

// Keep drops all but the keys with these ascending ids, and renumbers them from 0 in that order. It hashes no key again.
func (s *KeySet) Keep(kept []int32) {
	tags := make([]uint32, s.Len())
	for _, entry := range s.slots {
		if entry != 0 {
			tags[uint32(entry)-1] = uint32(entry >> 32)
		}
	}
	s.records = Keep(s.records, kept)
	s.packLongKeys()
	clear(s.slots)
	if len(s.slots) > 6*len(kept) {
		s.slots = nil
		s.Reserve(len(kept) / 2)
	}
	for id, old := range kept {
		s.place(uint64(tags[old])<<32 | uint64(id+1))
	}
}

// packLongKeys closes the gaps between long keys, which lie in the order of their ids.
func (s *KeySet) packLongKeys() {
	long := s.long[:0]
	for i := range s.records {
		if r := &s.records[i]; r[recordBytes-1] == longKey {
			start := len(long)
			long = append(long, s.long[r.word(0):r.word(1)]...)
			r.setWords(uint64(start), uint64(len(long)), longKey<<56)
		}
	}
	s.long = fit(long)
}

package codec

// matchPaths gives each field that no title names the column whose title is the field's path, if that is one key.
// So a column can be read whose title is too long to be a field's name.
func (r *reader) matchPaths(h *header, matches []match) {
	for position, title := range h.titles {
		key, match := r.root.names.find([]byte(title))
		if match == noMatch {
			continue
		}
		for _, field := range r.root.byKey[key].fields {
			if len(r.fields[field].Path) == 1 && matches[field] == noMatch {
				h.columns[field], matches[field] = position, match
			}
		}
	}
}

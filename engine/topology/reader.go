package topology

import (
	"strconv"
	"strings"
	"unicode"
)

// reader knows where in the document the forms are, and gathers their faults.
type reader struct {
	limits Limits
	faults Faults
	steps  int
	// gaps counts the faults that leave a part of the document unread.
	gaps int

	path string
	// key says in a message which value is being read.
	key string
	// pinned stops the path from growing: the faults inside a step have the step's path.
	pinned bool
}

func (r *reader) fault(v *value, format string, args ...any) {
	r.faults.Add(v.at(r.path), format, args...)
}

// gap is fault, for one that leaves something unread.
func (r *reader) gap(v *value, format string, args ...any) {
	r.gaps++
	r.fault(v, format, args...)
}

// expect reports whether ok holds, and notes what the value should have been if not.
func (r *reader) expect(ok bool, v *value, what string) bool {
	if !ok {
		r.gap(v, "%s must be %s, not %s", r.key, what, v)
	}
	return ok
}

// descend runs read with the reader at a part of its present value.
func (r *reader) descend(segment, key string, read func()) {
	path, outerKey, pinned := r.path, r.key, r.pinned
	if !pinned {
		r.path = strings.TrimPrefix(path+segment, ".")
	}
	r.key = key
	read()
	r.path, r.key, r.pinned = path, outerKey, pinned
}

func (r *reader) atKey(key string, read func()) {
	key = clip(key, 2*longestFieldName)
	segment := "." + key
	if strings.ContainsFunc(key, unicode.IsControl) {
		segment = "." + strconv.Quote(key)
	}
	r.descend(segment, strconv.Quote(key), read)
}

// entries returns a map's entries without the repeated keys, and the pieces of expressions that YAML took for keys.
func (r *reader) entries(v *value) []entry {
	r.rejoinExpressions(v)
	return r.uniqueEntries(v)
}

func (r *reader) uniqueEntries(v *value) []entry {
	first := make(map[string]*value, len(v.entries))
	unique := v.entries[:0]
	for _, e := range v.entries {
		if earlier := first[e.key.text]; earlier != nil {
			r.fault(e.key, "the key %q is repeated; it is on line %d already", e.key.text, earlier.line)
			continue
		}
		first[e.key.text] = e.key
		unique = append(unique, e)
	}
	v.entries = unique
	return unique
}

// refuseNUL reports whether a scalar is free of the one character that Postgres cannot store.
func (r *reader) refuseNUL(v *value) bool {
	if strings.Contains(v.text, "\x00") {
		r.gap(v, "%s has the character U+0000, which cannot be stored", v)
		return false
	}
	return true
}

// text returns a scalar as it is written, whatever YAML would take it for.
func (r *reader) text(v *value, what string) (string, bool) {
	if !r.expect(v.isScalar() && !v.isBlank(), v, what) || !r.refuseNUL(v) {
		return "", false
	}
	v.kind = textKind
	return v.text, true
}

// json returns a value whose form is the user's own.
func (r *reader) json(v *value) []byte {
	r.checkJSON(v)
	return v.appendJSON(nil)
}

func (r *reader) checkJSON(v *value) {
	r.refuseNUL(v)
	for _, item := range v.items {
		r.checkJSON(item)
	}
	for _, e := range r.uniqueEntries(v) {
		r.refuseNUL(e.key)
		r.checkJSON(e.value)
	}
}

package topology

import (
	"strconv"
	"strings"
	"unicode"
)

// Reader knows where in the document the forms are, and gathers their faults.
type Reader struct {
	kinds  []StepKind
	limits Limits
	faults Faults
	steps  int
	// unread counts the faults that leave a part of the document unread.
	unread int

	path string
	// key says in a message which value is being read.
	key string
	// keepsPath stops the path from growing: the faults inside a step have the step's path.
	keepsPath bool
}

func (r *Reader) Report(v *Value, format string, args ...any) {
	r.faults.Add(v.at(r.path), format, args...)
}

// ReportUnread is fault, for one that leaves something unread.
func (r *Reader) ReportUnread(v *Value, format string, args ...any) {
	r.unread++
	r.Report(v, format, args...)
}

// expect reports whether ok holds, and notes what the value should have been if not.
func (r *Reader) expect(ok bool, v *Value, what string) bool {
	if !ok {
		r.ReportUnread(v, "%s must be %s, not %s", r.key, what, v)
	}
	return ok
}

// descend runs read with the reader at a part of its present value.
func (r *Reader) descend(segment, key string, read func()) {
	path, outerKey, pinned := r.path, r.key, r.keepsPath
	if !pinned {
		r.path = strings.TrimPrefix(path+segment, ".")
	}
	r.key = key
	read()
	r.path, r.key, r.keepsPath = path, outerKey, pinned
}

func (r *Reader) atKey(key string, read func()) {
	key = clip(key, 2*longestFieldName)
	segment := "." + key
	if strings.ContainsFunc(key, unicode.IsControl) {
		segment = "." + strconv.Quote(key)
	}
	r.descend(segment, strconv.Quote(key), read)
}

// entries returns a map's entries without the repeated keys, and the pieces of expressions that YAML took for keys.
func (r *Reader) entries(v *Value) []entry {
	r.rejoinExpressions(v)
	return r.uniqueEntries(v)
}

func (r *Reader) uniqueEntries(v *Value) []entry {
	first := make(map[string]*Value, len(v.entries))
	unique := v.entries[:0]
	for _, e := range v.entries {
		if earlier := first[e.key.text]; earlier != nil {
			r.Report(e.key, "the key %q is repeated; it is on line %d already", e.key.text, earlier.line)
			continue
		}
		first[e.key.text] = e.key
		unique = append(unique, e)
	}
	v.entries = unique
	return unique
}

// refuseNUL reports whether a scalar is free of the one character that Postgres cannot store.
func (r *Reader) refuseNUL(v *Value) bool {
	if strings.Contains(v.text, "\x00") {
		r.ReportUnread(v, "%s has the character U+0000, which cannot be stored", v)
		return false
	}
	return true
}

// text returns a scalar as it is written, whatever YAML would take it for.
func (r *Reader) text(v *Value, what string) (string, bool) {
	if !r.expect(v.isScalar() && !v.isBlank(), v, what) || !r.refuseNUL(v) {
		return "", false
	}
	v.kind = textKind
	return v.text, true
}

// json returns a value whose form is the user's own.
func (r *Reader) json(v *Value) []byte {
	r.checkJSON(v)
	return v.appendJSON(nil)
}

func (r *Reader) checkJSON(v *Value) {
	r.refuseNUL(v)
	for _, item := range v.items {
		r.checkJSON(item)
	}
	for _, e := range r.uniqueEntries(v) {
		r.refuseNUL(e.key)
		r.checkJSON(e.value)
	}
}

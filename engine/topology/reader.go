package topology

import (
	"strconv"
	"strings"
	"unicode"
)

// Reader keeps track of the place in the document that forms are reading, and collects the mistakes that they find.
type Reader struct {
	document    []byte
	kinds       []StepKind
	limits      Limits
	diagnostics Diagnostics
	steps       int
	// unread counts the mistakes that leave a part of the document unread.
	unread int

	path string
	// key says in a message which value is being read.
	key string
	// keepsPath stops the path from growing, so that all mistakes inside a step have the step's path.
	keepsPath bool
	// inTableSource says that the source which is being read follows a table.
	inTableSource bool
}

// Report notes a mistake in a value that could still be read.
func (r *Reader) Report(v *Value, format string, args ...any) {
	r.diagnostics.Add(v.at(r.path), format, args...)
}

// ReportUnread notes a mistake that leaves the value missing or unusable. Checks that would only repeat it are skipped.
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
	path, outerKey, keepsPath := r.path, r.key, r.keepsPath
	if !keepsPath {
		r.path = strings.TrimPrefix(path+segment, ".")
	}
	r.key = key
	read()
	r.path, r.key, r.keepsPath = path, outerKey, keepsPath
}

func (r *Reader) atKey(key string, read func()) {
	key = shorten(key, 2*maxFieldNameBytes)
	segment := "." + key
	if strings.ContainsFunc(key, unicode.IsControl) {
		segment = "." + strconv.Quote(key)
	}
	r.descend(segment, strconv.Quote(key), read)
}

// entries returns a map's entries, without repeated keys and without the parts of expressions that YAML took for keys.
func (r *Reader) entries(v *Value) []entry {
	r.reportSplitExpressions(v)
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

// checkNoNUL reports whether a scalar is free of U+0000, the one character that Postgres cannot store.
func (r *Reader) checkNoNUL(v *Value) bool {
	if strings.Contains(v.text, "\x00") {
		r.ReportUnread(v, "%s has the character U+0000, which cannot be stored", v)
		return false
	}
	return true
}

// text returns a scalar as it is written, whatever YAML would take it for.
func (r *Reader) text(v *Value, what string) (string, bool) {
	if !r.expect(v.isScalar() && !v.isBlank(), v, what) || !r.checkNoNUL(v) {
		return "", false
	}
	v.kind = textKind
	return v.text, true
}

// json returns, as JSON, a value that may have any shape.
func (r *Reader) json(v *Value) []byte {
	r.checkJSON(v)
	return v.appendJSON(nil)
}

func (r *Reader) checkJSON(v *Value) {
	r.checkNoNUL(v)
	for _, item := range v.items {
		r.checkJSON(item)
	}
	for _, e := range r.uniqueEntries(v) {
		r.checkNoNUL(e.key)
		r.checkJSON(e.value)
	}
}

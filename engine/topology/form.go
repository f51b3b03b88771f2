package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
)

// form says how one part of a document is written. The parser and the JSON Schema both follow from it, so they
// cannot disagree. A form is bound to the variable that it reads into.
type form struct {
	read   func(*reader, *value)
	schema func() schema
	// takesNull says that the word null is a value here, and does not stand for a key left out.
	takesNull bool
}

// then adds a check that runs once the value is read with nothing missing.
func (f form) then(check func(*reader, *value)) form {
	read := f.read
	f.read = func(r *reader, v *value) {
		gaps := r.gaps
		if read(r, v); r.gaps == gaps {
			check(r, v)
		}
	}
	return f
}

// with adds keywords to the schema.
func (f form) with(keywords schema) form {
	plain := f.schema
	f.schema = func() schema { return plain().with(keywords) }
	return f
}

// atLeast makes a list or map need this many elements.
func (f form) atLeast(n int, what string) form {
	plain := f.schema
	f.schema = func() schema {
		s := plain()
		if s["type"] == "array" {
			return s.with(schema{"minItems": n})
		}
		return s.with(schema{"minProperties": n})
	}
	return f.then(func(r *reader, v *value) {
		if len(v.items)+len(v.entries) < n {
			r.gap(v, "%s needs at least %s", r.key, what)
		}
	})
}

// exactlyOne makes an object need one of these keys, and no more.
func (f form) exactlyOne(keys ...string) form {
	var choices []schema
	for _, key := range keys {
		choices = append(choices, schema{"required": []string{key}})
	}
	return f.with(schema{"oneOf": choices}).then(func(r *reader, v *value) {
		if given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return v.get(key) == nil }); len(given) != 1 {
			r.gap(v, "%s needs exactly one of %s", r.key, strings.Join(keys, ", "))
		}
	})
}

// property is one key of an object.
type property struct {
	key, doc string
	form     form
	required bool
	// pinned gives the faults in the value the path of the object, as a plan names it.
	pinned bool
}

func required(key, doc string, f form) property {
	return property{key: key, doc: doc, form: f, required: true}
}

func optional(key, doc string, f form) property { return property{key: key, doc: doc, form: f} }

func pinned(p property) property {
	p.pinned = true
	return p
}

func (p property) isLeftOut(v *value) bool {
	return !p.required && (v.isBlank() || v.kind == nullKind && !p.form.takesNull)
}

// object is a map with fixed keys.
func object(properties ...property) form {
	return form{
		read: func(r *reader, v *value) {
			if r.expect(v.kind == mapKind, v, "a map") {
				readObject(r, v, properties)
			}
		},
		schema: func() schema { return objectSchema(properties) },
	}
}

func readObject(r *reader, v *value, properties []property) {
	var kept []entry
	misspelled := false
	for _, e := range r.entries(v) {
		i := slices.IndexFunc(properties, func(p property) bool { return p.key == e.key.text })
		switch {
		case i < 0:
			misspelled = true
			r.gap(e.key, "unknown key %q%s", e.key.text, nearest.Hint(e.key.text, keysOf(properties)))
		case properties[i].isLeftOut(e.value):
			continue
		case properties[i].pinned:
			r.descend("", strconv.Quote(e.key.text), func() {
				r.pinned = true
				properties[i].form.read(r, e.value)
			})
		default:
			r.atKey(e.key.text, func() { properties[i].form.read(r, e.value) })
		}
		kept = append(kept, e)
	}
	v.entries = kept
	if misspelled {
		return // a missing key is most likely the misspelled one
	}
	for _, p := range properties {
		if p.required && v.get(p.key) == nil {
			r.gap(v, "%s needs the key %q", r.key, p.key)
		}
	}
}

func keysOf(properties []property) []string {
	var keys []string
	for _, p := range properties {
		keys = append(keys, p.key)
	}
	return keys
}

// listOf is a list whose items all have one form.
func listOf[T any](dst *[]T, item func(*T) form) form {
	return form{
		read: func(r *reader, v *value) {
			if !r.expect(v.kind == listKind, v, "a list") {
				return
			}
			*dst = make([]T, len(v.items))
			for i, element := range v.items {
				r.descend(fmt.Sprintf("[%d]", i), "an item of "+r.key, func() { item(&(*dst)[i]).read(r, element) })
			}
		},
		schema: func() schema { return schema{"type": "array", "items": item(new(T)).schema()} },
	}
}

// Named is an entry of a map whose keys are the user's.
type Named[T any] struct {
	Name  Name
	Value T
}

// mapOf is a map from the user's names to values of one form. It keeps their order.
func mapOf[T any](dst *[]Named[T], key func(*Name) form, element func(*T) form) form {
	return form{
		read: func(r *reader, v *value) {
			if !r.expect(v.kind == mapKind, v, "a map") {
				return
			}
			*dst = make([]Named[T], len(r.entries(v)))
			for i, e := range v.entries {
				r.atKey(e.key.text, func() {
					key(&(*dst)[i].Name).read(r, e.key)
					element(&(*dst)[i].Value).read(r, e.value)
				})
			}
		},
		schema: func() schema {
			return schema{"type": "object", "propertyNames": key(new(Name)).schema(), "additionalProperties": element(new(T)).schema()}
		},
	}
}

// notingGaps sets incomplete if a fault leaves a part of the value unread. That goes no further up.
func (f form) notingGaps(incomplete *bool) form {
	read := f.read
	f.read = func(r *reader, v *value) {
		gaps := r.gaps
		read(r, v)
		*incomplete, r.gaps = r.gaps > gaps, gaps
	}
	return f
}

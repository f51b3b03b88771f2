package topology

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/nearest"
)

// Form says how one part of a document is written. The parser and the JSON Schema both follow from it, so they cannot
// disagree. A form is bound to the variable that it reads into, and small forms make larger ones:
//
//	Object(Required("n", "How many tuples to keep.", Count(&step.N, 100)))
type Form struct {
	read   func(*Reader, *Value)
	schema func() Schema
	// takesNull says that the word null is a value here, and does not stand for a key left out.
	takesNull bool
}

// Then adds a check, which runs after the value has been read, unless a part of it was missing or unreadable.
func (f Form) Then(check func(*Reader, *Value)) Form {
	read := f.read
	f.read = func(r *Reader, v *Value) {
		before := r.unread
		read(r, v)
		if r.unread == before {
			check(r, v)
		}
	}
	return f
}

// With adds keywords to the schema.
func (f Form) With(keywords Schema) Form {
	plain := f.schema
	f.schema = func() Schema { return plain().with(keywords) }
	return f
}

// AtLeast makes a list or map need this many elements.
func (f Form) AtLeast(n int, what string) Form {
	plain := f.schema
	f.schema = func() Schema {
		s := plain()
		if s["type"] == "array" {
			return s.with(Schema{"minItems": n})
		}
		return s.with(Schema{"minProperties": n})
	}
	return f.Then(func(r *Reader, v *Value) {
		if len(v.items)+len(v.entries) < n {
			r.ReportUnread(v, "%s needs at least %s", r.key, what)
		}
	})
}

// ExactlyOne makes an object need one of these keys, and no more.
func (f Form) ExactlyOne(keys ...string) Form {
	var choices []Schema
	for _, key := range keys {
		choices = append(choices, Schema{"required": []string{key}})
	}
	return f.With(Schema{"oneOf": choices}).Then(func(r *Reader, v *Value) {
		if given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return v.Get(key) == nil }); len(given) != 1 {
			r.ReportUnread(v, "%s needs exactly one of %s", r.key, strings.Join(keys, ", "))
		}
	})
}

// Property is one key of an object.
type Property struct {
	key, doc string
	form     Form
	required bool
	// keepsPath gives mistakes in the value the path of the object itself. A plan names a merge or a join by its
	// stream's path.
	keepsPath bool
}

// Required is a key that must be given. Its doc goes into the JSON Schema.
func Required(key, doc string, f Form) Property {
	return Property{key: key, doc: doc, form: f, required: true}
}

// Optional is a key that may be left out, which leaves its variable as it was.
func Optional(key, doc string, f Form) Property { return Property{key: key, doc: doc, form: f} }

func atObjectPath(p Property) Property {
	p.keepsPath = true
	return p
}

func (p Property) isLeftOut(v *Value) bool {
	return !p.required && (v.isBlank() || v.kind == nullKind && !p.form.takesNull)
}

// Object is a map with fixed keys.
func Object(properties ...Property) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			if r.expect(v.kind == mapKind, v, "a map") {
				readObject(r, v, properties)
			}
		},
		schema: func() Schema { return objectSchema(properties) },
	}
}

func readObject(r *Reader, v *Value, properties []Property) {
	var kept []entry
	misspelled := false
	for _, e := range r.entries(v) {
		i := slices.IndexFunc(properties, func(p Property) bool { return p.key == e.key.text })
		switch {
		case i < 0:
			misspelled = true
			r.ReportUnread(e.key, "unknown key %q%s", e.key.text, nearest.Hint(e.key.text, keysOf(properties)))
		case properties[i].isLeftOut(e.value):
			continue
		case properties[i].keepsPath:
			r.descend("", strconv.Quote(e.key.text), func() {
				r.keepsPath = true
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
		if p.required && v.Get(p.key) == nil {
			r.ReportUnread(v, "%s needs the key %q", r.key, p.key)
		}
	}
}

func keysOf(properties []Property) []string {
	var keys []string
	for _, p := range properties {
		keys = append(keys, p.key)
	}
	return keys
}

// ListOf is a list whose items all have one form.
func ListOf[T any](dst *[]T, item func(*T) Form) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			if !r.expect(v.kind == listKind, v, "a list") {
				return
			}
			*dst = make([]T, len(v.items))
			for i, element := range v.items {
				r.descend(fmt.Sprintf("[%d]", i), "an item of "+r.key, func() { item(&(*dst)[i]).read(r, element) })
			}
		},
		schema: func() Schema { return Schema{"type": "array", "items": item(new(T)).schema()} },
	}
}

// Named is an entry of a map whose keys are the user's.
type Named[T any] struct {
	Name  Name
	Value T
}

// MapOf is a map from the user's names to values of one form. It keeps their order.
func MapOf[T any](dst *[]Named[T], key func(*Name) Form, element func(*T) Form) Form {
	return Form{
		read: func(r *Reader, v *Value) {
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
		schema: func() Schema {
			return Schema{"type": "object", "propertyNames": key(new(Name)).schema(), "additionalProperties": element(new(T)).schema()}
		},
	}
}

// recordingUnread sets incomplete if a mistake leaves a part of the value unread. The values around it still count as
// completely read, so that their own checks run.
func (f Form) recordingUnread(incomplete *bool) Form {
	read := f.read
	f.read = func(r *Reader, v *Value) {
		before := r.unread
		read(r, v)
		*incomplete, r.unread = r.unread > before, before
	}
	return f
}

// JSONObject is a map of settings whose keys and values are the user's own. It is decoded as encoding/json would.
func JSONObject[M ~map[string]any](dst *M) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			if !r.expect(v.kind == mapKind, v, "a map") {
				return
			}
			if err := json.Unmarshal(r.json(v), dst); err != nil {
				r.ReportUnread(v, "the config cannot be read: %v", err)
			}
		},
		schema: func() Schema { return Schema{"type": "object"} },
	}
}

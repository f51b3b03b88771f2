package topology

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
)

var (
	typeNames = []string{"text", "int", "float", "decimal", "bool", "timestamp", "json"}
	orNull    = regexp.MustCompile(`(?i)\s+or\s+null\s*$`)
)

// typeName is a type, which may end in "or null". One that cannot be read stays column.Unknown.
func typeName(dst *column.Type, nullable *bool) form {
	return form{
		read: func(r *reader, v *value) {
			if !v.isScalar() || v.isBlank() {
				r.fault(v, "%s must be a type such as text or int, not %s", r.key, v)
				return
			}
			name := orNull.ReplaceAllLiteralString(v.text, "")
			t, ok := column.ParseType(name)
			if !ok {
				r.fault(v, "unknown type %s%s", v, typeHint(name))
				return
			}
			*dst, *nullable = t, name != v.text
		},
		schema: func() schema { return schema{"type": "string", "examples": typeExamples()} },
	}
}

func typeHint(name string) string {
	if first, _, more := strings.Cut(strings.TrimSpace(name), " "); more {
		name = first
	}
	if _, ok := column.ParseType(name); ok {
		return fmt.Sprintf(`; write %q, "%[1]s array" or "%[1]s or null"`, name)
	}
	return nearest.Hint(name, typeNames)
}

func typeExamples() []string {
	var examples []string
	for _, name := range typeNames {
		examples = append(examples, name, name+" or null", name+" array")
	}
	return examples
}

// valueType is the type of something computed, which can always be null.
func valueType(dst *column.Type) form { return typeName(dst, new(bool)) }

// declaredField is a field of a source, or an argument of a query: a type, or the long form.
func declaredField(dst *codec.Field) form {
	var fallback *value
	short := typeName(&dst.Type, &dst.Nullable)
	long := object(
		required("type", "The field's type. Unless it ends in \"or null\", a tuple must have the field.", short),
		optional("path", "Where the value is in nested JSON, such as meta.tags[0].", parsedText(&dst.Path, codec.ParsePath)),
		optional("format", "How a timestamp is written: unix, unix_ms, unix_us, unix_ns or a strftime pattern.", parsedText(&dst.Format, codec.ParseTimeFormat)),
		optional("zone", "The IANA zone of times that carry none.", parsedText(&dst.Zone, codec.LoadZone)),
		optional("default", "Stands in for a missing or null value.", form{
			read:   func(_ *reader, v *value) { fallback = v },
			schema: func() schema { return schema{} },
		}),
	).then(func(r *reader, v *value) {
		if dst.Type.Kind == column.Unknown {
			return
		}
		for _, key := range []string{"format", "zone"} {
			if given := v.get(key); given != nil && dst.Type.Kind != column.Timestamp {
				r.fault(given, "%q is for timestamps, and this field is %s", key, dst.Type)
			}
		}
		if fallback != nil {
			r.readDefault(dst, fallback)
		}
	})
	return form{
		read: func(r *reader, v *value) {
			if v.kind == mapKind {
				// The field's name is known whatever is wrong in here, so later checks miss nothing.
				long.notingGaps(new(bool)).read(r, v)
			} else {
				short.read(r, v)
			}
		},
		schema: func() schema { return schema{"anyOf": []schema{short.schema(), long.schema()}} },
	}
}

func (r *reader) readDefault(field *codec.Field, v *value) {
	if field.Type.Is(column.Text) && v.isScalar() && v.literal != v.text {
		v.kind = textKind // 007 stays as written
	}
	faults := len(r.faults)
	text := r.json(v)
	if len(r.faults) > faults {
		return
	}
	parsed := column.NewVector(field.Type)
	if err := codec.ParseJSONValue(*field, text, parsed); err != nil {
		r.fault(v, "the default does not fit the field: %v", err)
		return
	}
	field.Default = parsed
}

// declaredFields leaves a field whose type has a fault of kind column.Unknown.
func declaredFields(dst *[]codec.Field) form {
	var named []Named[codec.Field]
	return mapOf(&named, fieldName, declaredField).then(func(*reader, *value) {
		for _, field := range named {
			field.Value.Name = field.Name.Text
			*dst = append(*dst, field.Value)
		}
	})
}

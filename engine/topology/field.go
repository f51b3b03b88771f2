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
	typeNames = []string{"text", "int", "float", "decimal", "bool", "timestamp", "date", "json"}
	orNull    = regexp.MustCompile(`(?i)\s+or\s+null\s*$`)
)

// typeName is a type, which may end in "or null". One that cannot be read stays column.Unknown.
func typeName(dst *column.Type, nullable *bool) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			if !v.isScalar() || v.isBlank() {
				r.Report(v, "%s must be a type such as text or int, not %s", r.key, v)
				return
			}
			name := orNull.ReplaceAllLiteralString(v.text, "")
			t, ok := column.ParseType(name)
			if !ok {
				r.Report(v, "unknown type %s%s", v, typeHint(name))
				return
			}
			*dst, *nullable = t, name != v.text
		},
		schema: func() Schema { return Schema{"type": "string", "examples": typeExamples()} },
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

// ValueType is the type of something computed, which can always be null.
func ValueType(dst *column.Type) Form { return typeName(dst, new(bool)) }

// declaredField is a field of a source, or an argument of a query: a type, or the long form.
func declaredField(dst *codec.Field) Form {
	var fallback *Value
	short := typeName(&dst.Type, &dst.Nullable)
	long := Object(
		Required("type", "The field's type. Unless it ends in \"or null\", a tuple must have the field.", short),
		Optional("path", "Where the value is in nested JSON, such as meta.tags[0].", parsedText(&dst.Path, codec.ParsePath)),
		Optional("header", "The header of the push's request, or of the Kafka record, that has the value, such as ce-id.", parsedText(&dst.Header, codec.ParseHeaderName)),
		Optional("format", "How a timestamp or a date is written: unix, unix_ms, unix_us, unix_ns or a strftime pattern.", parsedText(&dst.Format, codec.ParseTimeFormat)),
		Optional("zone", "The IANA zone of times that carry none.", Zone(&dst.Zone)),
		Optional("default", "Stands in for a missing or null value.", Form{
			read:   func(_ *Reader, v *Value) { fallback = v },
			schema: func() Schema { return Schema{} },
		}),
	).Then(func(r *Reader, v *Value) {
		if dst.Header != "" && dst.Path != nil {
			r.Report(v.Get("header"), `a field comes from one place, and this one has both "path" and "header"`)
		}
		if dst.Type.Kind == column.Unknown {
			return
		}
		if given := v.Get("format"); given != nil && !dst.Type.HoldsTimes() {
			r.Report(given, `"format" is for timestamps and dates, and this field is %s`, dst.Type)
		}
		if given := v.Get("zone"); given != nil && dst.Type.Kind != column.Timestamp {
			r.Report(given, `"zone" is for timestamps, and this field is %s`, dst.Type)
		}
		if fallback != nil {
			r.readDefault(dst, fallback)
		}
	})
	return Form{
		read: func(r *Reader, v *Value) {
			if v.kind == mapKind {
				// The field's name is known whatever is wrong in here, so later checks miss nothing.
				long.recordingUnread(new(bool)).read(r, v)
			} else {
				short.read(r, v)
			}
		},
		schema: func() Schema { return Schema{"anyOf": []Schema{short.schema(), long.schema()}} },
	}
}

func (r *Reader) readDefault(field *codec.Field, v *Value) {
	if field.Type.Is(column.Text) && v.isScalar() && v.literal != v.text {
		v.kind = textKind // 007 stays as written
	}
	diagnostics := len(r.diagnostics)
	text := r.json(v)
	if len(r.diagnostics) > diagnostics {
		return
	}
	parsed := column.NewVector(field.Type)
	if err := codec.ParseJSONValue(*field, text, parsed); err != nil {
		r.Report(v, "the default does not fit the field: %v", err)
		return
	}
	field.Default = parsed
}

// declaredFields is a map of declaredField. A field whose type cannot be read is kept, with the kind column.Unknown.
func declaredFields(dst *[]codec.Field) Form {
	var named []Named[codec.Field]
	return MapOf(&named, FieldName, declaredField).Then(func(*Reader, *Value) {
		for _, field := range named {
			field.Value.Name = field.Name.Text
			*dst = append(*dst, field.Value)
		}
	})
}

// refuseHeaders reports the fields that come from a header, in a query.
func refuseHeaders(r *Reader, owner *Value, fields []codec.Field) {
	for _, field := range fields {
		if field.Header != "" {
			r.Report(owner.Get("fields").Get(field.Name).Get("header"), `"header" is for the headers of a push, and a query gets no pushes`)
		}
	}
}

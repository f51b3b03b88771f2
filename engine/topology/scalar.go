package topology

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/nearest"
)

// Name is a name and where it stands. Its Text is empty if the name is missing or could not be read.
type Name struct {
	Text string
	At   Position
}

const longestFieldName = 63

var (
	identifierPattern  = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,47}$`)
	reservedFieldNames = []string{"_batch_id", "_key"}
)

// IsName reports whether a topology, or anything in one but a field, can have this name.
func IsName(text string) bool { return identifierPattern.MatchString(text) }

// reference is the name of something that is declared elsewhere, where its spelling is checked.
func reference(dst *Name) form {
	return form{
		read: func(r *reader, v *value) {
			text, ok := r.text(v, "a name")
			if ok && text == "" {
				r.gap(v, "a name cannot be empty")
			}
			*dst = Name{text, v.at(r.path)}
		},
		schema:    func() schema { return schema{"type": anyScalar} },
		takesNull: true,
	}
}

func references(dst *[]Name) form { return listOf(dst, reference) }

// identifier declares the name of a topology, source, stream, state, output or query.
func identifier(dst *Name) form {
	return reference(dst).with(schema{"pattern": identifierPattern.String()}).then(func(r *reader, v *value) {
		if !IsName(dst.Text) {
			r.fault(v, "the name %q must start with a letter from a to z, and have at most 48 of those, digits, _ and -", dst.Text)
		}
	})
}

// fieldName declares the name of a field.
func fieldName(dst *Name) form {
	keywords := schema{"minLength": 1, "maxLength": longestFieldName, "not": schema{"enum": reservedFieldNames}}
	return reference(dst).with(keywords).then(func(r *reader, _ *value) { CheckFieldName(*dst, &r.faults) })
}

// CheckFieldName adds a fault if no field can have this name.
func CheckFieldName(name Name, faults *Faults) {
	if len(name.Text) > longestFieldName {
		faults.Add(name.At, "the field name %q has %d bytes; the most is %d", name.Text, len(name.Text), longestFieldName)
	}
	if slices.Contains(reservedFieldNames, name.Text) {
		faults.Add(name.At, "the field name %q is reserved", name.Text)
	}
}

// parsedText is text that parse makes sense of.
func parsedText[T any](dst *T, parse func(string) (T, error)) form {
	return form{
		read: func(r *reader, v *value) {
			text, ok := r.text(v, "text")
			if !ok {
				return
			}
			var err error
			if *dst, err = parse(text); err != nil {
				r.gap(v, "%v", err)
			}
		},
		schema: func() schema { return schema{"type": "string"} },
	}
}

func freeText(dst *string) form {
	return parsedText(dst, func(text string) (string, error) { return text, nil }).with(schema{"type": anyScalar})
}

func oneOf(dst *string, choices ...string) form {
	return freeText(dst).with(schema{"enum": choices}).then(func(r *reader, v *value) {
		if !slices.Contains(choices, *dst) {
			r.gap(v, "%s cannot be %s%s", r.key, v, nearest.Hint(*dst, choices))
		}
	})
}

// count is a whole number from 1 to most.
func count(dst *int, most int) form {
	return form{
		read: func(r *reader, v *value) {
			n, err := strconv.Atoi(v.literal)
			if r.expect(err == nil && n >= 1 && n <= most, v, "a whole number from 1 to "+strconv.Itoa(most)) {
				*dst = n
			}
		},
		schema: func() schema { return schema{"type": "integer", "minimum": 1, "maximum": most} },
	}
}

func boolean(dst *bool) form {
	return form{
		read: func(r *reader, v *value) {
			*dst = r.expect(v.kind == boolKind, v, "true or false") && v.literal == "true"
		},
		schema: func() schema { return schema{"type": "boolean"} },
	}
}

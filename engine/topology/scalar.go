package topology

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/nearest"
)

// Name is a name and where it stands. Its Text is empty if the name is missing or could not be read.
type Name struct {
	Text string
	At   Position
}

const maxFieldNameBytes = 63

var (
	identifierPattern  = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,47}$`)
	reservedFieldNames = []string{"_batch_id", "_key"}
)

// IsName reports whether a topology, or anything in one but a field, can have this name.
func IsName(text string) bool { return identifierPattern.MatchString(text) }

// Reference is the name of something that is declared elsewhere, where its spelling is checked.
func Reference(dst *Name) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			text, ok := r.text(v, "a name")
			if ok && text == "" {
				r.ReportUnread(v, "a name cannot be empty")
			}
			*dst = Name{text, v.at(r.path)}
		},
		schema:    func() Schema { return Schema{"type": anyScalar} },
		takesNull: true,
	}
}

// References is a list of Reference.
func References(dst *[]Name) Form { return ListOf(dst, Reference) }

// Identifier declares the name of a topology, source, stream, state, output or query.
func Identifier(dst *Name) Form {
	return Reference(dst).With(Schema{"pattern": identifierPattern.String()}).Then(func(r *Reader, v *Value) {
		if !IsName(dst.Text) {
			r.Report(v, "the name %q must start with a letter from a to z, and have at most 48 of those, digits, _ and -", dst.Text)
		}
	})
}

// FieldName declares the name of a field.
func FieldName(dst *Name) Form {
	keywords := Schema{"minLength": 1, "maxLength": maxFieldNameBytes, "not": Schema{"enum": reservedFieldNames}}
	return Reference(dst).With(keywords).Then(func(r *Reader, _ *Value) { CheckFieldName(*dst, &r.diagnostics) })
}

// CheckFieldName adds a diagnostic if no field can have this name.
func CheckFieldName(name Name, diagnostics *Diagnostics) {
	if len(name.Text) > maxFieldNameBytes {
		diagnostics.Add(name.At, "the field name %q has %d bytes; the most is %d", name.Text, len(name.Text), maxFieldNameBytes)
	}
	if slices.Contains(reservedFieldNames, name.Text) {
		diagnostics.Add(name.At, "the field name %q is reserved", name.Text)
	}
}

// parsedText is text that parse converts. An error from parse is the message for the user.
func parsedText[T any](dst *T, parse func(string) (T, error)) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			text, ok := r.text(v, "text")
			if !ok {
				return
			}
			var err error
			*dst, err = parse(text)
			if err != nil {
				r.ReportUnread(v, "%v", err)
			}
		},
		schema: func() Schema { return Schema{"type": "string"} },
	}
}

// FreeText is any text, even one that YAML would take for a number.
func FreeText(dst *string) Form {
	return parsedText(dst, func(text string) (string, error) { return text, nil }).With(Schema{"type": anyScalar})
}

// Zone is the IANA name of a time zone.
func Zone(dst **time.Location) Form { return parsedText(dst, codec.LoadZone) }

// OneOf is one of these words.
func OneOf(dst *string, choices ...string) Form {
	return FreeText(dst).With(Schema{"enum": choices}).Then(func(r *Reader, v *Value) {
		if !slices.Contains(choices, *dst) {
			r.ReportUnread(v, "%s cannot be %s%s", r.key, v, nearest.Hint(*dst, choices))
		}
	})
}

// Count is a whole number from 1 to most.
func Count(dst *int, most int) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			n, err := strconv.Atoi(v.literal)
			if r.expect(err == nil && n >= 1 && n <= most, v, "a whole number from 1 to "+strconv.Itoa(most)) {
				*dst = n
			}
		},
		schema: func() Schema { return Schema{"type": "integer", "minimum": 1, "maximum": most} },
	}
}

// Boolean is true or false.
func Boolean(dst *bool) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			*dst = r.expect(v.kind == boolKind, v, "true or false") && v.literal == "true"
		},
		schema: func() Schema { return Schema{"type": "boolean"} },
	}
}

// CountOrPeriod is either a whole number above zero or a CalendarPeriod.
func CountOrPeriod(n *int, p *Period) Form {
	count, period := Count(n, math.MaxInt32), CalendarPeriod(p)
	return Form{
		read: func(r *Reader, v *Value) {
			if _, err := strconv.Atoi(strings.TrimSpace(v.text)); err == nil {
				count.read(r, v)
			} else {
				period.read(r, v)
			}
		},
		schema: func() Schema { return Schema{"oneOf": []Schema{count.schema(), period.schema()}} },
	}
}

package draft

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// reading is a way to read a column: a type and, for a time, its format.
type reading struct {
	kind   column.Kind
	format string
}

// outcome is what the decoder made of some values.
type outcome struct {
	// read has the values that it took, and refused the others. cause is why it refused the first of those.
	read    *column.Vector
	refused []string
	cause   string
	nulls   int
}

// taken counts the values that were read as something.
func (o *outcome) taken() int { return o.read.Len() - o.nulls }

// try has the decoder read values of one column, in a body of the sample's format. Each is labelled with its position.
func (s *sample) try(values []string, as reading, settings codec.Settings) *outcome {
	format, _ := codec.ParseTimeFormat(as.format) // The formats are this package's own.
	fields := []codec.Field{
		{Field: column.Field{Name: "label", Type: column.Text.Type()}},
		{Field: column.Field{Name: "value", Type: as.kind.Type()}, Nullable: true, Format: format},
	}
	var body []byte
	if s.isTable() {
		body = fmt.Appendf(body, "label%cvalue\n", s.separator)
	}
	for i, value := range values {
		switch {
		case !s.isTable():
			body = fmt.Appendf(body, "{\"label\":\"#%d\",\"value\":%s}\n", i, value)
		case strings.ContainsAny(value, "\"\r\n"+string(s.separator)):
			body = fmt.Appendf(body, "#%d%c\"%s\"\n", i, s.separator, strings.ReplaceAll(value, `"`, `""`))
		default:
			body = fmt.Appendf(body, "#%d%c%s\n", i, s.separator, value)
		}
	}
	decoded, err := settings.NewDecoder("", fields).Decode(body, codec.Options{Format: s.format, SkipInvalid: true})
	if err != nil {
		o := &outcome{read: column.NewVector(as.kind.Type()), refused: values, cause: err.Error()}
		if refusal, ok := errors.AsType[*codec.InvalidError](err); ok {
			o.cause = refusal.Tuples[0].Cause // Its line and field are this body's, and not the file's.
		}
		return o
	}
	labels, o := decoded.Tables[0].Cols[0], &outcome{read: decoded.Tables[0].Cols[1]}
	if len(decoded.Rejected) > 0 {
		o.cause = decoded.Rejected[0].Cause
	}
	row := 0
	for i, value := range values {
		if row == labels.Len() || string(labels.Text(row)) != "#"+strconv.Itoa(i) {
			o.refused = append(o.refused, value)
			continue
		}
		if o.read.IsNull(row) {
			o.nulls++
		}
		row++
	}
	return o
}

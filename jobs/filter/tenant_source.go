package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// CheckPush returns an ErrForbidden unless all that a push has for a source is the tenant's, and can touch no other
// tenant's row. The push's invalid tuples count too, since a retry of their dead letters could store them.
func (t Tenant) CheckPush(p *plan.Plan, source *plan.Source, tuples *column.Table, rejected []codec.Invalid) error {
	condition, err := t.Bind(fmt.Sprintf("the source %q", source.Name), source.Node.Schema)
	if condition == nil {
		return err
	}
	for _, field := range condition.Fields {
		if step := p.SharedKey(source, field); step != nil {
			return joberr.Errorf(joberr.ErrForbidden, "this token cannot push to the source %q: the key at %s lacks the field %q, "+
				"so a tuple could replace or delete another tenant's row; add the field to that key", source.Name, step.Path, source.Fields[field].Name)
		}
	}
	for row := range tuples.Len {
		if !condition.Allows(tuples.Cols, row) {
			return joberr.Errorf(joberr.ErrForbidden, "this token pushes only tuples with %s, and the source %q has been sent another, after %d that have it", t, source.Name, row)
		}
	}
	var raw *rawTuples
	for _, invalid := range rejected {
		if invalid.Source != source.Name {
			continue
		}
		if raw == nil {
			raw = t.rawTuplesOf(source)
		}
		if !raw.allows(invalid.Raw, invalid.Syntax) {
			return joberr.Errorf(joberr.ErrForbidden, "this token pushes only tuples with %s, even with on_error=skip, and that cannot be read from this one: %s", t, invalid.Message())
		}
	}
	return nil
}

// String is for messages.
func (t Tenant) String() string {
	var terms []string
	for name, value := range t {
		terms = append(terms, fmt.Sprintf("%s = %q", name, value))
	}
	slices.Sort(terms)
	return strings.Join(terms, " and ")
}

// rawTuples finds out whose an invalid tuple is, by reading only the tenant's fields from its text. A nil one allows none.
type rawTuples struct {
	reader    *codec.Rereader
	condition *TenantCondition
}

// rawTuplesOf returns nil if the source cannot have the tenant's tuples.
func (t Tenant) rawTuplesOf(source *plan.Source) *rawTuples {
	var fields []codec.Field
	names := slices.Collect(maps.Keys(t))
	for _, field := range source.Fields {
		// A field that differs only in case and separators stays, so that its key is not taken for the tenant's.
		if slices.ContainsFunc(names, func(name string) bool { return codec.SameName(field.Name, name) }) {
			field.Default, field.Nullable = nil, true // Today's default says nothing of an old tuple.
			fields = append(fields, field)
		}
	}
	condition, _ := t.Bind("", codec.Schema(fields))
	if condition == nil {
		return nil
	}
	return &rawTuples{source.NewDecoder(fields).NewRereader(), condition}
}

// HasField reports whether the condition is on a field of this name, in any case.
func (t Tenant) HasField(name string) bool {
	for field := range t {
		if strings.EqualFold(field, name) {
			return true
		}
	}
	return false
}

func (r *rawTuples) allows(raw []byte, syntax string) bool {
	if r == nil {
		return false
	}
	read := r.reader.Table()
	read.Reset()
	return r.reader.Check(raw, syntax) == nil && r.reader.Add(raw, syntax) == nil && read.Len == 1 && r.condition.Allows(read.Cols, 0)
}

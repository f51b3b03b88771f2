package filter

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// Tenant is the condition that a token puts on every row: by field name, the value as plain text. An empty one allows all rows.
type Tenant map[string]string

// TenantCondition is a Tenant for the rows of one schema. A nil one allows all rows.
type TenantCondition struct {
	// Fields has the positions of the fields that it reads, and Values a vector of one row for each, which is not null.
	Fields []int
	Values []*column.Vector
}

// Bind returns the condition for rows that have these fields, or nil if the tenant is empty. The error is an ErrForbidden,
// in which what names the rows, such as `the source "events"`.
//
// Stored tuples may have the fields of an earlier version. Bind each such schema too, and leave its tuples out if that fails.
func (t Tenant) Bind(what string, fields column.Schema) (*TenantCondition, error) {
	if len(t) == 0 {
		return nil, nil
	}
	c := &TenantCondition{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		position := fields.Find(name)
		if position < 0 {
			return nil, joberr.Errorf(joberr.ErrForbidden, "this token is only for rows with a certain %q, and %s has no such field", name, what)
		}
		value, ok := parseExactly(t[name], fields[position])
		if !ok {
			return nil, joberr.Errorf(joberr.ErrForbidden, "this token is only for rows whose %q is %q, and in %s that field is %s, which has no value that is written so",
				name, t[name], what, fields[position].Type)
		}
		c.Fields, c.Values = append(c.Fields, position), append(c.Values, value)
	}
	return c, nil
}

// parseExactly takes only the spelling in which an answer shows a value. Otherwise the tenants "042" and "42" would be one
// wherever the field is an int, and so would two long ids wherever it is a float.
func parseExactly(text string, field column.Field) (*column.Vector, bool) {
	value := column.NewVector(field.Type)
	if field.Type.IsArray || field.Type.Kind == column.JSON || codec.ParseValue(codec.Field{Field: field}, []byte(text), value) != nil {
		return nil, false
	}
	return value, field.Type.Kind == column.Text || string(bytes.Trim(codec.AppendValue(nil, value, 0), `"`)) == text
}

// Allows reports whether a row is the tenant's. It reads only the columns in Fields.
func (c *TenantCondition) Allows(cols []*column.Vector, row int) bool {
	if c == nil {
		return true
	}
	for i, position := range c.Fields {
		if column.Compare(cols[position], row, c.Values[i], 0) != 0 {
			return false
		}
	}
	return true
}

// Select returns those of the selected rows that are the tenant's. It leaves rows.Sel unchanged, and may return it.
func (c *TenantCondition) Select(rows column.Rows) column.Selection {
	if c == nil {
		return rows.Sel
	}
	allowed := column.Selection{}
	for _, row := range rows.Sel {
		if c.Allows(rows.Cols, int(row)) {
			allowed = append(allowed, row)
		}
	}
	return allowed
}

// Digest is a short text that differs for any two tenants. It is empty for an empty one.
func (t Tenant) Digest() string {
	if len(t) == 0 {
		return ""
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", map[string]string(t))) // A map is printed in the order of its keys.
	return base64.RawURLEncoding.EncodeToString(digest[:])
}

// BindOutput is Bind for the tuples that an output gets now.
func (t Tenant) BindOutput(output *plan.Output) (*TenantCondition, error) {
	return t.bindResult(fmt.Sprintf("the output %q", output.Name), output.Writer.Schema, output.IsAggregated)
}

// BindState is Bind for a state's rows.
func (t Tenant) BindState(state *plan.State) (*TenantCondition, error) {
	return t.bindResult(fmt.Sprintf("the state %q", state.Name), state.Fields(), state.IsAggregated)
}

// bindResult is Bind for rows that a topology has computed, in which a field may have the name and yet not say whose a row is.
func (t Tenant) bindResult(what string, fields column.Schema, isAggregated func(position int) bool) (*TenantCondition, error) {
	c, err := t.Bind(what, fields)
	if c == nil {
		return nil, err
	}
	if at := slices.IndexFunc(c.Fields, isAggregated); at >= 0 {
		return nil, joberr.Errorf(joberr.ErrForbidden, "this token is only for rows with a certain %q, and in %s that field is an aggregate's value, "+
			"so a row may be made of others' tuples too; group by the field instead", fields[c.Fields[at]].Name, what)
	}
	return c, nil
}

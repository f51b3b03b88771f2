package topology

import (
	"errors"

	"go.yaml.in/yaml/v4"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/sql"
)

// View is a SELECT whose rows are kept up to date.
type View struct {
	SQL Statement
	// Output is empty unless the view has a feed of its changes.
	Output Name
	// Storage has no TTL.
	Storage
	Incomplete bool
}

func (v *View) form() Form {
	short := statement(&v.SQL)
	long := Object(append([]Property{
		Required("sql", "A SELECT, in PostgreSQL's dialect, over the sources, streams, states and other views.", short),
		Optional("output", "A feed of the rows that each batch deletes and inserts.", Identifier(&v.Output)),
	}, v.readProperties()...)...)
	return Form{
		read: func(r *Reader, value *Value) {
			r.steps++
			if value.kind == mapKind {
				long.read(r, value)
			} else {
				short.read(r, value)
			}
		},
		schema: func() Schema { return Schema{"anyOf": []Schema{short.schema(), long.schema()}} },
	}.recordingUnread(&v.Incomplete)
}

// Statement is a parsed SELECT, and where it stands.
type Statement struct {
	// Parsed is nil if the statement is missing or invalid.
	Parsed *sql.Statement
	At     Position

	text  string
	style yaml.Style
	// document is the text of the file, or nil if that is not known.
	document []byte
}

// Text returns the statement as it is written.
func (s *Statement) Text() string { return s.text }

func statement(dst *Statement) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			text, ok := r.text(v, "a SELECT")
			if !ok || v.reported {
				return
			}
			*dst = Statement{At: v.at(r.path), text: text, style: v.style, document: r.document}
			var err error
			dst.Parsed, err = sql.Parse(text, r.limits.ExpressionDepth)
			if err != nil {
				at, message := dst.Explain(err)
				r.diagnostics.Add(at, "%s", message)
			}
		},
		schema: func() Schema { return Schema{"type": "string"} },
	}
}

// Explain returns the place in the document of an error in the statement, and its message.
func (s Statement) Explain(err error) (Position, string) {
	mistake, ok := errors.AsType[*expr.Error](err)
	if !ok {
		return s.At, err.Error()
	}
	return s.Locate(mistake.Offset), mistake.Message
}

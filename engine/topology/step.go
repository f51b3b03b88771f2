package topology

import (
	"slices"

	"github.com/tine-stream/tine/engine/nearest"
)

// StepKind is one of the steps that a document may use. This package knows none itself: its caller lists them.
type StepKind struct {
	// Name is the step's key in the document, and Doc describes it in the JSON Schema.
	Name, Doc string
	// NewBody returns an empty value to read one such step into.
	NewBody func() Body
}

// Body is what a step says under its key.
type Body interface {
	// Form says how the body is written, and reads it into the receiver.
	Form() Form
}

// Step is a map with one key.
type Step struct {
	// Kind is that key.
	Kind string
	At   Position
	Body Body
	// JSON is the body as JSON, the same for every spelling of it.
	JSON []byte
	// Incomplete says that a part of the body could not be read.
	Incomplete bool
}

// UnknownStep is the Body of a step whose key is not known, or that has several keys.
type UnknownStep struct {
	// State is the value of any key named state in it. The step was probably meant to write that state, so reading the
	// state elsewhere is not reported as a second mistake.
	State string
}

// Form takes anything, and only looks for the name of a state.
func (u *UnknownStep) Form() Form {
	return Form{read: func(r *Reader, v *Value) {
		for _, e := range v.entries {
			if e.key.text == "state" {
				u.State = e.value.text
			} else {
				u.Form().read(r, e.value)
			}
		}
	}}
}

func (s *Step) form() Form {
	return Form{read: s.read, schema: func() Schema { return Schema{"$ref": "#/definitions/step"} }}.recordingUnread(&s.Incomplete)
}

func (s *Step) read(r *Reader, v *Value) {
	s.At, s.Body, r.keepsPath = v.at(r.path), &UnknownStep{}, true
	r.steps++
	if r.steps > r.limits.Steps {
		return
	}
	entries := r.entries(v)
	if len(entries) == 0 {
		r.ReportUnread(v, "a step is a map with one key, such as {filter: n > 0}")
		return
	}
	key, body := entries[0].key, entries[0].value
	s.Kind = key.text
	i := slices.IndexFunc(r.kinds, func(kind StepKind) bool { return kind.Name == s.Kind })
	switch {
	case len(entries) > 1:
		r.ReportUnread(entries[1].key, "a step has one key, and this has %q besides %q; indent it if it belongs to that step, or start a new step with -",
			entries[1].key.text, s.Kind)
		body = v
	case i < 0:
		r.ReportUnread(key, "unknown step %q%s", s.Kind, nearest.Hint(s.Kind, keysOf(stepProperties(r.kinds))))
	default:
		s.Body = r.kinds[i].NewBody()
	}
	r.atKey(s.Kind, func() { s.Body.Form().read(r, body) })
	s.JSON = body.appendJSON(nil)
}

// stepProperties has a property for each step.
func stepProperties(kinds []StepKind) []Property {
	var properties []Property
	for _, kind := range kinds {
		properties = append(properties, Optional(kind.Name, kind.Doc, kind.NewBody().Form()))
	}
	return properties
}

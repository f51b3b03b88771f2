package wire

// Schema has the fields of all that a topology takes and gives.
type Schema struct {
	Sources []Shape      `json:"sources"`
	States  []StateShape `json:"states"`
	Outputs []Shape      `json:"outputs"`
	// The fields of a query are its arguments.
	Queries []Shape `json:"queries"`
	// Absent if there are none.
	Sinks []ConnectorPlan `json:"sinks,omitempty" validate:"optional"`
}

// Shape is a source, an output or a query, and its fields in order.
type Shape struct {
	Name   string  `json:"name"`
	Fields []Field `json:"fields"`
	// Present for a source that uses a connection. With postgres or kafka, it takes no pushes.
	Connector *ConnectorPlan `json:"connector,omitempty" validate:"optional"`
}

// StateShape is a state, and the fields of its rows.
type StateShape struct {
	Name   string  `json:"name"`
	Key    []Field `json:"key"`
	Values []Field `json:"values"`
	// Whether its rows hold accumulators, which rollup can merge.
	RollsUp bool `json:"rolls_up"`
	// If it is a view: its columns, in the order that its rows have them. Its key is empty if no columns tell the rows apart.
	Columns []Field `json:"columns,omitempty" validate:"optional"`
}

// Field is a field of a tuple.
type Field struct {
	Name string `json:"name"`
	Type string `json:"type" example:"text"`
	// Whether a push or a call must give it.
	Required bool `json:"required,omitempty" validate:"optional"`
	// The header in which a push gives it, if not in its body.
	Header string `json:"header,omitempty" validate:"optional"`
}

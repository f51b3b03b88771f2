package topology

// Connector is what every part of a document that uses a connection has.
type Connector struct {
	Connection Name
	// Settings is that part as JSON. It differs whenever the part reaches anything else.
	Settings string
}

// form is an object with the key "connection", and these others.
func (c *Connector) form(doc string, others ...Property) Form {
	connection := Required("connection", doc, Identifier(&c.Connection))
	return Object(append([]Property{connection}, others...)...).Then(func(r *Reader, v *Value) { c.Settings = string(r.json(v)) })
}

// present reads an object into a variable that stays nil if its key is left out.
func present[T any](dst **T, form func(*T) Form) Form {
	return Form{
		read: func(r *Reader, v *Value) {
			*dst = new(T)
			form(*dst).read(r, v)
		},
		schema: func() Schema { return form(new(T)).schema() },
	}
}

// entranceKeys say how a source gets its tuples, other than by pushes with a token. A source has at most one.
var entranceKeys = []string{"postgres", "kafka", "verify"}

func checkOneEntrance(r *Reader, source *Value) {
	first := ""
	for _, key := range entranceKeys {
		switch given := source.Get(key); {
		case given == nil:
		case first == "":
			first = key
		default:
			r.Report(given, "a source gets its tuples in one way, and this one has both %s and %s", first, key)
		}
	}
}

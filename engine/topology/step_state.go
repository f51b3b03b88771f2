package topology

import (
	"slices"
	"time"
)

// Storage is how a state's rows are kept.
type Storage struct {
	TTL, History time.Duration
	Index        []Name
}

// stateWriter is the form of a step that writes a state, with these keys of its own.
func stateWriter(state *Name, storage *Storage, own ...property) form {
	return object(slices.Concat(
		[]property{required("state", "The state to write. No other step can write it.", identifier(state))},
		own,
		[]property{
			optional("ttl", "A row is gone this long after its last write.", duration(&storage.TTL)),
			optional("history", "Past values stay readable by batch id for this long.", duration(&storage.History)),
			optional("index", "Fields to order by quickly.", references(&storage.Index)),
		},
	)...)
}

// PartitionPersist stores each key's last tuple.
type PartitionPersist struct {
	State       Name
	Key, Values []Name
	DeleteIf    Expression
	Storage
}

func (p *PartitionPersist) form() form {
	return stateWriter(&p.State, &p.Storage,
		required("key", "The fields that identify a row.", references(&p.Key)),
		optional("values", "The other fields to store.", references(&p.Values)),
		optional("delete_if", "Removes the key where this is true of its last tuple.", expression(&p.DeleteIf)),
	).then(func(r *reader, v *value) {
		if len(p.Key)+len(p.Values) == 0 {
			r.gap(v, "partition_persist needs a field to store, in its key or its values")
		}
	})
}

// Writes returns the state's name.
func (p *PartitionPersist) Writes() Name { return p.State }

// StateQuery appends values from a state: those of one key, or those of each row in turn.
type StateQuery struct {
	State  Name
	Key    []Name
	Scan   bool
	Values []Named[Name]
}

func (q *StateQuery) form() form {
	return object(
		required("state", "The state to read.", reference(&q.State)),
		optional("key", "The fields to look up, one for each of the state's key.", references(&q.Key)),
		optional("scan", "Emit the tuple once for each row in this partition's share of the state.", boolean(&q.Scan)),
		required("values", "The fields to append, as NEW: STATE_FIELD.", mapOf(&q.Values, fieldName, reference).atLeast(1, "one NEW: STATE_FIELD")),
	).then(func(r *reader, v *value) {
		if q.Scan == (q.Key != nil) {
			r.gap(v, "state_query needs either a key or scan: true; for a state with no key, write key: []")
		}
	})
}

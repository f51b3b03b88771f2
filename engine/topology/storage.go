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

// StateWriter is the form of a step that writes a state: its name, the keys in own, and those of Storage.
func StateWriter(state *Name, storage *Storage, own ...Property) Form {
	return Object(slices.Concat(
		[]Property{Required("state", "The state to write. No other step can write it.", Identifier(state))},
		own,
		[]Property{Optional("ttl", "A row is gone this long after its last write.", Duration(&storage.TTL))},
		storage.readProperties(),
	)...)
}

// readProperties are the keys that say how the rows can be read.
func (s *Storage) readProperties() []Property {
	return []Property{
		Optional("history", "Past values stay readable by batch id for this long.", Duration(&s.History)),
		Optional("index", "Fields to order and choose rows by quickly.", References(&s.Index)),
	}
}

package draft

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
)

const (
	// deepest is how many keys may lead to a field, or to an envelope's tuples.
	deepest = 3
	// mostMembers is the most keys that a nested object may have to become fields. With more it is a map, and stays JSON.
	mostMembers = 50
)

var (
	arrayOfObjects = regexp.MustCompile(`^\[\s*\{`)
	// listKey matches what APIs call the tuples of an answer, which on a short page may be the lesser part of it.
	listKey = regexp.MustCompile(`^(?i:records|results|data|rows|events|value|hits)$`)
)

func (s *sample) readJSON() {
	s.format = codec.JSON
	at := s.findEnvelope()
	if bytes.HasPrefix(bytes.TrimSpace(s.text[at:]), []byte("[")) {
		s.closers = "]" + strings.Repeat("}", len(s.envelope))
	}
	var tuples []string
	for value, end := range codec.SplitValues(s.text, at) {
		if value[0] == '{' && len(tuples) < mostTuples {
			tuples, s.ends = append(tuples, string(value)), append(s.ends, end)
		}
	}
	s.addColumns(membersOf(tuples, nil))
}

// findEnvelope returns the position of the array that has the tuples, or 0 if they are in no envelope. An envelope is an object
// that is mostly one array of objects, or has one under a listKey.
// Several such objects are tuples with lists, unless they have no other key.
func (s *sample) findEnvelope() int {
	var keys []string
	at, size, siblings := 0, len(s.text), 0
	for len(keys) < deepest {
		members := slices.Collect(codec.SplitMembers(s.text, at))
		if len(members) == 0 {
			return 0
		}
		largest := slices.MaxFunc(members, func(a, b codec.Member) int { return len(a.Value) - len(b.Value) })
		named := slices.IndexFunc(members, func(m codec.Member) bool { return listKey.MatchString(m.Key) && arrayOfObjects.Match(m.Value) })
		isMinor := len(largest.Value) < size/2
		if named >= 0 && (isMinor || !bytes.ContainsAny(largest.Value[:min(len(largest.Value), 1)], "[{")) {
			largest, isMinor = members[named], false
		}
		keys, at, siblings = append(keys, largest.Key), largest.At, siblings+len(members)-1
		if _, ok := spellPath(keys); !ok || siblings > 0 && (isMinor || s.hasSeveralValues()) {
			return 0
		}
		if arrayOfObjects.Match(largest.Value) {
			s.envelope = keys
			s.notes = append(s.notes, fmt.Sprintf("The tuples are the elements of %q. What is around them is not read.", strings.Join(keys, ".")))
			return at
		}
	}
	return 0
}

// hasSeveralValues reports whether a whole JSON value starts the text, and something follows it.
func (s *sample) hasSeveralValues() bool {
	for value, end := range codec.SplitValues(s.text, 0) {
		return bytes.HasPrefix(bytes.TrimSpace(s.text), value) && len(bytes.TrimSpace(s.text[end:])) > 0
	}
	return false
}

// addColumns adds each place, or the places below it if it has only objects.
func (s *sample) addColumns(places []*sampled) {
	for _, place := range places {
		var below []*sampled
		if len(place.keys) < deepest && !slices.ContainsFunc(place.values, func(value string) bool { return value[0] != '{' }) {
			below = membersOf(place.values, place.keys)
		}
		if len(below) > 0 && len(below) <= mostMembers {
			s.addColumns(below)
		} else {
			s.columns = append(s.columns, place)
		}
	}
}

// membersOf gathers the values of each key of some objects, in the order in which the keys first come.
func membersOf(objects, parents []string) (places []*sampled) {
	byKey := map[string]*sampled{}
	for _, object := range objects {
		for member := range codec.SplitMembers([]byte(object), 0) {
			place := byKey[member.Key]
			if place == nil {
				place = &sampled{keys: append(slices.Clip(parents), member.Key)}
				byKey[member.Key], places = place, append(places, place)
			}
			if string(member.Value) != "null" {
				place.values = append(place.values, string(member.Value))
			}
		}
	}
	return places
}

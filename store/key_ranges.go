package store

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// maxKeyRanges bounds the combinations of values of several key fields that a selection looks for in the index.
const maxKeyRanges = 10_000

// keyRanges are the stretches of stored keys in which a selection's rows can be, in rising order.
type keyRanges struct {
	// Each stretch goes from its low up to its high, which it does not include.
	lows, highs [][]byte
	// fields is how many of the key's leading fields have narrowed them.
	fields int
	// areKeys says that each stretch is one whole key.
	areKeys bool
}

// keyRanges follows the bounds along the key's fields: through those that must have one of some values, and then one more.
func (s Selection) keyRanges() keyRanges {
	prefixes, k := [][]byte{nil}, keyRanges{}
	for ; k.fields < s.Table.KeyCount; k.fields++ {
		ranges, isBounded := s.Bounds[k.fields]
		if !isBounded || len(prefixes) > 1 && len(prefixes)*len(ranges) > maxKeyRanges {
			break
		}
		if ranges.Spans() > 0 {
			for _, prefix := range prefixes {
				for _, each := range ranges {
					k.add(each.from.key(prefix), each.to.key(prefix))
				}
			}
			k.fields++
			return k.within(s)
		}
		var longer [][]byte
		for _, prefix := range prefixes {
			for _, each := range ranges {
				longer = append(longer, each.from.key(prefix))
			}
		}
		prefixes = longer
	}
	k.areKeys = k.fields == s.Table.KeyCount
	if k.areKeys {
		for i, key := range prefixes {
			prefixes[i] = column.StoredKey(key)
		}
		slices.SortFunc(prefixes, bytes.Compare) // Hashes have another order than the keys that they stand for.
		for _, key := range prefixes {
			k.lows, k.highs = append(k.lows, append([]byte{}, key...)), append(k.highs, column.NextKey(key))
		}
		return k.within(s)
	}
	for _, prefix := range prefixes {
		k.add(prefix, successor(prefix))
	}
	return k.within(s)
}

// add takes a stretch of whole keys. Past column.MaxPlainKey bytes a stored key is a hash, so a longer limit is moved
// outward, and the stretch may then meet the one before it.
func (k *keyRanges) add(low, high []byte) {
	low = append([]byte{}, low[:min(len(low), column.MaxPlainKey)]...)
	if len(high) > column.MaxPlainKey {
		high = successor(high[:column.MaxPlainKey])
	}
	if last := len(k.highs) - 1; last >= 0 && bytes.Compare(low, k.highs[last]) <= 0 {
		k.highs[last] = slices.MaxFunc([][]byte{k.highs[last], high}, bytes.Compare)
		return
	}
	k.lows, k.highs = append(k.lows, low), append(k.highs, high)
}

// within cuts the stretches down to the keys that a selection in the order of keys has yet to give.
func (k keyRanges) within(s Selection) keyRanges {
	var start []byte
	if s.After != nil && len(s.Order) == 0 {
		start = column.NextKey(s.After.Key)
	}
	kept := keyRanges{fields: k.fields, areKeys: k.areKeys}
	for i, low := range k.lows {
		high := k.highs[i]
		if bytes.Compare(low, start) < 0 {
			low = start
		}
		if s.lastKey != nil && bytes.Compare(s.lastKey, high) < 0 {
			high = column.NextKey(s.lastKey)
		}
		if bytes.Compare(low, high) < 0 {
			kept.lows, kept.highs = append(kept.lows, low), append(kept.highs, high)
		}
	}
	return kept
}

// key returns the place of a cut among the keys in which its field comes after this prefix.
func (c cut) key(prefix []byte) []byte {
	if c.side == beforeAll {
		return prefix
	}
	value := c.value
	if value == nil {
		value = column.NewVector(column.Int.Type()) // A null has the same encoding in every type.
		value.AppendNull()
	}
	key := column.AppendKey(slices.Clip(prefix), value, 0)
	if c.side == after {
		return successor(key)
	}
	return key
}

// successor returns a byte string that is greater than all keys with this prefix, and at most any later key.
// No key starts with 0xff.
func successor(prefix []byte) []byte {
	if len(prefix) == 0 {
		return []byte{0xff}
	}
	next := bytes.Clone(prefix)
	for next[len(next)-1] == 0xff {
		next = next[:len(next)-1]
	}
	next[len(next)-1]++
	return next
}

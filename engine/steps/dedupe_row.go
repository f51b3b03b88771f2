package steps

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/column"
)

// A dedupe step keeps keys that differ only in their last byte in one row, so that consecutive ids cost Postgres a row for
// every 256. That byte is a key's tail, and the rest is its stem, which is the row's key. A random key has a row to itself:
// rows of several would make each new key cost a read and an update, in place of an insert.

// cutTails sets stems to the selected values without their tails, and returns each tail at the row of its value.
// A value of a type other than int and text is its own stem, and has the tail 0. So has a text that ends in no ASCII character.
func cutTails(stems, values *column.Vector, rows column.Rows, tails []byte) (*column.Vector, []byte) {
	tails = append(tails[:0], make([]byte, rows.Len)...)
	isInt := values.Type.Is(column.Int)
	if !isInt && !values.Type.Is(column.Text) {
		return values, tails
	}
	stems.Prepare(rows.Len)
	if !isInt {
		stems.Borrow(values)
	}
	for _, row := range rows.Sel {
		switch {
		case values.IsNull(int(row)):
			stems.SetNull(int(row))
		case isInt:
			stems.Ints[row], tails[row] = values.Ints[row]&^0xff, byte(values.Ints[row])
		default:
			span := values.Spans[row]
			if span.Len() > 0 && values.Data[span.End-1] < utf8.RuneSelf {
				span.End--
				tails[row] = values.Data[span.End]
			}
			stems.Spans[row] = span
		}
	}
	return stems, tails
}

// tailList has the tails of one stem, each once, with the times at which they expire.
//
//	list = format, run...
//	run  = expiry, the number of tails less 1, tail...
//
// A run is sorted, so that a list does not depend on the order in which partitions have added to it.
type tailList []byte

const (
	tailListFormat = 1
	runHeaderBytes = 9
)

func (l tailList) emptied() tailList { return append(l[:0], tailListFormat) }

// runAt returns the run that starts at a position.
func (l tailList) runAt(start int) (expiry int64, tails []byte, end int) {
	end = start + runHeaderBytes + int(l[start+runHeaderBytes-1]) + 1
	return int64(binary.BigEndian.Uint64(l[start:])), l[start+runHeaderBytes : end], end
}

// with adds a tail that expires at this time, unless the list has it with an expiry after now.
func (l tailList) with(tail byte, expiry, now int64) (changed tailList, added bool) {
	last := 0
	for start := 1; start < len(l); {
		known, tails, end := l.runAt(start)
		switch at := bytes.IndexByte(tails, tail); {
		case at < 0:
			last, start = start, end
		case known > now:
			return l, false
		case len(tails) == 1:
			l = append(l[:start], l[end:]...)
		default:
			at += start + runHeaderBytes
			l[start+runHeaderBytes-1]--
			l = append(l[:at], l[at+1:]...)
		}
	}
	if last > 0 {
		if known, tails, _ := l.runAt(last); known == expiry {
			l[last+runHeaderBytes-1]++
			at, _ := slices.BinarySearch(tails, tail)
			return slices.Insert(l, last+runHeaderBytes+at, tail), true
		}
	}
	return append(binary.BigEndian.AppendUint64(l, uint64(expiry)), 0, tail), true
}

// setBack applies what Postgres has done to the row if the job's time was set back: the tails that expire by swept are
// gone, and none expires after latest.
func (l tailList) setBack(swept, latest int64) tailList {
	for start := 1; start < len(l); {
		expiry, _, end := l.runAt(start)
		if expiry <= swept {
			l = append(l[:start], l[end:]...)
			continue
		}
		binary.BigEndian.PutUint64(l[start:], uint64(min(expiry, latest)))
		start = end
	}
	return l
}

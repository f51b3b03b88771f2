package log

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// A record of the log holds the entries of one append:
//
//	record  = format byte, the limit on fan-out in 8 bytes (not in format 1), section(entry)..., CRC-32C of all that
//	entry   = kind byte, then a push, a deletion's JSON, a tick, a setback, a retry, or nothing for a switch or an erasure
//	push    = batch size in 8 bytes, then pairs of section(name) and section(chunk)
//	tick    = nothing, if it says nothing of outages; or times: the start and end of each period of uptime
//	setback = times: the one up to which rows had been swept
//	retry   = a chunk of dead letters
//	times   = format byte, then microseconds since 1970 in 8 bytes each
//	section = length in 4 bytes, content
//
// A pair's name is a source's, or rejectedName; in place of a chunk, watermarkName has 8 bytes, originName an origin,
// loadName the JSON of a LoadMark, tablesName that of a TableMark, and partitionsName an exec.PartitionMark.
// A source's name comes after changesPrefix if its chunk has changes, with exec.ChangeFields. Numbers are big-endian.
const (
	recordFormat   = 2
	timesFormat    = 1
	rejectedName   = ""
	watermarkName  = "?watermark"
	originName     = "?origin"
	loadName       = "?load"
	tablesName     = "?tables"
	partitionsName = "?partitions"
	changesPrefix  = "?changes "
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errTruncated = errors.New("a section is cut short")
)

func appendSection(dst []byte, content func([]byte) []byte) []byte {
	start := len(dst) + 4
	dst = content(append(dst, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func cutSection(data []byte) (content, rest []byte, err error) {
	if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errTruncated
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// appendTo appends the entry's section of a record. The plan may be nil if its tuples are Logged, and not among its Sources.
func (e *Entry) appendTo(dst []byte, p *plan.Plan) []byte {
	return appendSection(dst, func(dst []byte) []byte {
		dst = append(dst, byte(e.Kind))
		if e.Kind == KindSwitch || e.Kind == KindErase {
			return dst
		}
		if e.Kind == KindTick || e.Kind == KindSetBack {
			return e.appendTimes(dst)
		}
		if e.Kind == KindDelete {
			return append(dst, e.Deletion.JSON()...)
		}
		if e.Kind == KindRetry {
			return codec.AppendChunk(dst, engine.DeadLetterSchema, DeadLetterTable(e.Retried))
		}
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.BatchSize))
		if e.Watermark != nil {
			dst = appendPair(dst, watermarkName, func(dst []byte) []byte { return binary.BigEndian.AppendUint64(dst, uint64(*e.Watermark)) })
		}
		if e.Origin != nil {
			dst = appendPair(dst, originName, func(dst []byte) []byte { return append(dst, e.Origin[:]...) })
		}
		if e.Load != nil {
			mark, _ := json.Marshal(e.Load) // numbers always marshal
			dst = appendPair(dst, loadName, func(dst []byte) []byte { return append(dst, mark...) })
		}
		if e.Tables != nil {
			dst = appendPair(dst, tablesName, e.Tables.appendTo)
		}
		if e.Partitions != nil {
			dst = appendPair(dst, partitionsName, e.appendPartitions)
		}
		for i, table := range e.Sources {
			if source := p.Sources[i]; table != nil {
				dst = LoggedTuples{source.Name, source.Node.Schema, table}.appendTo(dst)
			}
		}
		for _, tuples := range e.Logged {
			dst = tuples.appendTo(dst)
		}
		if len(e.Rejected) > 0 {
			dst = appendTable(dst, rejectedName, engine.DeadLetterSchema, DeadLetterTable(e.Rejected))
		}
		return dst
	})
}

func (e *Entry) appendTimes(dst []byte) []byte {
	dst = append(dst, timesFormat)
	if e.Kind == KindSetBack {
		return binary.BigEndian.AppendUint64(dst, uint64(e.SweptThrough.UnixMicro()))
	}
	for _, period := range e.Uptime {
		dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(period.Since)), uint64(period.Until))
	}
	return dst
}

func (e *Entry) decodeTimes(data []byte) error {
	switch {
	case len(data) == 0 && e.Kind == KindTick:
		return nil
	case len(data) > 0 && data[0] != timesFormat:
		return fmt.Errorf("it has times of format %d, and this version of tine reads format %d", data[0], timesFormat)
	case e.Kind == KindSetBack && len(data) == 9:
		e.SweptThrough = time.UnixMicro(int64(binary.BigEndian.Uint64(data[1:])))
		return nil
	case e.Kind == KindSetBack || len(data)%16 != 1:
		return errTruncated
	}
	e.Uptime = engine.Uptime{}
	for period := range slices.Chunk(data[1:], 16) {
		e.Uptime = append(e.Uptime, engine.Period{Since: int64(binary.BigEndian.Uint64(period)), Until: int64(binary.BigEndian.Uint64(period[8:]))})
	}
	return nil
}

func appendTable(dst []byte, name string, schema column.Schema, table *column.Table) []byte {
	return appendPair(dst, name, func(dst []byte) []byte { return codec.AppendChunk(dst, schema, table) })
}

func appendPair(dst []byte, name string, content func([]byte) []byte) []byte {
	return appendSection(appendSection(dst, func(dst []byte) []byte { return append(dst, name...) }), content)
}

// encodeRecord uses the memory of buffer.
func encodeRecord(buffer []byte, fanOutLimit int64, sections ...[]byte) []byte {
	size := 1 + 8 + crc32.Size
	for _, section := range sections {
		size += len(section)
	}
	data := append(slices.Grow(buffer[:0], size), recordFormat)
	data = binary.BigEndian.AppendUint64(data, uint64(fanOutLimit))
	for _, section := range sections {
		data = append(data, section...)
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// recordDecoder decodes a record's entries one at a time, since together they can be far larger than the record.
type recordDecoder struct {
	record      store.Record
	fanOutLimit int64
	// rest is the sections that are not decoded yet, and nextID the first batch of the first of them.
	rest   []byte
	nextID store.BatchID
}

// newRecordDecoder checks a record's format and checksum.
func newRecordDecoder(record store.Record) (*recordDecoder, error) {
	data, end := record.Data, len(record.Data)-crc32.Size
	if end > 0 && (data[0] == 0 || data[0] > recordFormat) {
		return nil, fmt.Errorf("it has format %d, and this version of tine reads formats up to %d", data[0], recordFormat)
	}
	if end < 1 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errors.New("its checksum does not match")
	}
	d := &recordDecoder{record: record, rest: data[1:end], nextID: record.FirstID}
	if data[0] == 1 {
		return d, nil
	}
	if len(d.rest) < 8 {
		return nil, errTruncated
	}
	d.fanOutLimit, d.rest = int64(binary.BigEndian.Uint64(d.rest)), d.rest[8:]
	return d, nil
}

func (d *recordDecoder) done() bool { return d.nextID > d.record.LastID }

// next returns an entry as it was written. The sources of a push are in the order of its logged tuples.
func (d *recordDecoder) next() (*Entry, error) {
	content, rest, err := cutSection(d.rest)
	if err != nil {
		return nil, err
	}
	e := &Entry{FirstID: d.nextID, AcceptedAt: d.record.AcceptedAt, FanOutLimit: d.fanOutLimit, storedSize: int64(len(d.rest) - len(rest))}
	if err := e.decode(content); err != nil {
		return nil, err
	}
	if e.LastID() > d.record.LastID || (e.LastID() == d.record.LastID) != (len(rest) == 0) {
		return nil, fmt.Errorf("its entries do not end with batch %d, as they should", d.record.LastID)
	}
	d.rest, d.nextID = rest, e.LastID()+1
	return e, nil
}

// nextFor is next for a version of the topology, whose sources the entry then has.
func (d *recordDecoder) nextFor(p *plan.Plan, version int) (*Entry, error) {
	e, err := d.next()
	if err != nil {
		return nil, err
	}
	e.Earlier = d.record.Version < version
	if e.Kind == KindPush {
		err = e.bind(p)
	}
	return e, err
}

// ParseRecord yields a record's entries as they were written, up to any that cannot be decoded. It does not report that,
// because the job fails on such an entry when its turn comes.
func ParseRecord(record store.Record) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		d, err := newRecordDecoder(record)
		for err == nil && !d.done() {
			var e *Entry
			e, err = d.next()
			if err == nil && !yield(e) {
				return
			}
		}
	}
}

func (e *Entry) decode(data []byte) error {
	if len(data) == 0 || Kind(data[0]) == KindPush && len(data) < 9 {
		return errTruncated
	}
	e.Kind = Kind(data[0])
	switch e.Kind {
	case KindTick, KindSetBack:
		return e.decodeTimes(data[1:])
	case KindSwitch, KindErase:
		return nil
	case KindDelete:
		return json.Unmarshal(data[1:], &e.Deletion)
	case KindRetry:
		return e.decodeRetried(data[1:])
	case KindPush:
		e.BatchSize = int(binary.BigEndian.Uint64(data[1:]))
		return e.decodeTables(data[9:])
	default:
		return fmt.Errorf("it has an entry of kind %d, which this version of tine does not know", e.Kind)
	}
}

func (e *Entry) decodeRetried(chunk []byte) (err error) {
	e.Retried, _, err = decodeLetters(chunk)
	return err
}

func (e *Entry) decodeTables(data []byte) (err error) {
	for len(data) > 0 {
		var name, chunk []byte
		name, data, err = cutSection(data)
		if err != nil {
			return err
		}
		chunk, data, err = cutSection(data)
		if err != nil {
			return err
		}
		if string(name) == watermarkName && len(chunk) == 8 {
			e.Watermark = new(int64(binary.BigEndian.Uint64(chunk)))
			continue
		}
		if string(name) == originName && len(chunk) == len(Origin{}) {
			e.Origin = new(Origin(chunk))
			continue
		}
		if string(name) == loadName && json.Unmarshal(chunk, &e.Load) == nil {
			continue
		}
		if string(name) == tablesName {
			if e.Tables, err = parseTableMark(chunk); err != nil {
				return err
			}
			e.storedSize += e.Tables.Bytes
			continue
		}
		if string(name) == partitionsName {
			if e.Partitions, err = parsePartitions(chunk); err != nil {
				return err
			}
			continue
		}
		schema, table, err := codec.DecodeChunk(chunk)
		switch source, areChanges := strings.CutPrefix(string(name), changesPrefix); {
		case err != nil:
			return err
		case string(name) == rejectedName && exec.IsDeadLetterSchema(schema):
			for row := range table.Len {
				e.Rejected = append(e.Rejected, engine.DeadLetterAt(table, row))
			}
		default:
			e.Logged, e.Sources = append(e.Logged, newLoggedTuples(source, schema, table, areChanges)), append(e.Sources, table)
		}
	}
	return nil
}

// CountRecordTuples counts none in a record that cannot be read.
func CountRecordTuples(record store.Record) (tuples int64) {
	for e := range ParseRecord(record) {
		tuples += e.CountTuples(e.Sources)
	}
	return tuples
}

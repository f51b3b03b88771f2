package upload

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/zeebo/xxh3"
)

const journalVersion = 1

var errJournalInUse = errors.New("another tine push is sending it to this source now")

// A journal is the file that remembers how an input was cut, and what became of each piece: a header, then a record
// for each. A record is written before its piece is sent, so no stored piece lacks one, whenever the process dies.
// The zero value remembers nothing.
type journal struct {
	file *os.File
	header
	// earlier counts the records of earlier runs.
	earlier int
}

type header struct {
	Version uint8
	// Again marks a run that --again began, which the same flag therefore continues.
	Again, Finished bool
	// FirstTupleSum is the hash of the input up to its first tuple's end.
	FirstTupleSum xxh3.Uint128
	// Salt starts the chain of idempotency keys.
	Salt [sha256.Size]byte
}

type record struct {
	Length int64
	Sum    xxh3.Uint128
	// SentAt is when the server can first have seen the piece's key, in Unix seconds.
	SentAt int64
	// BatchID is 0 until the piece is known to be stored. Job is the jobSum of the job that has it.
	BatchID, Tuples int64
	Job             uint64
}

// openJournal returns the journal of this name, locked until it is closed.
func openJournal(name [sha256.Size]byte, note func(format string, args ...any)) (journal, error) {
	file, err := openJournalFile(fmt.Sprintf("%x", name[:16]), note)
	if err != nil {
		return journal{}, err
	}
	j := journal{file: file}
	if err := j.load(); err != nil {
		return journal{}, errors.Join(err, file.Close())
	}
	return j, nil
}

func (j *journal) load() error {
	if err := syscall.Flock(int(j.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errJournalInUse
	} else if err != nil {
		return err
	}
	size, err := j.file.Seek(0, io.SeekEnd)
	if err != nil || size < offsetOf(0) {
		return err
	}
	j.earlier = int(size-offsetOf(0)) / binary.Size(record{})
	err = j.readAt(0, &j.header)
	if err == nil && j.earlier > 0 && j.Version != journalVersion {
		err = fmt.Errorf("%s is from another version of tine", j.file.Name())
	}
	return err
}

func offsetOf(index int) int64 { return int64(binary.Size(header{}) + index*binary.Size(record{})) }

func (j *journal) record(index int) (r record, err error) {
	err = j.readAt(offsetOf(index), &r)
	return r, err
}

func (j *journal) readAt(offset int64, into any) error {
	return binary.Read(io.NewSectionReader(j.file, offset, int64(binary.Size(into))), binary.LittleEndian, into)
}

func (j *journal) save(index int, r record) error { return j.writeAt(offsetOf(index), r) }

func (j *journal) saveHeader() error { return j.writeAt(0, j.header) }

func (j *journal) writeAt(offset int64, value any) error {
	if j.file == nil {
		return nil
	}
	return binary.Write(io.NewOffsetWriter(j.file, offset), binary.LittleEndian, value)
}

// truncate forgets the records from this one on.
func (j *journal) truncate(index int) error {
	if j.file == nil {
		return nil
	}
	return j.file.Truncate(offsetOf(index))
}

// restart forgets the earlier runs.
func (j *journal) restart(h header) error {
	j.header, j.Version, j.earlier = h, journalVersion, 0
	// The records go first, so that no old record is ever found under the new header.
	if err := j.truncate(0); err != nil {
		return err
	}
	return j.saveHeader()
}

func (j *journal) close(remove bool) error {
	if j.file == nil {
		return nil
	}
	if remove {
		_ = os.Remove(j.file.Name()) // One that stays is marked as finished, or is empty.
	}
	return j.file.Close()
}

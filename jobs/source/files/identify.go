package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	// openingLines are a header and a tuple.
	openingLines = 2
	// longestBanner is how many lines different files of one name may start with in common.
	longestBanner = 20
)

// errNotOurs passes over a file that lies beside the load's path, and is unrelated to it or from before the load.
var errNotOurs = errors.New("the file is not part of the load")

// identify finds what the source has of the file, and leaves r.content ready to give the rest.
// It returns io.EOF for a blank file, and a *ledger.ChangedError for one that must be left alone.
func (r *reader) identify(ctx context.Context) error {
	taken, err := r.takenWithoutRecord()
	if err == nil {
		r.input.Text, err = r.readText()
	}
	if err == nil {
		r.content, err = r.round.Ledger.Open(ctx, r.input, r.entry.Record)
	}
	if err == nil {
		r.before, err = r.round.Ledger.Get(ctx, r.entry.Record)
	}
	if err != nil {
		return err
	}
	match, changed := r.content.Match(r.entry.Record, r.isSameFile)
	if match == nil && r.round.Watches && r.file.Age() < load.RestTime {
		if copied, shorter := r.content.Match("", r.isCopyOf); copied != nil || shorter != nil {
			return split.ErrIdle // If the other is about to be truncated, this is its rotation and not another file.
		}
		match, changed = r.content.Match(r.entry.Record, r.isSameFile) // It may have been truncated just now.
	}
	if match == nil && changed != nil && changed.Shorter && changed.Record.Key != r.entry.Record {
		if isCopy, err := r.isEarlierCopy(changed); isCopy || err != nil {
			r.content.Skip(changed.Record)
			return err
		}
	}
	attempt := ledger.Attempt{ID: fmt.Sprint("load ", r.round.ID)}
	if match != nil {
		err = r.resume(match, attempt)
	} else {
		if taken == 0 {
			err = r.checkIsNew(ctx, changed)
			r.accounted, r.hasGrown = 0, r.hasGrown && r.entry.IsEmpty
		}
		r.content.Restart(nil, attempt)
	}
	if err != nil {
		return err
	}
	return r.content.Adopt(taken)
}

func (r *reader) resume(record *ledger.Record, attempt ledger.Attempt) error {
	if record.Key != r.entry.Record && r.hasLeftHome(record) {
		record.Rotated, r.hasMoved = true, true
	}
	if r.round.Watches && record.Key == r.entry.Record {
		r.content.SkipAhead(record, func(offset int64) io.Reader {
			r.text = &section{r.opened, offset, r.file.Size}
			return r.ending(r.text)
		})
	}
	splitsLine, err := r.content.Resume(record, attempt)
	if splitsLine {
		r.notes = append(r.notes, fmt.Sprintf("line %d was loaded before it was whole, so it may be wrong; its rest is left out", r.content.StoredLine()))
	}
	return err
}

// isSameFile reports whether a record that opens like this file can be its own, going by where each is.
func (r *reader) isSameFile(record *ledger.Record) bool {
	if r.isEarlierLog(record) {
		return false
	}
	return record.Key == r.entry.Record || ledger.MayBeOneFile(record.Name, r.input.Name) ||
		ledger.MayBeOneFile(ledger.NameOf(record.Home.Path), r.input.Name) || r.hasLeftHome(record)
}

// isCopyOf reports whether another file, which has not been rotated, has all of this one's head.
func (r *reader) isCopyOf(record *ledger.Record) bool {
	if record.Rotated || record.Home.Path == r.file.Path || r.isEarlierLog(record) {
		return false
	}
	head, _, _ := r.readHead(record.Home.Path, func(load.File) bool { return true })
	return head != nil && head.StartsWith(r.content)
}

// isEarlierLog reports whether a record is that of a log which has been rotated away from this file's path. Their
// content cannot tell if each starts with the same lines.
func (r *reader) isEarlierLog(record *ledger.Record) bool {
	if _, isRotated := ledger.Unrotated(r.file.Path); isRotated {
		return false
	}
	stem, isRotated := ledger.Unrotated(record.Home.Path)
	isBeside := isRotated && stem == r.file.Path
	if r.before != nil && r.before.Rotated && !r.content.Has(r.before) {
		return isBeside || record.Key == r.before.Key || record.Rotated && record.Name == r.input.Name
	}
	return isBeside && !r.content.Has(record)
}

// hasLeftHome reports whether a record's content has been rotated to this file, whatever it is called: its old path now has
// other content, or is gone and has given this one the start of its name. A file that was merely removed has not moved.
func (r *reader) hasLeftHome(record *ledger.Record) bool {
	home := record.Home
	if home.Path == "" || home.Path == r.file.Path || path.Dir(ledger.NameOf(home.Path)) != path.Dir(r.input.Name) {
		return false
	}
	head, file, err := r.readHead(home.Path, func(file load.File) bool { return file.Size != home.Size || file.ModifiedAt != home.ModifiedAt })
	if file.Path == "" {
		stem, _, _ := strings.Cut(path.Base(home.Path), ".")
		rest, hasStem := strings.CutPrefix(path.Base(r.file.Path), stem)
		return errors.Is(err, load.ErrChanged) && hasStem && strings.IndexAny(rest, "-._") == 0
	}
	return head != nil && !head.Has(record)
}

// isEarlierCopy reports whether this file, which ends before a record does, is what that one's file had before it grew.
// The marks cannot tell, so it looks at that file, and fails if that is no longer there. But a log's copy may well lack
// the lines that were read just before its truncation, so there it is enough that more than the opening agrees.
func (r *reader) isEarlierCopy(shorter *ledger.ChangedError) (bool, error) {
	head, _, _ := r.readHead(shorter.Record.Home.Path, func(load.File) bool { return true })
	if head != nil && head.Has(shorter.Record) {
		return head.StartsWith(r.content), nil
	}
	if _, isRotated := ledger.Unrotated(r.file.Path); isRotated {
		return shorter.FirstLine > openingLines+1, nil
	}
	return false, shorter
}

// readHead reads the start of another file, if it is wanted.
func (r *reader) readHead(path string, isWanted func(load.File) bool) (*ledger.File, load.File, error) {
	opened, file, err := r.round.Places.Open(load.File{Path: path})
	if err != nil {
		return nil, load.File{}, err
	}
	defer opened.Close()
	if !isWanted(file) {
		return nil, file, nil
	}
	text, err := split.Text(opened, "")
	if err != nil {
		return nil, file, err
	}
	head, err := ledger.ReadHead(ledger.Input{Text: text})
	return head, file, err
}

// checkIsNew fails unless a file that continues no record can be taken from its start. Where its path had other
// content, that must have been rotated away or, in a folder that is watched, replaced by something unlike it.
func (r *reader) checkIsNew(ctx context.Context, changed *ledger.ChangedError) error {
	_, isRotated := ledger.Unrotated(r.file.Path)
	if r.file.IsBeside && (!isRotated || !r.round.Watches || r.file.ModifiedAt < r.round.CreatedAt.UnixMilli()) {
		return errNotOurs
	}
	before := r.before
	if before != nil && before.Rotated {
		return nil
	}
	if changed != nil && !isRotated && changed.Record.Name == r.input.Name && !changed.Record.Rotated {
		// The logs of several machines have one name, and may start alike. So that alone does not make it the same file.
		home := changed.Record.Home.Path
		if home == "" || home == r.file.Path || changed.FirstLine > longestBanner || r.content.IsEditOf(changed.Record) {
			return changed
		}
		r.notes = append(r.notes, fmt.Sprintf("it has the first tuple of %s and then differs, so it was loaded as another file", home))
		if before != nil && before.Key == changed.Record.Key {
			return nil
		}
	}
	switch {
	case before == nil:
		last, err := r.round.Ledger.LastNamed(ctx, r.content)
		if last != nil && last.Home.Path == "" && r.content.IsEditOf(last) {
			return &ledger.ChangedError{} // It was uploaded, and may have been at this very path.
		}
		return err
	case !before.HasTuples, isRotated && r.round.Watches:
	case !r.round.Watches, changed != nil && changed.Record.Key == before.Key, r.content.IsEditOf(before):
		return &ledger.ChangedError{}
	}
	return nil
}

// takenWithoutRecord returns how much of the file's text the source has taken with no record of its content: before
// loads kept one, or on a remote engine. It fails if that text may have changed since.
func (r *reader) takenWithoutRecord() (int64, error) {
	entry := r.entry
	switch {
	case entry.Format == 0, entry.Record != "", entry.IsEmpty:
		return 0, nil
	case entry.Rest == nil && entry.Describes(r.file):
		return math.MaxInt64, nil
	case entry.Rest == nil:
		return r.endOfEarlierSize()
	}
	text, err := r.readText()
	if err != nil {
		return 0, err
	}
	sum := crc32.NewIEEE()
	if read, _ := io.CopyN(sum, text, entry.Rest.Offset); read != entry.Rest.Offset || sum.Sum32() != entry.Rest.Sum {
		return 0, &ledger.ChangedError{}
	}
	return entry.Rest.Offset, nil
}

// endOfEarlierSize takes a plain file for grown if it is larger than its entry says, and a line ends where it then did.
// It returns the end of that line.
func (r *reader) endOfEarlierSize() (int64, error) {
	start := max(r.entry.Size-16, 0)
	around := make([]byte, r.entry.Size-start+1)
	_, err := r.opened.ReadAt(around, start)
	end := len(bytes.TrimRight(around[:len(around)-1], "\r\n"))
	if err != nil || r.isArchive() || bytes.IndexByte(around, 0) >= 0 || around[end] != '\n' && around[end] != '\r' {
		return 0, &ledger.ChangedError{}
	}
	r.notes = append(r.notes, fmt.Sprintf("its first %d bytes were taken to be those that were loaded before", r.entry.Size))
	return start + int64(end), nil
}

package load

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"

	"github.com/tine-stream/tine/engine/codec/split"
)

// placeFormat is the version of a place's stored form, which is JSON.
const placeFormat = 1

type storedPlace struct {
	Format int `json:"format"`
	// Syntax is what the file has been read as.
	Syntax Format `json:"syntax"`
	Offset int64  `json:"offset"`
	Lines  int    `json:"lines"`
	Items  int    `json:"items"`
	// Prefix need not be valid text.
	Prefix    []byte `json:"prefix"`
	Separator byte   `json:"separator"`
	// Bytes is how much of the file itself had been read.
	Bytes int64 `json:"bytes"`
	// Sum is the CRC-32 of the text before Offset.
	Sum uint32 `json:"sum"`
}

func parsePlace(text *string) (place storedPlace, err error) {
	if text != nil && (json.Unmarshal([]byte(*text), &place) != nil || place.Format != placeFormat) {
		err = errors.New("this version of tine cannot read the place at which its load stopped")
	}
	return place, err
}

// BytesBefore returns how much of a file lies before a place, which is nil for its start.
func (f File) BytesBefore(place *string) int64 {
	parsed, _ := parsePlace(place) // Open reports it.
	return min(parsed.Bytes, f.Size)
}

// errDiverged means that a file no longer starts with the text that was taken from it.
var errDiverged = errors.New("the part of it that has been loaded is no longer the same")

// skipTo returns a file's text from a place on. It reads up to there, since compressed or transcoded text has no
// place to seek to.
func skipTo(place storedPlace, opened io.Reader) (io.Reader, error) {
	text, err := split.Text(opened, "")
	if err != nil {
		return nil, err
	}
	sum := crc32.NewIEEE()
	skipped, err := io.Copy(sum, io.LimitReader(text, place.Offset))
	if err == nil && (skipped != place.Offset || sum.Sum32() != place.Sum) {
		err = errDiverged
	}
	return text, err
}

// Continues reports whether a file that has changed still has the same text before a place, so that a load can go on
// from there. That is so if it has been mended, or has grown.
func (p Places) Continues(file File, place *string) (bool, error) {
	from, err := parsePlace(place)
	if err != nil {
		return false, explain(file.Path, err)
	}
	opened, err := p.open(file)
	if err != nil {
		return false, err
	}
	defer opened.Close()
	_, err = skipTo(from, opened)
	return err == nil, file.unchanged(opened)
}

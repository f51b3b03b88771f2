package load

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/tine-stream/tine/engine/codec/split"
)

// ResumeFormat is the version of a ResumePoint's stored form, which is JSON.
const ResumeFormat = 1

// ResumePoint is where to go on in a file of which a source has taken a part. A nil one is the start of the file.
type ResumePoint struct {
	Format int `json:"format"`
	// Syntax is what the file has been read as.
	Syntax Format `json:"syntax"`
	// Offset counts bytes of the file's text, once that is decompressed and in UTF-8. It and the next four fields are
	// those of a split.Place. Prefix need not be valid text.
	Offset    int64  `json:"offset"`
	Lines     int    `json:"lines"`
	Items     int    `json:"items"`
	Prefix    []byte `json:"prefix"`
	Separator byte   `json:"separator"`
	// Bytes is how much of the file itself had been read.
	Bytes int64 `json:"bytes"`
	// Sum is the CRC-32 of the text before Offset.
	Sum uint32 `json:"sum"`
}

// BytesBefore returns how much of a file lies before a point.
func (f File) BytesBefore(point *ResumePoint) int64 {
	if point == nil {
		return 0
	}
	return min(point.Bytes, f.Size)
}

var errDiverged = errors.New("the part of it that has been loaded is no longer the same")

// OpenText opens a listed local file, unless it has changed, and returns it together with its text from a point on.
func (p Places) OpenText(file File, from *ResumePoint) (*os.File, io.Reader, error) {
	opened, err := p.open(file)
	if err != nil {
		return nil, nil, err
	}
	text, err := skipTo(from, opened)
	if err != nil {
		return nil, nil, errors.Join(cmp.Or(file.CheckUnchanged(opened), InFile(file.Path, err)), opened.Close())
	}
	return opened, text, nil
}

// skipTo reads all the text before the point, because compressed or transcoded text cannot be sought in.
func skipTo(point *ResumePoint, opened io.Reader) (io.Reader, error) {
	text, err := split.Text(opened, "")
	if err != nil || point == nil {
		return text, err
	}
	sum := crc32.NewIEEE()
	skipped, err := io.Copy(sum, io.LimitReader(text, point.Offset))
	if err == nil && (skipped != point.Offset || sum.Sum32() != point.Sum) {
		err = errDiverged
	}
	return text, err
}

// canResume reports whether a file still has the same text before a point as when the point was recorded.
func (p Places) canResume(file File, from *ResumePoint) (bool, error) {
	opened, err := p.open(file)
	if err != nil {
		return false, err
	}
	defer opened.Close()
	_, err = skipTo(from, opened)
	return err == nil, file.CheckUnchanged(opened)
}

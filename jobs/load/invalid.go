package load

import (
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
)

// ImplausibleRejections is how many invalid tuples, with no valid one among them, show that a file was not meant for
// this source or format.
const ImplausibleRejections = 100

const convertAdvice = "convert the file, or send it with tine push --charset"

// FileAdvice is what to tell the user about the decoder's clues when the input is a file.
var FileAdvice = codec.Advice{
	codec.ValueNotUTF8:  "for another encoding, " + convertAdvice,
	codec.HeaderNotUTF8: "it is not UTF-8 text, so " + convertAdvice,
	codec.LooksLikeGzip: "the file is compressed twice, so unpack it once",
	codec.LooksLikeZstd: "the file is compressed twice, so unpack it once",
	codec.LooksLikeZIP:  "the file is a workbook or a ZIP archive, so save or unpack it as CSV",
	codec.LooksLikeCSV:  "if the file is CSV, give that as the format",
}

// WithAdvice words a refusal of the decoder's for a file, where it would be worded for a push. It leaves other errors as they are.
func WithAdvice(err error) error {
	if invalid, ok := errors.AsType[*codec.InvalidError](err); ok {
		return errors.New(invalid.Explain(FileAdvice))
	}
	return err
}

// DescribeInvalid says where in which file a tuple is invalid, and why.
func DescribeInvalid(path string, invalid codec.Invalid) string {
	return path + ": " + invalid.Explain(FileAdvice)
}

// CheckPlausible refuses input that has many invalid tuples and no valid one. If it were appended, the ledger would keep
// its files from being loaded again in the right way. example describes the first of the invalid tuples.
func CheckPlausible(accepted, rejected int64, example string) error {
	if accepted > 0 || rejected < ImplausibleRejections {
		return nil
	}
	return fmt.Errorf("%d tuples are invalid and none is valid, so the format or the source may be wrong: %s", rejected, example)
}

package codec

import (
	"bytes"
	"regexp"
)

// Clue is a sign that input is in another encoding or format than the one it was read as. The decoder only notes its
// clues. What the user should do about one depends on how the input came, so the caller chooses the [Advice].
type Clue int

// The clues.
const (
	// ValueNotUTF8 and HeaderNotUTF8 say that a value, or the likeliest header of a CSV, is not UTF-8 text.
	ValueNotUTF8 Clue = iota + 1
	HeaderNotUTF8
	// The others say what the input as a whole starts like.
	LooksLikeGzip
	LooksLikeZstd
	LooksLikeZIP
	LooksLikeCSV
)

// Advice has, for each clue, the clause that follows the cause in a message.
type Advice map[Clue]string

// pushAdvice is for the body of an HTTP request.
var pushAdvice = Advice{
	ValueNotUTF8:  "for another encoding, name it in the content type, as in charset=windows-1252",
	HeaderNotUTF8: "it is not UTF-8 text, so name its charset in the content type",
	LooksLikeGzip: "the body is compressed, so send Content-Encoding: gzip",
	LooksLikeZstd: "the body is compressed, so send Content-Encoding: zstd",
	LooksLikeZIP:  "the body is a workbook or a ZIP archive, so save or unpack it as CSV",
	LooksLikeCSV:  "if the body is CSV, send Content-Type: text/csv",
}

// headerStart matches the start of a body that is a table and cannot be JSON.
var headerStart = regexp.MustCompile(`^[^{\[\r\n]*[,;\t|]`)

// formatClues returns the clue, if there is one, that a refused body is not of the format that it was read as.
func formatClues(body []byte, format Format) []Clue {
	start := body[:min(len(body), 256)]
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return []Clue{LooksLikeGzip}
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return []Clue{LooksLikeZstd}
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return []Clue{LooksLikeZIP}
	case format == JSON && headerStart.Match(bytes.TrimSpace(start)):
		return []Clue{LooksLikeCSV}
	default:
		return nil
	}
}

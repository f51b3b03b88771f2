package api

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/ingest"
)

const defaultPieceKiB, longestFileName = 8 << 10, 4096

// uploadFile serves POST /v1/topologies/{topology}/sources/{source}/files.
//
//	@ID				uploadFile
//	@x-scope		"push"
//	@Tags			pushing
//	@Summary		Upload a file to a source, once
//	@Description	The body is a file of any size, plain, gzip or zstd. The server cuts it into batches, and skips what the source has already of a file of this name and content.
//	@Description	After any failure, send the file again, mended if need be: it goes on from what is stored.
//	@Param			topology		path		string			true	"The topology's name"
//	@Param			source			path		string			true	"The source's name"
//	@Param			name			query		string			true	"The file's name or path. It tells the format, unless the content type does"
//	@Param			again			query		bool			false	"Store all of the file, even if the source has it"
//	@Param			on_error		query		string			false	"skip turns invalid tuples into dead letters"	Enums(fail, skip)	default(fail)
//	@Param			wait			query		bool			false	"Answer once the states have the file"
//	@Param			timeout			query		string			false	"How long to wait"								default(30s)
//	@Param			piece_kib		query		int				false	"The text in each batch, in KiB"				default(8192)
//	@Param			more			query		bool			false	"The body is plain UTF-8, and the file goes on in another request"
//	@Param			cursor			query		string			false	"From the answer before. The body then starts at that answer's offset"
//	@Param			pipe			query		bool			false	"Like again, for a name that one input after another has, and that is forgotten a day after the last has ended"
//	@Param			keep_open		query		bool			false	"With again or pipe: the next such upload continues this one, until a request without keep_open has ended it"
//	@Param			Idempotency-Key	header		string			false	"Names the attempt, so that a repeat adds to its counts and does not start it again"
//	@Success		202				{object}	wire.Upload		"Durable, and not yet known to be processed"
//	@Success		200				{object}	wire.Upload		"Committed to state"
//	@Failure		404				{object}	wire.Problem	"No such topology or source"
//	@Failure		409				{object}	wire.Problem	"The file has changed in the part that is stored"
//	@Failure		410				{object}	wire.Problem	"The source no longer has what the cursor follows"
//	@Failure		415				{object}	wire.Problem	"The content type is not supported"
//	@Failure		422				{object}	wire.Problem	"A tuple is invalid, or the file cannot be read. The pieces before it stay stored"
//	@Failure		429				{object}	wire.Problem	"The job has too much unprocessed input"
//	@Router			/v1/topologies/{topology}/sources/{source}/files [post]
func (s *server) uploadFile(w http.ResponseWriter, r *http.Request) error {
	request, more, err := s.uploadRequest(r)
	if err != nil {
		return s.countRefusal(r, err)
	}
	memory := s.newBody(r, s.pushKind(), s.arrivals.Open(request.Topology))
	defer memory.release()
	sent := &pacedBody{w: w, from: r.Body, reservation: &memory.arrival, timeout: s.config.ClientTimeout}
	request.Text, request.Appended = &uploadedText{sent: sent, memory: memory, request: &request}, memory.release
	request.Reserve = func(decodedBytes int) error { return memory.reserve(tuplesCost * int64(decodedBytes)) }
	if more {
		request.Text = split.Unfinished(request.Text)
	}
	receipt, err := s.manager.Writes.Upload(r.Context(), request)
	answer := wireUpload(receipt, more || request.KeepOpen)
	switch {
	case err == nil && receipt.Committed:
		return writeJSON(w, http.StatusOK, answer)
	case err == nil:
		return writeJSON(w, http.StatusAccepted, answer)
	case sent.failure != nil:
		err = s.explainBody(r, s.pushKind(), sent.failure)
	case r.ContentLength > 0:
		_, _ = io.Copy(io.Discard, sent) // A browser reads no answer until it has sent everything.
	}
	if answer.StoredLine == 0 {
		answer = nil
	}
	return s.countRefusal(r, &uploadError{err, answer})
}

// uploadError is the failure of an upload, whose body may still be on its way. stored is nil unless its start is stored.
type uploadError struct {
	error
	stored *wire.Upload
}

func (e *uploadError) Unwrap() error { return e.error }

func (s *server) uploadRequest(r *http.Request) (request ingest.UploadRequest, more bool, err error) {
	p := parametersOf(r)
	request = ingest.UploadRequest{
		PushRequest: ingest.PushRequest{
			Topology: r.PathValue("topology"), Source: r.PathValue("source"), HasToken: s.config.Token != "",
			WriteOptions: writeOptions(r, &p), SkipInvalid: p.choice("on_error", "fail", "skip") == "skip",
		},
		Path: p.text("name"), Again: p.flag("again"), IsPipe: p.flag("pipe"), KeepOpen: p.flag("keep_open"), Cursor: p.text("cursor"),
		RoomWait:   s.config.ClientTimeout,
		PieceBytes: int(min(int64(cmp.Or(p.offset("piece_kib"), defaultPieceKiB))<<10, s.config.MaxPushBytes)),
	}
	more = p.flag("more")
	if name := request.Path; name == "" || len(name) > longestFileName || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		p.fail("name must be the file's name, as text of at most %d bytes", longestFileName)
	}
	if err := p.finish(); err != nil {
		return request, false, err
	}
	switch contentType := r.Header.Get("Content-Type"); contentType {
	case "", "application/x-www-form-urlencoded", "application/octet-stream", "application/gzip", "application/zstd":
		request.Format, _ = split.FormatOf(request.Path)
	default:
		request.Format, request.Charset, err = codec.FormatOf(contentType)
	}
	if err != nil {
		return request, false, refuse(http.StatusUnsupportedMediaType, "%v", err)
	}
	_, err = contentEncoding(r) // The content itself says whether it is compressed.
	return request, more, cmp.Or(err, s.limitPush(r, &request.PushRequest))
}

// uploadedText reads an upload's body as UTF-8, and reserves the memory in which it is cut.
type uploadedText struct {
	sent    *pacedBody
	memory  *body
	request *ingest.UploadRequest
	text    io.Reader
	read    int64
}

func (u *uploadedText) Read(into []byte) (n int, err error) {
	u.memory.work.Release() // The piece before is stored, and a slow client must hold none of this.
	if u.text == nil {
		u.text = u.sent
		if u.request.Cursor == "" {
			u.text, err = split.Text(u.sent, u.request.Charset)
		}
	}
	if err == nil {
		n, err = u.text.Read(into)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, refuse(http.StatusUnprocessableEntity, "the file cannot be read: %v", err)
	}
	u.read += int64(n)
	return n, cmp.Or(u.memory.awaitMemory(&u.memory.arrival, 3*min(u.read, int64(u.request.PieceBytes))), err)
}

func wireUpload(r ingest.UploadReceipt, goesOn bool) *wire.Upload {
	answer := &wire.Upload{
		BatchID: int64(r.BatchID), Accepted: r.Accepted, Rejected: r.Rejected, Skipped: r.Skipped, StoredLine: r.StoredLine, SkippedLine: r.SkippedLine,
		IgnoredFields: append([]string{}, r.IgnoredFields...), Notes: r.Notes, Equals: r.Equals, Committed: r.Committed,
	}
	if goesOn {
		answer.Cursor, answer.Offset = r.Cursor, r.Offset
	}
	return answer
}

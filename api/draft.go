package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/draft"
	"github.com/tine-stream/tine/jobs/joberr"
)

var draftFormats = map[codec.Format]string{codec.JSON: "json", codec.CSV: "csv", codec.Lines: "text"}

// draftTopology serves POST /v1/draft.
//
//	@ID				draftTopology
//	@x-scope			"admin"
//	@Tags			topologies
//	@Summary		Draft a topology for a file
//	@Description	Takes a file, or its start, and stores nothing. The format, gzip, zstd and byte-order marks are recognised by the content.
//	@Param			name	query		string	false	"The file's name, from which the topology gets its own"
//	@Param			size	query		int		false	"The whole file's size, if the body is only its start"
//	@Param			charset	query		string	false	"The file's encoding, if it is not UTF-8 and has no byte-order mark"
//	@Success		200		{object}	wire.Draft
//	@Failure		413		{object}	wire.Problem	"The sample is too large"
//	@Failure		422		{object}	wire.Problem	"The file has no tuple, is in another encoding, or is of a kind that tine does not read"
//	@Router			/v1/draft [post]
func (s *server) draftTopology(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	file := draft.File{Name: p.text("name"), Charset: p.text("charset"), Size: int64(p.offset("size"))}
	if err := p.finish(); err != nil {
		return err
	}
	body, err := s.readBody(w, r, bodyKind{"a sample (send the file's first MiB, and its size)", 2 * draft.SampleBytes, 1})
	if err != nil {
		return err
	}
	defer body.release()
	if err := body.reserve(draft.MostBytes); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.config.DryRunTimeout)
	defer cancel()
	file.Start = body.bytes
	drafted, err := draft.New(ctx, file)
	switch refused, isRefused := errors.AsType[*draft.Error](err); {
	case isRefused && refused.NeedsCharset:
		return &joberr.ParameterError{Kind: joberr.ErrInvalid, Parameter: "charset", Cause: refused.Cause, Advice: "the parameter is charset"}
	case isRefused:
		return refuse(http.StatusUnprocessableEntity, "%s", refused.Cause)
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusUnprocessableEntity, "a draft is limited to %v (--dry-run-timeout): send less of the file", s.config.DryRunTimeout)
	case err != nil:
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Draft{
		Document: drafted.Topology, Format: draftFormats[drafted.Format], Sample: drafted.Excerpt, Notes: append([]string{}, drafted.Notes...),
	})
}

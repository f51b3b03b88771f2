package api

import (
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

// readOutput serves GET /v1/topologies/{topology}/outputs/{output}.
//
//	@ID				readOutput
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read an output's tuples, oldest first
//	@Description	Pass the answer's cursor back for what follows.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			output		path		string	true	"The output's name"
//	@Param			limit		query		int		false	"The most items in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before. It overrides from_batch"
//	@Param			from_batch	query		string	false	"The batch to start at, or next for the first that is not committed yet"
//	@Param			timeout		query		string	false	"How long to wait if there is no item yet"	default(0s)
//	@Success		200			{object}	wire.OutputPage
//	@Failure		404			{object}	wire.Problem	"No such topology or output"
//	@Failure		410			{object}	wire.Problem	"The cursor is older than what is retained"
//	@Router			/v1/topologies/{topology}/outputs/{output} [get]
func (s *server) readOutput(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	page, err := s.readFeed(r, &p, jobs.FeedRequest{Output: r.PathValue("output")})
	if err != nil {
		return err
	}
	items := convert(page.Items, func(item jobs.FeedItem) wire.OutputItem {
		return wire.OutputItem{BatchID: item.BatchID, Tuple: item.Tuple}
	})
	return writeJSON(w, http.StatusOK, wire.OutputPage{Items: items, Cursor: page.Cursor})
}

// readDeadLetters serves GET /v1/topologies/{topology}/dead-letters.
//
//	@ID				readDeadLetters
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read the tuples that failed, oldest first
//	@Description	Pass the answer's cursor back for what follows.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			step		query		string	false	"Only those of the step with this path"
//	@Param			code		query		string	false	"Only those with this code"
//	@Param			limit		query		int		false	"The most items in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before. It overrides from_batch"
//	@Param			from_batch	query		string	false	"The batch to start at, or next for the first that is not committed yet"
//	@Param			timeout		query		string	false	"How long to wait if there is no item yet"	default(0s)
//	@Success		200			{object}	wire.DeadLetterPage
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Failure		410			{object}	wire.Problem	"The cursor is older than what is retained"
//	@Router			/v1/topologies/{topology}/dead-letters [get]
func (s *server) readDeadLetters(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	page, err := s.readFeed(r, &p, jobs.FeedRequest{Step: p.text("step"), Code: p.text("code")})
	if err != nil {
		return err
	}
	items := convert(page.Items, func(item jobs.FeedItem) wire.DeadLetter { return wire.DeadLetter(item) })
	return writeJSON(w, http.StatusOK, wire.DeadLetterPage{Items: items, Cursor: page.Cursor})
}

// readFeed completes a request with the parameters that all feeds share.
func (s *server) readFeed(r *http.Request, p *parameters, request jobs.FeedRequest) (*jobs.FeedPage, error) {
	if _, err := negotiate(r, jsonType); err != nil {
		return nil, err
	}
	request.Topology = r.PathValue("topology")
	request.Limit, request.Cursor, request.Timeout = p.limit(defaultLimit), p.text("cursor"), p.timeout(0)
	if from, given := p.one("from_batch"); from == "next" {
		request.FromBatch = jobs.FromNext
	} else if given {
		request.FromBatch = p.batchID("from_batch", from)
	}
	if err := p.finish(); err != nil {
		return nil, err
	}
	return s.manager.ReadFeed(r.Context(), request)
}

package api

import (
	"cmp"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/tokens"
)

// readOutput serves GET /v1/topologies/{topology}/outputs/{output}.
//
//	@ID				readOutput
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read an output's tuples, oldest or newest first
//	@Description	Pass the answer's cursor back for what follows. A page of large tuples ends before its limit.
//	@Description	With Accept: text/event-stream the items come live, each as an event whose id resumes the stream after it.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			output		path		string	true	"The output's name"
//	@Param			limit		query		int		false	"The most items in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before. It overrides from_batch"
//	@Param			order		query		string	false	"With newest, pages go from the end backwards, with no from_batch, waiting or events"	Enums(oldest, newest)	default(oldest)
//	@Param			from_batch	query		string	false	"The batch to start at, or next for the first that is not committed yet"
//	@Param			timeout		query		string	false	"How long to wait if there is no item yet"	default(0s)
//	@Param			fresh		query		bool	false	"First wait for all that the job has accepted, and all that its tables' databases have committed"
//	@Param			Last-Event-ID	header	string	false	"In a stream of events, the id to resume after. It overrides cursor"
//	@Success		200			{object}	wire.OutputPage
//	@Failure		404			{object}	wire.Problem	"No such topology or output"
//	@Failure		406			{object}	wire.Problem	"Accept allows none of the formats"
//	@Failure		410			{object}	wire.Problem	"The cursor is older than what is retained"
//	@Failure		504			{object}	wire.Problem	"With fresh, the job did not catch up in time"
//	@Router			/v1/topologies/{topology}/outputs/{output} [get]
func (s *server) readOutput(w http.ResponseWriter, r *http.Request) error {
	tenant, err := s.tenantFor(r, tokens.Outputs, r.PathValue("output"))
	if err != nil {
		return err
	}
	p := parametersOf(r)
	return s.serveFeed(w, r, &p, read.FeedRequest{Output: r.PathValue("output"), Tenant: tenant}, func(item read.FeedItem) any {
		return wire.OutputItem{BatchID: int64(item.BatchID), Tuple: item.Tuple}
	})
}

// readDeadLetters serves GET /v1/topologies/{topology}/dead-letters.
//
//	@ID				readDeadLetters
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read the tuples that failed, oldest or newest first
//	@Description	Pass the answer's cursor back for what follows. A page of large tuples ends before its limit.
//	@Description	With Accept: text/event-stream the items come live, each as an event whose id resumes the stream after it.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			step		query		string	false	"Only those of the step with this path"
//	@Param			code		query		string	false	"Only those with this code"
//	@Param			limit		query		int		false	"The most items in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before. It overrides from_batch"
//	@Param			order		query		string	false	"With newest, pages go from the end backwards, with no from_batch, waiting or events"	Enums(oldest, newest)	default(oldest)
//	@Param			from_batch	query		string	false	"The batch to start at, or next for the first that is not committed yet"
//	@Param			timeout		query		string	false	"How long to wait if there is no item yet"	default(0s)
//	@Param			fresh		query		bool	false	"First wait for all that the job has accepted, and all that its tables' databases have committed"
//	@Param			Last-Event-ID	header	string	false	"In a stream of events, the id to resume after. It overrides cursor"
//	@Success		200			{object}	wire.DeadLetterPage
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Failure		406			{object}	wire.Problem	"Accept allows none of the formats"
//	@Failure		410			{object}	wire.Problem	"The cursor is older than what is retained"
//	@Failure		504			{object}	wire.Problem	"With fresh, the job did not catch up in time"
//	@Router			/v1/topologies/{topology}/dead-letters [get]
func (s *server) readDeadLetters(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := read.FeedRequest{Step: p.text("step"), Code: p.text("code")}
	if err := s.limitDeadLetters(r, &request); err != nil {
		return err
	}
	return s.serveFeed(w, r, &p, request, func(item read.FeedItem) any {
		return wire.DeadLetter{BatchID: int64(item.BatchID), Step: item.Step, Code: item.Code, Error: item.Error, Tuple: item.Tuple, Retried: item.Retried}
	})
}

// serveFeed completes a request with the parameters that all feeds share, and answers with a page or a stream.
func (s *server) serveFeed(w http.ResponseWriter, r *http.Request, p *parameters, request read.FeedRequest, wireItem func(read.FeedItem) any) error {
	w.Header().Add("Vary", "Accept")
	mediaType, err := negotiate(r, jsonType, eventStreamType)
	if err != nil {
		return err
	}
	request.Topology = r.PathValue("topology")
	request.Limit, request.Cursor, request.Timeout = p.limit(defaultLimit), p.text("cursor"), p.timeout(0)
	if from, given := p.one("from_batch"); from == "next" {
		request.FromBatch = read.FromNext
	} else if given {
		request.FromBatch = p.batchID("from_batch", from)
	}
	request.Newest = p.choice("order", "oldest", "newest") == "newest"
	if request.Newest && (request.FromBatch != 0 || mediaType == eventStreamType) {
		p.fail("order=newest starts at the feed's end and goes backwards, so it takes no from_batch and gives no live events")
	}
	fresh := p.flag("fresh")
	if err := p.finish(); err != nil {
		return err
	}
	if fresh {
		if err := s.manager.Reads.AwaitFresh(r.Context(), request.Topology, cmp.Or(request.Timeout, defaultTimeout)); err != nil {
			return err
		}
	}
	if mediaType == eventStreamType {
		return s.streamFeed(w, r, request, wireItem)
	}
	page, err := s.readFeed(r, request)
	if err != nil {
		return err
	}
	out := startObject(w)
	out.addText(`"items":`)
	if out.addList(len(page.Items), func(i int) { out.addJSON(wireItem(page.Items[i])) }) == nil {
		out.addText(`,"cursor":`)
		out.addJSON(page.Cursor)
		out.endObject()
	}
	return nil
}

func (s *server) readFeed(r *http.Request, request read.FeedRequest) (*read.FeedPage, error) {
	page, err := s.manager.Reads.ReadFeed(r.Context(), request)
	if err != nil {
		return nil, err
	}
	return page, s.checkTokenStillHolds(r)
}

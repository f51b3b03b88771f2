package api

import (
	"maps"
	"net/http"

	"github.com/tine-stream/tine/jobs/read"
)

// queryByURL serves GET /v1/topologies/{topology}/queries/{query}.
//
//	@ID				queryByURL
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Run a query, with its arguments in the URL
//	@Description	The query sees every state as of one committed batch, and failing counts the rows that its views leave out. If it has an argument named after, fresh or timeout, that parameter is the argument.
//	@Description	With Accept: text/csv or application/x-ndjson, the rows come as in the export of a state.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			query		path		string	true	"The query's name"
//	@Param			after		query		int		false	"Wait until this batch is committed"
//	@Param			fresh		query		bool	false	"Wait until the job has committed all that it had accepted, and all that the databases of its tables had committed, when the read came"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Success		200			{object}	wire.QueryResult
//	@Header			200			{string}	Tine-Batch-Id	"In an export, the batch that the rows are as of"
//	@Header			200			{string}	Tine-Failing	"In an export, what JSON has as failing. Absent if none"
//	@Header			200			{string}	Tine-Copying	"true in an export while a table that the query reads is being copied"
//	@Failure		404			{object}	wire.Problem	"No such topology or query"
//	@Failure		422			{object}	wire.Problem	"An argument is invalid, or an expression failed"
//	@Failure		429			{object}	wire.Problem	"Too many exports are under way"
//	@Failure		504			{object}	wire.Problem	"The batch or the latest changes were not committed in time, or the query passed its time limit"
//	@Router			/v1/topologies/{topology}/queries/{query} [get]
func (s *server) queryByURL(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := read.QueryRequest{Topology: r.PathValue("topology"), Query: r.PathValue("query"), Arguments: map[string][]string{}}
	if p.left.Has("after") || p.left.Has("timeout") || p.left.Has("fresh") {
		if err := s.takeArguments(r, &p, request); err != nil {
			return err
		}
	}
	request.Freshness = p.freshness()
	maps.Copy(request.Arguments, p.rest())
	if err := p.finish(); err != nil {
		return err
	}
	return s.query(w, r, request)
}

// takeArguments takes the parameters that name the query's own fields, so that a field called after, fresh or timeout is not
// read as the option of that name. It costs a round trip to Postgres.
func (s *server) takeArguments(r *http.Request, p *parameters, request read.QueryRequest) error {
	planned, err := s.manager.Catalog.Plan(r.Context(), request.Topology)
	if err != nil {
		return err
	}
	if query := planned.Query(request.Query); query != nil {
		for _, field := range query.Fields {
			if values := p.all(field.Name); values != nil {
				request.Arguments[field.Name] = values
			}
		}
	}
	return nil
}

// queryByBody serves POST /v1/topologies/{topology}/queries/{query}.
//
//	@ID				queryByBody
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Run a query, with its arguments as a JSON object
//	@Description	The query sees every state as of one committed batch, and failing counts the rows that its views leave out.
//	@Description	With Accept: text/csv or application/x-ndjson, the rows come as in the export of a state.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			query		path		string	true	"The query's name"
//	@Param			after		query		int		false	"Wait until this batch is committed"
//	@Param			fresh		query		bool	false	"Wait until the job has committed all that it had accepted, and all that the databases of its tables had committed, when the read came"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Success		200			{object}	wire.QueryResult
//	@Header			200			{string}	Tine-Batch-Id	"In an export, the batch that the rows are as of"
//	@Header			200			{string}	Tine-Failing	"In an export, what JSON has as failing. Absent if none"
//	@Header			200			{string}	Tine-Copying	"true in an export while a table that the query reads is being copied"
//	@Failure		404			{object}	wire.Problem	"No such topology or query"
//	@Failure		422			{object}	wire.Problem	"An argument is invalid, or an expression failed"
//	@Failure		429			{object}	wire.Problem	"Too many exports are under way"
//	@Failure		504			{object}	wire.Problem	"The batch or the latest changes were not committed in time, or the query passed its time limit"
//	@Router			/v1/topologies/{topology}/queries/{query} [post]
func (s *server) queryByBody(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := read.QueryRequest{Topology: r.PathValue("topology"), Query: r.PathValue("query"), Freshness: p.freshness()}
	if err := p.finish(); err != nil {
		return err
	}
	body, err := s.readBody(w, r, bodyKind{"the body of a query (--max-push-size)", s.config.MaxPushBytes, tuplesCost})
	if err != nil {
		return err
	}
	defer body.release()
	request.Body = body.bytes
	return s.query(w, r, request)
}

func (s *server) query(w http.ResponseWriter, r *http.Request, request read.QueryRequest) error {
	w.Header().Add("Vary", "Accept")
	mediaType, err := negotiate(r, jsonType, csvType, ndjsonType)
	if err != nil {
		return err
	}
	rows, err := s.manager.Reads.Query(r.Context(), request)
	if err != nil {
		return err
	}
	if mediaType != jsonType {
		return s.exportRows(w, r, rows, mediaType)
	}
	if err := s.checkTokenStillHolds(r); err != nil {
		return err
	}
	writeRows(w, rows, false)
	return nil
}

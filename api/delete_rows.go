package api

import (
	"net/http"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
)

// deleteRows serves DELETE /v1/topologies/{topology}/states/{state}.
//
//	@ID				deleteRows
//	@x-scope			"admin"
//	@Tags			pushing
//	@Summary		Remove rows from a state
//	@Description	Appends a batch that removes the rows which match when its turn comes. It needs a field's value or where, and answers like a push.
//	@Param			topology		path		string			true	"The topology's name"
//	@Param			state			path		string			true	"The state's name"
//	@Param			where			query		string			false	"An expression that must be true of a row"
//	@Param			wait			query		bool			false	"Answer once the rows are gone"
//	@Param			return			query		[]string		false	"Wait, and answer with what the deletion added to these outputs of views"	collectionFormat(multi)
//	@Param			timeout			query		string			false	"How long to wait"	default(30s)
//	@Param			Idempotency-Key	header		string			false	"A repeat with the same key stores nothing, and gets the first answer"
//	@Success		202				{object}	wire.Receipt	"Durable, and not yet known to be processed"
//	@Success		200				{object}	wire.Receipt	"The rows are gone"
//	@Header			200,202			{string}	Idempotent-Replayed	"true if this is the answer to an earlier request"
//	@Failure		422				{object}	wire.Problem	"The key was used for another request"
//	@Failure		404				{object}	wire.Problem	"No such topology or state"
//	@Failure		409				{object}	wire.Problem	"The state is a view, whose rows follow from what it reads"
//	@Router			/v1/topologies/{topology}/states/{state} [delete]
func (s *server) deleteRows(w http.ResponseWriter, r *http.Request) error {
	return s.appendDeletion(w, r, ingest.DeleteRequest{State: r.PathValue("state")})
}

// deleteSourceRows serves DELETE /v1/topologies/{topology}/sources/{source}.
//
//	@ID				deleteSourceRows
//	@x-scope			"admin"
//	@Tags			pushing
//	@Summary		Remove rows from a source that has a key
//	@Description	Appends a batch that removes the rows which match when its turn comes. It needs a field's value or where, and answers like a push.
//	@Param			topology		path		string			true	"The topology's name"
//	@Param			source			path		string			true	"The source's name"
//	@Param			where			query		string			false	"An expression that must be true of a row"
//	@Param			wait			query		bool			false	"Answer once the rows are gone"
//	@Param			return			query		[]string		false	"Wait, and answer with what the deletion added to these outputs of views"	collectionFormat(multi)
//	@Param			timeout			query		string			false	"How long to wait"	default(30s)
//	@Param			Idempotency-Key	header		string			false	"A repeat with the same key stores nothing, and gets the first answer"
//	@Success		202				{object}	wire.Receipt	"Durable, and not yet known to be processed"
//	@Success		200				{object}	wire.Receipt	"The rows are gone"
//	@Header			200,202			{string}	Idempotent-Replayed	"true if this is the answer to an earlier request"
//	@Failure		422				{object}	wire.Problem	"The Idempotency-Key was used for another request"
//	@Failure		404				{object}	wire.Problem	"No such topology or source"
//	@Failure		409				{object}	wire.Problem	"The source has no key"
//	@Router			/v1/topologies/{topology}/sources/{source} [delete]
func (s *server) deleteSourceRows(w http.ResponseWriter, r *http.Request) error {
	return s.appendDeletion(w, r, ingest.DeleteRequest{State: r.PathValue("source"), OfSource: true})
}

// appendDeletion completes a request that has only its state, and answers it.
func (s *server) appendDeletion(w http.ResponseWriter, r *http.Request, request ingest.DeleteRequest) error {
	p := parametersOf(r)
	request.Topology, request.WriteOptions, request.Return = r.PathValue("topology"), writeOptions(r, &p), p.all("return")
	request.Filter = filter.Filter{Where: p.text("where"), Equal: p.rest()}
	if err := p.finish(); err != nil {
		return err
	}
	receipt, err := s.manager.Writes.DeleteRows(r.Context(), request)
	if err != nil {
		return s.explainFilter(r, request.State, request.Filter, p.known, err)
	}
	return writeReceipt(w, receipt)
}

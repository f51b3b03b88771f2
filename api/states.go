package api

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs"
)

// readState serves GET /v1/topologies/{topology}/states/{state}.
//
//	@ID				readState
//	@Tags			reading
//	@Summary		Read a state's rows
//	@Description	The rows of one answer are all as of one committed batch.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			state		path		string	true	"The state's name"
//	@Param			where		query		string	false	"An expression that must be true of a row"
//	@Param			order_by	query		string	false	"Fields, with a minus before those that descend. Nulls come last"
//	@Param			limit		query		int		false	"The most rows in the answer"										minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before"
//	@Param			after		query		int		false	"Wait until this batch is committed"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Success		200			{object}	wire.StatePage
//	@Failure		404			{object}	wire.Problem	"No such topology or state"
//	@Failure		504			{object}	wire.Problem	"The batch was not committed in time"
//	@Router			/v1/topologies/{topology}/states/{state} [get]
func (s *server) readState(w http.ResponseWriter, r *http.Request) error {
	if err := requireJSON(r); err != nil {
		return err
	}
	p := parametersOf(r)
	request := jobs.StateRequest{
		Topology: r.PathValue("topology"), State: r.PathValue("state"),
		OrderBy: p.text("order_by"), Limit: p.limit(), Cursor: p.text("cursor"), Freshness: p.freshness(),
	}
	request.Filter = jobs.Filter{Where: p.text("where"), Equal: p.rest()}
	if err := p.finish(); err != nil {
		return err
	}
	rows, err := s.manager.ReadState(r.Context(), request)
	if err != nil {
		return s.explainFilter(r, request.Filter, p.known, err)
	}
	body := append(appendRows(nil, rows), `,"cursor":`...)
	if rows.Cursor == "" {
		body = append(body, "null"...)
	} else {
		body = codec.AppendString(body, []byte(rows.Cursor))
	}
	writeBody(w, http.StatusOK, jsonType, append(body, "}\n"...))
	return nil
}

// deleteRows serves DELETE /v1/topologies/{topology}/states/{state}.
//
//	@ID				deleteRows
//	@Tags			pushing
//	@Summary		Remove rows from a state
//	@Description	Appends a batch that removes the rows which match when its turn comes. It needs a field's value or where, and answers like a push.
//	@Param			topology		path		string			true	"The topology's name"
//	@Param			state			path		string			true	"The state's name"
//	@Param			where			query		string			false	"An expression that must be true of a row"
//	@Param			wait			query		bool			false	"Answer once the rows are gone"
//	@Param			timeout			query		string			false	"How long to wait"	default(30s)
//	@Param			Idempotency-Key	header		string			false	"A repeat with the same key stores nothing, and gets the first answer"
//	@Success		202				{object}	wire.Receipt	"Durable, and not yet known to be processed"
//	@Success		200				{object}	wire.Receipt	"The rows are gone"
//	@Failure		404				{object}	wire.Problem	"No such topology or state"
//	@Router			/v1/topologies/{topology}/states/{state} [delete]
func (s *server) deleteRows(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := jobs.DeleteRequest{Topology: r.PathValue("topology"), State: r.PathValue("state"), WriteOptions: writeOptions(r, &p)}
	request.Filter = jobs.Filter{Where: p.text("where"), Equal: p.rest()}
	if err := p.finish(); err != nil {
		return err
	}
	receipt, err := s.manager.DeleteRows(r.Context(), request)
	if err != nil {
		return s.explainFilter(r, request.Filter, p.known, err)
	}
	return writeReceipt(w, receipt)
}

// explainFilter words the refusal of a name that is not a field anew: it may as well be a misspelt parameter,
// and the manager knows none of those.
func (s *server) explainFilter(r *http.Request, filter jobs.Filter, parameters []string, refused error) error {
	if !errors.Is(refused, jobs.ErrBadParameter) {
		return refused
	}
	planned, err := s.manager.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return refused
	}
	if state := planned.State(r.PathValue("state")); state != nil {
		for _, name := range slices.Sorted(maps.Keys(filter.Equal)) {
			if state.Fields().Find(name) < 0 {
				return unknownParameter(name, append(state.Fields().Names(), parameters...))
			}
		}
	}
	return refused
}

// appendRows writes a wire.StatePage or wire.QueryResult as far as the end of its rows, straight from the columns.
func appendRows(body []byte, rows *jobs.Rows) []byte {
	body = strconv.AppendInt(append(body, `{"batch_id":`...), rows.BatchID, 10)
	body = append(body, `,"rows":[`...)
	for row := range rows.Table.Len {
		if row > 0 {
			body = append(body, ',')
		}
		body = codec.AppendTuple(body, rows.Schema, rows.Table.Cols, row)
	}
	return append(body, ']')
}

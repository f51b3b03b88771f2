package api

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/tokens"
)

// readState serves GET /v1/topologies/{topology}/states/{state}.
//
//	@ID				readState
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read the rows of a state or a view
//	@Description	The rows of one answer are all as of one committed batch. A page of large rows ends before its limit, so go on until the cursor is null.
//	@Description	A view or a keyed source is read as the state of its name. A view's rows come in the order of its order by, and failing counts those that it leaves out because an expression fails on them.
//	@Description	With Accept: text/csv or application/x-ndjson, every chosen row is streamed, up to a limit only if one is given. If that fails midway, the connection is cut before the body's end.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			state		path		string	true	"The name of a state, a view or a keyed source"
//	@Param			where		query		string	false	"An expression that must be true of a row"
//	@Param			order_by	query		string	false	"Fields, with a minus before those that descend. Nulls come last"
//	@Param			limit		query		int		false	"The most rows in the answer"										minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before"
//	@Param			as_of		query		int		false	"Read the state as this batch left it. The state needs a history"
//	@Param			rollup		query		string	false	"Merge the chosen rows down to these terms, each a field of the key or EXPR as NAME over the key; empty for one row"
//	@Param			after		query		int		false	"Wait until this batch is committed"
//	@Param			fresh		query		bool	false	"Wait until the job has committed all that it had accepted, and all that the databases of its tables had committed, when the read came"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Param			If-None-Match	header	string	false	"The ETag of an earlier answer to the same request"
//	@Success		200			{object}	wire.StatePage
//	@Success		304			"The answer would be the same as the one with that ETag"
//	@Header			200,304		{string}	ETag	"Changes whenever the answer could. An export has none with as_of, or if rows expire"
//	@Header			200			{string}	Tine-Batch-Id	"In an export, the batch that the rows are as of"
//	@Header			200			{string}	Tine-Failing	"In an export, how many rows it leaves out because an expression fails on them, or because a table has values that tine cannot hold. Absent if none"
//	@Header			200			{string}	Tine-Copying	"true in an export while a table that its rows come from is being copied"
//	@Failure		406			{object}	wire.Problem	"Accept allows none of the formats"
//	@Failure		410			{object}	wire.Problem	"The history no longer reaches back to as_of"
//	@Failure		422			{object}	wire.Problem	"where fails on a row"
//	@Failure		429			{object}	wire.Problem	"Too many exports are under way"
//	@Failure		404			{object}	wire.Problem	"No such topology or state"
//	@Failure		504			{object}	wire.Problem	"The batch or the latest changes were not committed in time, or the read passed its time limit"
//	@Router			/v1/topologies/{topology}/states/{state} [get]
func (s *server) readState(w http.ResponseWriter, r *http.Request) error {
	w.Header().Add("Vary", "Accept")
	mediaType, err := negotiate(r, jsonType, csvType, ndjsonType)
	if err != nil {
		return err
	}
	tenant, err := s.tenantFor(r, tokens.States, r.PathValue("state"))
	if err != nil {
		return err
	}
	p, limit := parametersOf(r), defaultLimit
	if mediaType != jsonType {
		limit = 0
	}
	freshField, err := s.takeFreshField(r, &p)
	if err != nil {
		return err
	}
	request := read.StateRequest{
		Topology: r.PathValue("topology"), State: r.PathValue("state"),
		OrderBy: p.text("order_by"), Limit: p.limit(limit), Cursor: p.text("cursor"), Freshness: p.freshness(),
	}
	if asOf, given := p.one("as_of"); given {
		request.AsOf = new(p.batchID("as_of", asOf))
	}
	if rollup, given := p.one("rollup"); given {
		request.Rollup = &rollup
	}
	request.Filter = filter.Filter{Tenant: tenant, Where: p.text("where"), Equal: p.rest()}
	if freshField != nil {
		request.Equal["fresh"] = freshField
	}
	if err := p.finish(); err != nil {
		return err
	}
	switch isAnswered, refused := s.answerUnchangedUnread(w, r, &request, mediaType); {
	case isAnswered || refused != nil:
		err = refused
	case mediaType == jsonType:
		err = s.readPage(w, r, request)
	default:
		err = s.exportState(w, r, request, mediaType)
	}
	return s.explainFilter(r, request.State, request.Filter, p.known, err)
}

// takeFreshField returns the values of the parameter fresh if they choose rows by a field of that name. They do unless the
// state comes from a table.
func (s *server) takeFreshField(r *http.Request, p *parameters) ([]string, error) {
	if !p.left.Has("fresh") {
		return nil, nil
	}
	planned, err := s.manager.Catalog.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return nil, err
	}
	if state := planned.State(r.PathValue("state")); state != nil && state.Mirrors == nil && state.Fields().Find("fresh") >= 0 {
		return p.all("fresh"), nil
	}
	return nil, nil
}

func (s *server) readPage(w http.ResponseWriter, r *http.Request, request read.StateRequest) error {
	rows, err := s.manager.Reads.ReadState(r.Context(), request)
	if err == nil {
		err = s.checkTokenStillHolds(r)
	}
	if err != nil {
		return err
	}
	if etag := entityTag(rows.Tag, jsonType); !answerUnchanged(w, r, etag) {
		setEntityTag(w.Header(), etag)
		writeRows(w, rows, true)
	}
	return nil
}

// explainFilter replaces the error about a name that is not a field of the state. The name may just as well be a misspelt
// parameter, and only this package knows the parameters to suggest.
func (s *server) explainFilter(r *http.Request, stateName string, filter filter.Filter, parameters []string, refused error) error {
	if !errors.Is(refused, joberr.ErrBadParameter) {
		return refused
	}
	planned, err := s.manager.Catalog.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return refused
	}
	if state := planned.State(stateName); state != nil {
		if _, forbidden := filter.Tenant.BindState(state); forbidden != nil {
			return forbidden // The hint would name the fields of a state that the token cannot read.
		}
		for _, name := range slices.Sorted(maps.Keys(filter.Equal)) {
			if state.Fields().Find(name) < 0 {
				return unknownParameter(name, append(state.Fields().Names(), parameters...))
			}
		}
	}
	return refused
}

// writeRows answers with a wire.QueryResult or, if it is a page, a wire.StatePage, straight from the columns.
func writeRows(w http.ResponseWriter, rows *read.Rows, isPage bool) {
	out := startObject(w)
	out.addText(`"batch_id":`)
	out.bytes = strconv.AppendInt(out.bytes, int64(rows.BatchID), 10)
	if rows.Failing > 0 {
		out.addText(`,"failing":`)
		out.bytes = strconv.AppendInt(out.bytes, rows.Failing, 10)
	}
	if rows.Copying {
		out.addText(`,"copying":true`)
	}
	out.addText(`,"rows":`)
	if out.addList(rows.Table.Len, func(row int) { out.bytes = codec.AppendTuple(out.bytes, rows.Schema, rows.Table.Cols, row) }) != nil {
		return
	}
	switch {
	case isPage && rows.Cursor == "":
		out.addText(`,"cursor":null`)
	case isPage:
		out.addText(`,"cursor":`)
		out.addJSON(rows.Cursor)
	}
	out.endObject()
}

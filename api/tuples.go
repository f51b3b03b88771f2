package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/tokens"
)

// readTuples serves GET /v1/topologies/{topology}/sources/{source}/tuples.
//
//	@ID				readTuples
//	@x-scope			"read"
//	@Tags			reading
//	@Summary		Read the tuples that a source has taken, oldest first
//	@Description	It searches the committed batches in the job's log. A page ends early if its tuples are large or its search takes long, so go on until the cursor is null, with the same parameters.
//	@Description	gaps says why the tuples may not be all, as when the log no longer reaches back to its start.
//	@Description	With Accept: text/csv or application/x-ndjson, every chosen tuple is streamed with its batch_id, up to a limit only if one is given. If that fails midway, the connection is cut before the body's end.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			source		path		string	true	"The source's name"
//	@Param			where		query		string	false	"An expression that must be true of a tuple"
//	@Param			from_batch	query		int		false	"The first batch to read"
//	@Param			to_batch	query		int		false	"The last batch to read"
//	@Param			from_time	query		string	false	"Only the batches that were accepted at this time or later"
//	@Param			to_time		query		string	false	"Only the batches that were accepted before this time"
//	@Param			limit		query		int		false	"The most items in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Param			cursor		query		string	false	"The cursor of the page before. It overrides from_batch"
//	@Param			after		query		int		false	"Wait until this batch is committed"
//	@Param			fresh		query		bool	false	"Wait until the job has committed all that it had accepted, and all that the databases of its tables had committed, when the read came"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Success		200			{object}	wire.TuplePage
//	@Header			200			{string}	Tine-Batch-Id	"In an export, the last batch that was committed"
//	@Header			200			{string}	Tine-Gaps		"In an export, its gaps, such as swept=1-40, skipped=52-52. Absent if none"
//	@Failure		404			{object}	wire.Problem	"No such topology or source"
//	@Failure		406			{object}	wire.Problem	"Accept allows none of the formats"
//	@Failure		410			{object}	wire.Problem	"from_batch or the cursor is older than what is retained, or a restore has undone the cursor's batch"
//	@Failure		422			{object}	wire.Problem	"where fails on a tuple"
//	@Failure		429			{object}	wire.Problem	"Too many exports are under way"
//	@Failure		504			{object}	wire.Problem	"The batch or the latest changes were not committed in time, or the read passed its time limit"
//	@Router			/v1/topologies/{topology}/sources/{source}/tuples [get]
func (s *server) readTuples(w http.ResponseWriter, r *http.Request) error {
	w.Header().Add("Vary", "Accept")
	mediaType, err := negotiate(r, jsonType, csvType, ndjsonType)
	if err != nil {
		return err
	}
	request, err := s.tuplesRequest(r, mediaType)
	if err != nil {
		return err
	}
	if mediaType != jsonType {
		return s.export(w, r, mediaType, func(exporters ...read.Exporter) error {
			return s.manager.Reads.ExportTuples(r.Context(), request, func(gaps []read.Gap) { setGapsHeader(w, gaps) }, exporters...)
		})
	}
	page, err := s.manager.Reads.ReadTuples(r.Context(), request)
	if err == nil {
		err = s.checkTokenStillHolds(r)
	}
	if err == nil {
		writeTuples(w, page)
	}
	return err
}

func (s *server) tuplesRequest(r *http.Request, mediaType string) (request read.TuplesRequest, err error) {
	request = read.TuplesRequest{Topology: r.PathValue("topology"), Source: r.PathValue("source"), Flat: mediaType == csvType}
	request.Tenant, err = s.tenantFor(r, tokens.Sources, request.Source)
	if err != nil {
		return request, err
	}
	planned, err := s.manager.Catalog.Plan(r.Context(), request.Topology)
	if err != nil {
		return request, err
	}
	source, p := planned.Source(request.Source), parametersOf(r)
	var freshField []string
	if source != nil && source.Postgres == nil && source.Node.Schema.Find("fresh") >= 0 {
		freshField = p.all("fresh") // As for a state.
	}
	if mediaType == jsonType {
		request.Limit = defaultLimit
	}
	request.Limit, request.Cursor, request.Freshness = p.limit(request.Limit), p.text("cursor"), p.freshness()
	request.FromTime, request.ToTime = p.timestamp("from_time"), p.timestamp("to_time")
	if from, given := p.one("from_batch"); given {
		request.FromBatch = p.batchID("from_batch", from)
	}
	if to, given := p.one("to_batch"); given {
		request.ToBatch = new(p.batchID("to_batch", to))
	}
	request.Where, request.Equal = p.text("where"), p.rest()
	if freshField != nil {
		request.Equal["fresh"] = freshField
	}
	if err := p.finish(); err != nil || source == nil {
		return request, err
	}
	return request, checkFieldNames(source, request.Filter, p.known)
}

// checkFieldNames refuses a name that may as well be a misspelt parameter as a misspelt field. It leaves that to the reader if
// the tenant may not read the source, and so may not learn its fields.
func checkFieldNames(source *plan.Source, f filter.Filter, parameters []string) error {
	fields := source.Node.Schema
	if _, forbidden := f.Tenant.Bind("", fields); forbidden != nil {
		return nil //nolint:nilerr // The reader gives this error.
	}
	for _, name := range slices.Sorted(maps.Keys(f.Equal)) {
		if fields.Find(name) < 0 {
			return unknownParameter(name, append(fields.Names(), parameters...))
		}
	}
	return nil
}

func setGapsHeader(w http.ResponseWriter, gaps []read.Gap) {
	if len(gaps) > 0 {
		listed := convert(gaps, func(gap read.Gap) string { return fmt.Sprintf("%s=%d-%d", gap.Code, gap.FirstID, gap.LastID) })
		w.Header().Set(wire.GapsHeader, strings.Join(listed, ", "))
	}
}

// writeTuples answers with a wire.TuplePage.
func writeTuples(w http.ResponseWriter, page *read.TuplePage) {
	out := startObject(w)
	out.addText(`"batch_id":`)
	out.addJSON(page.BatchID)
	if len(page.Gaps) > 0 {
		out.addText(`,"gaps":`)
		out.addJSON(convert(page.Gaps, func(gap read.Gap) wire.Gap {
			return wire.Gap{Code: string(gap.Code), FirstBatchID: int64(gap.FirstID), LastBatchID: int64(gap.LastID), Message: gap.Message()}
		}))
	}
	out.addText(`,"items":`)
	if out.addList(page.Items.Len, func(row int) { out.bytes = codec.AppendTuple(out.bytes, page.Schema, page.Items.Cols, row) }) == nil {
		out.addText(`,"cursor":`)
		out.addJSON(nullIfEmpty(page.Cursor))
		out.endObject()
	}
}

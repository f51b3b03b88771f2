package api

import (
	"encoding/json"
	"math"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/erase"
)

var erasureBody = bodyKind{what: "the description of an erasure", limit: 1 << 20}

// erase serves POST /v1/topologies/{topology}/erase.
//
//	@ID				erase
//	@x-scope		"admin"
//	@Tags			jobs
//	@Summary		Remove one value of a field from all that a job stores
//	@Description	Removes its tuples and rows from the log, the states, open windows, dedupe, histories, outputs and dead letters. It cannot be undone.
//	@Description	It covers all that was accepted before it, and goes on after a crash. Repeating it does no harm.
//	@Param			topology	path		string				true	"The topology's name"
//	@Param			wait		query		bool				false	"Answer once all is done"
//	@Param			timeout		query		string				false	"How long to wait"	default(30s)
//	@Param			dry_run		query		bool				false	"Change nothing, and count what would be removed"
//	@Success		202			{object}	wire.Erasure		"Durable, and not yet known to be done"
//	@Success		200			{object}	wire.Erasure		"All is done, or this was a dry run"
//	@Failure		404			{object}	wire.Problem		"No such topology"
//	@Failure		409			{object}	wire.Problem		"A table that the job follows still has rows with the value"
//	@Failure		422			{object}	wire.Problem		"No field has the name, or it cannot have the value"
//	@Router			/v1/topologies/{topology}/erase [post]
func (s *server) erase(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := erase.Request{Topology: r.PathValue("topology"), DryRun: p.flag("dry_run")}
	if wait, timeout := p.flag("wait"), p.timeout(defaultTimeout); wait {
		request.Wait = timeout
	}
	if err := p.finish(); err != nil {
		return err
	}
	const example = `{"field": "customer", "value": "globex"}`
	var body struct {
		Field string          `json:"field"`
		Value json.RawMessage `json:"value"`
	}
	if err := s.readObject(w, r, erasureBody, &body, example); err != nil {
		return err
	}
	if body.Field == "" || body.Value == nil {
		return refuse(http.StatusUnprocessableEntity, "an erasure needs a field and a value, as in %s", example)
	}
	request.Field, request.Value = body.Field, body.Value
	report, err := s.manager.Erasures.Erase(r.Context(), request)
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	if report.Status == erase.Done || report.Status == erase.DryRun {
		status = http.StatusOK
	}
	return writeJSON(w, status, wireErasure(report))
}

// listErasures serves GET /v1/topologies/{topology}/erasures.
//
//	@ID			listErasures
//	@x-scope	"admin"
//	@Tags		jobs
//	@Summary	List a job's erasures, newest first
//	@Param		topology	path		string	true	"The topology's name"
//	@Param		to_batch	query		int		false	"Only those of this batch and earlier ones"	minimum(0)
//	@Param		limit		query		int		false	"The most erasures in the answer"	minimum(1)	maximum(100000)	default(1000)
//	@Success	200			{object}	wire.Erasures
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology}/erasures [get]
func (s *server) listErasures(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	toBatch, limit := column.BatchID(math.MaxInt64), p.limit(defaultLimit)
	if text, given := p.one("to_batch"); given {
		toBatch = p.batchID("to_batch", text)
	}
	if err := p.finish(); err != nil {
		return err
	}
	reports, err := s.manager.Erasures.List(r.Context(), r.PathValue("topology"), toBatch, limit)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Erasures{Erasures: convert(reports, wireErasure)})
}

func wireErasure(r *erase.Report) wire.Erasure {
	place := func(item erase.Item) wire.ErasurePlace {
		return wire.ErasurePlace{Kind: string(item.Kind), Name: item.Name, Path: item.Path, Message: item.Message}
	}
	answer := wire.Erasure{
		Field: r.Field, Status: string(r.Status), RequestedAt: r.RequestedAt.UTC(), Remaining: convert(r.Remaining, place),
		Removed: convert(r.Removed, func(item erase.Item) wire.ErasedItem {
			return wire.ErasedItem{ErasurePlace: place(item), Count: item.Count}
		}),
	}
	if r.Status != erase.DryRun {
		answer.BatchID = new(int64(r.BatchID))
	}
	if r.FinishedAt != nil {
		answer.FinishedAt = new(r.FinishedAt.UTC())
	}
	return answer
}

package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	defaultLoadLimit = 100
	// activeMark starts the cursor of a page of loads that ends among the active ones.
	activeMark = "a"
)

var loadBody = bodyKind{what: "a load's description", limit: 16 << 10}

// startLoad serves POST /v1/topologies/{topology}/sources/{source}/loads.
//
//	@ID				startLoad
//	@x-scope		"admin"
//	@Tags			loads
//	@Summary		Load files into a source
//	@Description	A source takes each file once, however often and on whichever engine it is loaded.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			source		path		string	true	"The source's name"
//	@Success		202			{object}	wire.Load
//	@Header			202			{string}	Location		"Where to follow the load"
//	@Failure		400			{object}	wire.Problem	"The body is not a JSON object of these keys"
//	@Failure		403			{object}	wire.Problem	"The path leads outside --load-from"
//	@Failure		404			{object}	wire.Problem	"No such topology or source"
//	@Failure		422			{object}	wire.Problem	"A value is invalid, or the engine cannot read this format or run some step"
//	@Router			/v1/topologies/{topology}/sources/{source}/loads [post]
func (s *server) startLoad(w http.ResponseWriter, r *http.Request) (err error) {
	var request wire.LoadRequest
	if err := s.readObject(w, r, loadBody, &request, `{"path": "/data/2026", "format": "ndjson", "engine": "local"}`); err != nil {
		return err
	}
	order := load.Order{Source: r.PathValue("source"), Path: request.Path, Format: request.Format, Engine: request.Engine}
	if request.Every != "" {
		order.Every, err = topology.ParseDuration(request.Every)
		if err != nil || order.Every == 0 {
			return refuse(http.StatusUnprocessableEntity, "every must be %v, not %q", cmp.Or(err, errors.New("above zero")), request.Every)
		}
	}
	status, err := s.manager.Loads.Create(r.Context(), r.PathValue("topology"), order)
	if err != nil {
		return err
	}
	w.Header().Set("Location", fmt.Sprintf("/v1/topologies/%s/loads/%d", status.JobName, status.ID))
	return writeJSON(w, http.StatusAccepted, wireLoad(status))
}

// listLoads serves GET /v1/topologies/{topology}/loads.
//
//	@ID			listLoads
//	@x-scope	"admin"
//	@Tags		loads
//	@Summary	List a topology's loads: the active ones and then the others, each newest first
//	@Param		topology	path		string	true	"The topology's name"
//	@Param		limit		query		int		false	"The most loads in the answer"	minimum(1)	default(100)
//	@Param		cursor		query		string	false	"That of the page before"
//	@Success	200			{object}	wire.Loads
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology}/loads [get]
func (s *server) listLoads(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	limit := p.limit(defaultLoadLimit)
	digits, isActive := strings.CutPrefix(cmp.Or(p.text("cursor"), "0"), activeMark)
	id, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		p.fail("cursor is not one that this route has given")
	}
	if err := p.finish(); err != nil {
		return err
	}
	loads, err := s.manager.Loads.List(r.Context(), r.PathValue("topology"), load.Place{IsActive: isActive, ID: load.ID(id)}, limit+1)
	if err != nil {
		return err
	}
	page := wire.Loads{Loads: convert(loads[:min(limit, len(loads))], wireLoad)}
	if len(loads) > limit {
		page.Cursor = new(cursorAfter(loads[limit-1]))
	}
	return writeJSON(w, http.StatusOK, page)
}

func cursorAfter(last load.Status) string {
	if last.IsActive() {
		return fmt.Sprint(activeMark, last.ID)
	}
	return fmt.Sprint(last.ID)
}

// getLoad serves GET /v1/topologies/{topology}/loads/{id}.
//
//	@ID			getLoad
//	@x-scope	"admin"
//	@Tags		loads
//	@Summary	See how far a load has come
//	@Param		topology	path		string	true	"The topology's name"
//	@Param		id			path		int		true	"The load's id"
//	@Success	200			{object}	wire.Load
//	@Failure	404			{object}	wire.Problem	"No such topology or load"
//	@Router		/v1/topologies/{topology}/loads/{id} [get]
func (s *server) getLoad(w http.ResponseWriter, r *http.Request) error {
	return answerLoad(w, r, s.manager.Loads.Get)
}

// cancelLoad serves DELETE /v1/topologies/{topology}/loads/{id}.
//
//	@ID				cancelLoad
//	@x-scope		"admin"
//	@Tags			loads
//	@Summary		Cancel a load
//	@Description	It appends nothing more, and its work on the cluster is stopped. The batches that it has appended stay, and a load that has ended is left as it is.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			id			path		int		true	"The load's id"
//	@Success		200			{object}	wire.Load
//	@Failure		404			{object}	wire.Problem	"No such topology or load"
//	@Router			/v1/topologies/{topology}/loads/{id} [delete]
func (s *server) cancelLoad(w http.ResponseWriter, r *http.Request) error {
	return answerLoad(w, r, s.manager.Loads.Cancel)
}

func answerLoad(w http.ResponseWriter, r *http.Request, act func(context.Context, string, load.ID) (load.Status, error)) error {
	id, err := strconv.ParseUint(r.PathValue("id"), 10, 62)
	if err != nil {
		return refuse(http.StatusNotFound, "the topology has no load %q: a load's id is a number", r.PathValue("id"))
	}
	status, err := act(r.Context(), r.PathValue("topology"), load.ID(id))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireLoad(status))
}

func wireLoad(status load.Status) wire.Load {
	answer := wire.Load{
		ID: int64(status.ID), Source: status.Source, LoadRequest: wire.LoadRequest{Path: status.Path, Format: status.Format, Engine: status.Engine},
		CreatedAt: status.CreatedAt.UTC(), Status: status.Status, Error: nullIfEmpty(status.Error),
		Files: status.Files, Bytes: status.Bytes, TotalBytes: status.TotalBytes, Accepted: status.Accepted, Rejected: status.Rejected,
		SkippedFiles: status.Skipped, ChangedFiles: status.Changed, Notes: status.Notes,
	}
	if status.Every > 0 {
		answer.Every = topology.FormatDuration(status.Every)
	}
	if status.BatchID > 0 {
		answer.BatchID = new(int64(status.BatchID))
	}
	return answer
}

func wireSparkPlan(p load.SourcePlan) wire.SparkPlan {
	if p.Refusal != nil {
		return wire.SparkPlan{Source: p.Source, Steps: []string{}, Refusal: &wire.Fault{Message: p.Refusal.Cause, Path: p.Refusal.Step}}
	}
	return wire.SparkPlan{Source: p.Source, Steps: p.Steps, SQL: &p.SQL}
}

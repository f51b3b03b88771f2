package api

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/catalog"
)

// putTopology serves PUT /v1/topologies/{topology}.
//
//	@ID				putTopology
//	@x-scope		"admin"
//	@Tags			topologies
//	@Summary		Create a topology, or update it between two batches
//	@Description	The document's name must be the URL's, or be left out. An update keeps the rows of each state whose key is the same, and in them each value whose expression is the same.
//	@Description	One that would lose data is refused, with a list of it. A request without rebuild ends a rebuild that is under way.
//	@Description	A new or changed view is computed over all data so far while the old version serves, so the answer can be 202 without rebuild. The new version serves once the job's status is no longer rebuilding.
//	@Param			topology		path		string	true	"The topology's name"
//	@Param			discard			query		bool	false	"Drop the data that the new version cannot keep"
//	@Param			rebuild			query		string	false	"With true, compute the new version from the retained log while the old one serves, and then switch. With the names of states, repeated or between commas, compute only those and what depends on them."
//	@Param			dry_run			query		bool	false	"Only say what would happen"
//	@Param			timeout			query		string	false	"How long to wait for the batches accepted so far, and for readers of the states"	default(30s)
//	@Param			If-Match		header		string	false	"Go on only if the topology has one of these ETags"
//	@Param			If-None-Match	header		string	false	"With *, go on only if there is no such topology"
//	@Success		200				{object}	wire.Update		"Updated, unchanged, or a dry run"
//	@Success		201				{object}	wire.Update		"Created"
//	@Success		202				{object}	wire.Update		"A rebuild is under way, or views are being computed"
//	@Header			200,201,202		{string}	ETag			"For If-Match"
//	@Header			201				{string}	Location		"The topology's path"
//	@Failure		400				{object}	wire.Problem	"The document does not parse, or has no state that rebuild names"
//	@Failure		409				{object}	wire.Problem	"Data would be lost, a view needs a part of the log that is gone, or an object of yours in Postgres would break"
//	@Failure		412				{object}	wire.Problem	"If-Match or If-None-Match does not hold"
//	@Failure		413				{object}	wire.Problem	"The document is too large"
//	@Failure		422				{object}	wire.Problem	"The topology is invalid, or has another name"
//	@Router			/v1/topologies/{topology} [put]
func (s *server) putTopology(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	request := catalog.UpdateRequest{
		Topology: r.PathValue("topology"), Allows: preconditionOf(r.Header),
		Discard: p.flag("discard"), DryRun: p.flag("dry_run"), Timeout: p.timeout(defaultTimeout),
	}
	for _, list := range p.all("rebuild") {
		for name := range strings.SplitSeq(list, ",") {
			request.RebuildStates = append(request.RebuildStates, strings.TrimSpace(name))
		}
	}
	if err := p.finish(); err != nil {
		return err
	}
	token, err := s.authenticate(r)
	if err != nil {
		return err
	}
	request.KeepsConnectors = token.Topology != ""
	document, err := s.readTopology(w, r)
	if err != nil {
		return err
	}
	defer document.release()
	request.Document = document.bytes
	update, err := s.manager.Catalog.Update(r.Context(), request)
	if err != nil {
		return err
	}
	setETag(w, update.Topology)
	status := http.StatusOK
	switch {
	case request.DryRun:
	case update.Action == catalog.ActionCreate:
		w.Header().Set("Location", "/v1/topologies/"+update.Name)
		status = http.StatusCreated
	case update.Job.Status == catalog.StatusRebuilding:
		status = http.StatusAccepted
	}
	return writeJSON(w, status, wireUpdate(update, request.DryRun))
}

func setETag(w http.ResponseWriter, stored *catalog.Topology) {
	if stored.Tag != "" {
		w.Header().Set("ETag", strconv.Quote(stored.Tag))
	}
}

func wireUpdate(update *catalog.Update, dryRun bool) wire.Update {
	answer := wire.Update{
		Name: update.Name, Version: update.Version, Definition: update.Definition, Warnings: wireFaults(update.Warnings),
		Action: update.Action, DryRun: dryRun,
		Kept: wireItems(update.Kept), Added: wireItems(update.Added), Rebuilt: wireItems(update.Rebuilt), Dropped: wireItems(update.Dropped),
	}
	if update.Version > 0 {
		answer.Job = new(wireJob(update.Job))
	}
	if dryRun {
		answer.Proposed = &wire.Proposal{Definition: update.Proposed.Definition, Plan: wirePlan(update.Proposed.Describe())}
	}
	if update.Refusal != nil {
		answer.Refusal = update.Refusal.Error()
	}
	return answer
}

func wireItems(items []layout.Item) []wire.Item {
	return convert(items, func(item layout.Item) wire.Item { return wire.Item(item) })
}

package api

import (
	"maps"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/catalog"
)

// getJob serves GET /v1/topologies/{topology}/job.
//
//	@ID			getJob
//	@x-scope	"read"
//	@Tags		jobs
//	@Summary	See how far a job has come
//	@Param		topology	path		string	true	"The topology's name"
//	@Success	200			{object}	wire.Job
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology}/job [get]
func (s *server) getJob(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.manager.Catalog.Get(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireJob(stored.Job))
}

// pauseJob serves POST /v1/topologies/{topology}/job/pause.
//
//	@ID				pauseJob
//	@x-scope		"admin"
//	@Tags			jobs
//	@Summary		Pause a job
//	@Description	Answers once no further batch will be committed. A paused job still accepts pushes, and serves reads.
//	@Param			topology	path		string	true	"The topology's name"
//	@Success		200			{object}	wire.Job
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Router			/v1/topologies/{topology}/job/pause [post]
func (s *server) pauseJob(w http.ResponseWriter, r *http.Request) error {
	status, err := s.manager.Catalog.Pause(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireJob(status))
}

// resumeJob serves POST /v1/topologies/{topology}/job/resume.
//
//	@ID				resumeJob
//	@x-scope		"admin"
//	@Tags			jobs
//	@Summary		Resume a job
//	@Description	A paused job goes on, and a failed one tries its batch again.
//	@Param			topology	path		string	true	"The topology's name"
//	@Success		200			{object}	wire.Job
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Router			/v1/topologies/{topology}/job/resume [post]
func (s *server) resumeJob(w http.ResponseWriter, r *http.Request) error {
	status, err := s.manager.Catalog.Resume(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireJob(status))
}

// skipBatch serves POST /v1/topologies/{topology}/job/skip.
//
//	@ID				skipBatch
//	@x-scope		"admin"
//	@Tags			jobs
//	@Summary		Skip the batch that a job has failed on
//	@Description	Turns the batch's tuples into dead letters, and goes on.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			batch_id	query		int		true	"The batch after the job's committed_batch_id"
//	@Success		200			{object}	wire.Job
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Failure		409			{object}	wire.Problem	"The job has not failed on that batch"
//	@Router			/v1/topologies/{topology}/job/skip [post]
func (s *server) skipBatch(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	batchID := p.batchID("batch_id", p.text("batch_id"))
	if err := p.finish(); err != nil {
		return err
	}
	status, err := s.manager.Catalog.Skip(r.Context(), r.PathValue("topology"), batchID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireJob(status))
}

// listCommits serves GET /v1/topologies/{topology}/commits.
//
//	@ID				listCommits
//	@x-scope		"read"
//	@Tags			jobs
//	@Summary		See a job's newest commits, newest first
//	@Description	One commit may cover many batches. The last 100 are kept.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			limit		query		int		false	"The most commits in the answer"	minimum(1)	default(100)
//	@Success		200			{object}	wire.Commits
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Router			/v1/topologies/{topology}/commits [get]
func (s *server) listCommits(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	limit := p.limit(catalog.KeptCommits)
	if err := p.finish(); err != nil {
		return err
	}
	commits, err := s.manager.Catalog.Commits(r.Context(), r.PathValue("topology"), limit)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Commits{Commits: convert(commits, wireCommit)})
}

func wireJob(job catalog.Status) wire.Job {
	answer := wire.Job{
		ID: int64(job.ID), Status: job.Status, AcceptedBatchID: int64(job.AcceptedBatchID), CommittedBatchID: int64(job.CommittedBatchID),
		AcceptedTuples: job.Tuples, CommittedTuples: job.Tuples - job.Lag, Lag: job.Lag,
		Node: nullIfEmpty(job.Node), Error: nullIfEmpty(job.Error), DeadLetters: map[string]int64{}, Duplicates: job.Duplicates,
	}
	answer.Connectors = convert(job.Connectors, func(c catalog.ConnectorStatus) wire.Connector {
		return wire.Connector{Name: c.Name, Kind: c.Kind, Status: c.Status, Lag: c.Lag, Error: nullIfEmpty(c.Error)}
	})
	maps.Copy(answer.DeadLetters, job.DeadLetters)
	answer.Retained = (*wire.Retained)(job.Retained)
	if job.Rebuild != nil {
		answer.Rebuild = &wire.Rebuild{CommittedBatchID: int64(job.Rebuild.CommittedBatchID), DeadLetters: job.Rebuild.DeadLetters, Error: nullIfEmpty(job.Rebuild.Error)}
	}
	return answer
}

func wireCommit(commit catalog.Commit) wire.Commit {
	return wire.Commit{
		FirstBatchID: int64(commit.FirstBatchID), LastBatchID: int64(commit.LastBatchID),
		AcceptedAt: commit.AcceptedAt.UTC(), CommittedAt: commit.CommittedAt.UTC(), Seconds: commit.Seconds,
		Tuples: commit.Tuples, Rows: commit.Rows,
		Steps: convert(commit.Steps, func(counts catalog.StepCounts) wire.StepCounts { return wire.StepCounts(counts) }),
	}
}

// skipSinkRequest serves POST /v1/topologies/{topology}/sinks/{sink}/skip.
//
//	@ID				skipSinkRequest
//	@x-scope		"admin"
//	@Tags			jobs
//	@Summary		Skip the request that a sink is delivering
//	@Description	The request is not sent again, and the sink goes on with the items after it.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			sink		path		string	true	"The sink's name"
//	@Param			webhook_id	query		string	false	"Skip only the request with this id, so that a repeat of the call skips no other"
//	@Success		200			{object}	wire.Job
//	@Failure		404			{object}	wire.Problem	"No such topology or sink"
//	@Failure		409			{object}	wire.Problem	"The sink is delivering no request, or another one"
//	@Router			/v1/topologies/{topology}/sinks/{sink}/skip [post]
func (s *server) skipSinkRequest(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	requestID := p.text("webhook_id")
	if err := p.finish(); err != nil {
		return err
	}
	status, err := s.manager.Catalog.SkipRequest(r.Context(), r.PathValue("topology"), r.PathValue("sink"), requestID)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wireJob(status))
}

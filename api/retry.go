package api

import (
	"bytes"
	"io"
	"math"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/ingest"
)

// retryDeadLetters serves POST /v1/topologies/{topology}/dead-letters/retry.
//
//	@ID				retryDeadLetters
//	@x-scope			"admin"
//	@Tags			pushing
//	@Summary		Run dead letters again
//	@Description	Each chosen letter runs once, in the stream in which it failed, however often this is called. With no parameter, all are chosen.
//	@Description	A tuple that fails again becomes a new dead letter. The answer says which letters cannot be retried, and why.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			step		query		string	false	"Only those of the step with this path"
//	@Param			code		query		string	false	"Only those with this code"
//	@Param			from_batch	query		int		false	"Only those of this batch and later ones"
//	@Param			to_batch	query		int		false	"Only those of this batch and earlier ones"
//	@Param			dry_run		query		bool	false	"Change nothing, and answer with what would happen"
//	@Param			wait		query		bool	false	"Answer once the tuples have been processed"
//	@Param			timeout		query		string	false	"How long to wait"	default(30s)
//	@Success		202			{object}	wire.RetryReceipt	"Durable, and not yet known to be processed"
//	@Success		200			{object}	wire.RetryReceipt	"Processed, or a dry run, or there was nothing to do"
//	@Failure		404			{object}	wire.Problem		"No such topology"
//	@Failure		410			{object}	wire.Problem		"from_batch is older than what is retained"
//	@Failure		429			{object}	wire.Problem		"The job has too much unprocessed input. The same request does the rest"
//	@Router			/v1/topologies/{topology}/dead-letters/retry [post]
func (s *server) retryDeadLetters(w http.ResponseWriter, r *http.Request) error {
	request, err := retryRequest(r)
	if err != nil {
		return err
	}
	receipt, err := s.manager.Writes.Retry(r.Context(), request)
	if err != nil {
		return err
	}
	answer := wire.RetryReceipt{
		BatchID: int64(receipt.BatchID), Retried: receipt.Retried, AlreadyRetried: receipt.AlreadyRetried,
		Reasons: []wire.RetryReason{}, Warnings: receipt.Warnings, DeadLetters: receipt.DeadLetters,
	}
	for _, refusal := range receipt.Refusals {
		answer.NotRetried += refusal.Count
		answer.Reasons = append(answer.Reasons, wire.RetryReason{Step: refusal.Step, Code: refusal.Code, Count: refusal.Count, Reason: refusal.Reason})
	}
	if !receipt.Committed {
		return writeJSON(w, http.StatusAccepted, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func retryRequest(r *http.Request) (ingest.RetryRequest, error) {
	p := parametersOf(r)
	request := ingest.RetryRequest{
		Topology: r.PathValue("topology"), Step: p.text("step"), Code: p.text("code"), ToBatch: math.MaxInt64,
		DryRun: p.flag("dry_run"), Wait: p.flag("wait"), Timeout: p.timeout(defaultTimeout),
	}
	if from, given := p.one("from_batch"); given {
		request.FromBatch = p.batchID("from_batch", from)
	}
	if to, given := p.one("to_batch"); given {
		request.ToBatch = p.batchID("to_batch", to)
	}
	if request.FromBatch > request.ToBatch {
		p.fail("from_batch is %d, which is after to_batch, %d", request.FromBatch, request.ToBatch)
	}
	if err := p.finish(); err != nil {
		return request, err
	}
	// A choice that was sent in the body must not be taken for no choice, which would retry every letter.
	const longestEmptyBody = 1024
	body, err := io.ReadAll(io.LimitReader(r.Body, longestEmptyBody+1))
	if text := string(bytes.Join(bytes.Fields(body), nil)); err != nil || len(body) > longestEmptyBody || text != "" && text != "{}" {
		return request, refuse(http.StatusBadRequest, "the body must be empty or {}; choose dead letters with the parameters step, code, from_batch and to_batch")
	}
	return request, nil
}

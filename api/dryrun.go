package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/plan"
)

// A dry run shares the server's memory with the jobs, so it is kept small.
const (
	largestCase         = 2 << 20
	largestDryRunMemory = 32 << 20
	largestDryRunFanOut = 1_000_000
)

// dryRun serves POST /v1/dry-run.
//
//	@ID				dryRun
//	@x-scope			"admin"
//	@Tags			topologies
//	@Summary		Run a topology on given batches, in memory
//	@Description	Takes a case in YAML or JSON, and stores nothing. Where the case says what it expects, the answer lists the differences.
//	@Success		200	{object}	wire.DryRun
//	@Failure		400	{object}	wire.Problem	"The case does not parse"
//	@Failure		413	{object}	wire.Problem	"The case is too large"
//	@Failure		422	{object}	wire.Problem	"The case or its topology is invalid, a step failed the run, or it passed a limit"
//	@Router			/v1/dry-run [post]
func (s *server) dryRun(w http.ResponseWriter, r *http.Request) error {
	body, err := s.readBody(w, r, bodyKind{"a case", largestCase, yamlCost})
	if err != nil {
		return err
	}
	defer body.release()
	if err := body.reserve(largestDryRunMemory); err != nil {
		return err
	}
	all, err := cases.Parse(body.bytes, nil)
	if err != nil {
		return err
	}
	if len(all) != 1 {
		return refuse(http.StatusUnprocessableEntity, "the body must hold one case, and holds %d", len(all))
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.config.DryRunTimeout)
	defer cancel()
	answer, err := s.runCase(ctx, all[0])
	if errors.Is(err, context.DeadlineExceeded) {
		return refuse(http.StatusUnprocessableEntity, "a dry run is limited to %v (--dry-run-timeout)", s.config.DryRunTimeout)
	}
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *server) runCase(ctx context.Context, c *cases.Case) (*wire.DryRun, error) {
	result, err := cases.Run(ctx, c, cases.Options{
		Plan:   plan.Options{Operators: s.config.Operators, Limits: s.config.Limits},
		Engine: engine.Options{MaxFanOut: largestDryRunFanOut},
		Now:    time.Now(), MaxBytes: largestDryRunMemory,
	})
	if err != nil {
		return nil, err
	}
	if result.Refusal != nil {
		return nil, result.Refusal
	}
	differences, err := cases.Check(ctx, c, result)
	if err != nil {
		return nil, err
	}
	answer := &wire.DryRun{
		Plan: wirePlan(result.Plan), Warnings: wireFaults(result.Warnings), Ignored: wireFaults(result.Ignored),
		Batches: convert(result.Batches, wireBatch), States: result.States,
		Queries: []wire.DryRunQuery{}, Differences: convert(differences, cases.Difference.String),
	}
	for i, query := range c.Queries {
		answer.Queries = append(answer.Queries, wire.DryRunQuery{Name: query.Name, Rows: result.Queries[i]})
	}
	return answer, nil
}

func wireBatch(batch cases.BatchResult) wire.DryRunBatch {
	deadLetters := convert(batch.DeadLetters, func(letter cases.DeadLetter) wire.DeadLetter {
		return wire.DeadLetter{BatchID: int64(letter.BatchID), Step: letter.Step, Code: letter.Code, Error: letter.Error, Tuple: letter.Tuple}
	})
	return wire.DryRunBatch{BatchID: int64(batch.BatchID), Outputs: batch.Outputs, DeadLetters: deadLetters}
}

package wire

import "time"

// Commits lists a job's newest commits, newest first.
type Commits struct {
	Commits []Commit `json:"commits"`
}

// Commit is one transaction, which put a run of batches into the state.
type Commit struct {
	FirstBatchID int64 `json:"first_batch_id"`
	LastBatchID  int64 `json:"last_batch_id"`
	// When the last of the batches was accepted.
	AcceptedAt  time.Time `json:"accepted_at" format:"date-time"`
	CommittedAt time.Time `json:"committed_at" format:"date-time"`
	// How long the transaction took in Postgres, up to its flush to disk.
	Seconds float64 `json:"seconds"`
	// The tuples that were pushed in these batches.
	Tuples int64 `json:"tuples"`
	// The rows of states that were written.
	Rows  int64        `json:"rows"`
	Steps []StepCounts `json:"steps"`
}

// StepCounts has the tuples that one step took, passed on and failed on in a commit's batches.
type StepCounts struct {
	// The step's path in the plan.
	Step   string `json:"step"`
	In     int64  `json:"in"`
	Out    int64  `json:"out"`
	Failed int64  `json:"failed"`
}

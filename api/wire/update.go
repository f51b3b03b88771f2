package wire

import "encoding/json"

// Update is a topology after a PUT, and what became of its stored data. After a dry run the topology is as it was,
// and the rest is what would happen.
type Update struct {
	Name string `json:"name"`
	// The version that serves, which during a rebuild is the old one. It is 0 if there is none.
	Version    int             `json:"version"`
	Definition json.RawMessage `json:"definition" swaggertype:"object"`
	Job        *Job            `json:"job,omitempty" validate:"optional"`
	// What is allowed but probably not meant.
	Warnings []Fault `json:"warnings"`

	Action string `json:"action" enums:"none,create,update,rebuild"`
	DryRun bool   `json:"dry_run"`
	Kept   []Item `json:"kept"`
	// What starts from nothing.
	Added []Item `json:"added"`
	// What is computed from the log.
	Rebuilt []Item `json:"rebuilt"`
	// What is lost.
	Dropped []Item `json:"dropped"`
	// Why the same request without dry_run would be a 409.
	Refusal string `json:"refusal,omitempty" validate:"optional"`
	// Only a dry run has it.
	Proposed *Proposal `json:"proposed,omitempty" validate:"optional"`
}

// Proposal is the topology that a dry run was given, as it would be stored.
type Proposal struct {
	Definition json.RawMessage `json:"definition" swaggertype:"object"`
	Plan       Plan            `json:"plan"`
}

// Item is some of a job's stored data.
type Item struct {
	// states.STATE, states.STATE.VALUE, or a path in the topology.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Rebuild says how far a job's rebuild has come, or why the last one failed.
type Rebuild struct {
	CommittedBatchID int64 `json:"committed_batch_id"`
	// How many tuples have failed in the rebuild that had not failed before.
	DeadLetters int64   `json:"dead_letters"`
	Error       *string `json:"error" extensions:"x-nullable"`
}

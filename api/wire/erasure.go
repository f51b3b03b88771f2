package wire

import "time"

// ErasureRequest names what to erase.
type ErasureRequest struct {
	Field string `json:"field"`
	// Value is a string, a number or a bool, which the field reads as it would in a push.
	Value any `json:"value"`
}

// Erasure is the record of an erasure, which does not have its value.
type Erasure struct {
	// BatchID is null in a dry run.
	BatchID *int64 `json:"batch_id" extensions:"x-nullable"`
	Field   string `json:"field"`
	// Status is waiting until the job has run the batch, which takes the value out of the states. It is then erasing, while the
	// log, the feeds and the histories are gone through. skipped says that the batch was skipped, and nothing was erased.
	Status      string     `json:"status" enums:"dry_run,waiting,erasing,done,skipped"`
	RequestedAt time.Time  `json:"requested_at" format:"date-time"`
	FinishedAt  *time.Time `json:"finished_at" format:"date-time" extensions:"x-nullable"`
	// Removed lists what has been removed so far or, in a dry run, what would be.
	Removed []ErasedItem `json:"removed"`
	// Remaining lists the totals and outputs that lack the field, and so still include the erased tuples.
	Remaining []ErasurePlace `json:"remaining"`
}

// ErasurePlace is a part of what a job stores.
type ErasurePlace struct {
	Kind string `json:"kind" enums:"log,state,values,history,windows,dedupe,deletions,output,dead_letters"`
	// Name is that of a source, a state or an output, or the path of a step.
	Name    string `json:"name"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

// ErasedItem says how many tuples, rows or versions have left a place.
type ErasedItem struct {
	ErasurePlace
	Count int64 `json:"count"`
}

// Erasures is a page of a job's erasures, newest first.
type Erasures struct {
	Erasures []Erasure `json:"erasures"`
}

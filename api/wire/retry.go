package wire

// RetryReceipt accounts for each of the dead letters that a retry chose.
type RetryReceipt struct {
	// Once this batch is committed, all of them that could be retried have run.
	BatchID int64 `json:"batch_id"`
	// The letters that this request has put in the log or, in a dry run, would put there.
	Retried int64 `json:"retried"`
	// Those that another request has retried.
	AlreadyRetried int64 `json:"already_retried"`
	// Those that cannot be retried. They stay as they are.
	NotRetried int64 `json:"not_retried"`
	// Why not.
	Reasons []RetryReason `json:"reasons"`
	// Changes to the topology that come too early in their streams to apply to the retried tuples.
	Warnings []string `json:"warnings,omitempty" validate:"optional"`
	// How many new dead letters the retried tuples made. Present if the request waited until they were committed.
	DeadLetters *int `json:"dead_letters,omitempty" validate:"optional"`
}

// RetryReason says why some dead letters of one step and code cannot be retried.
type RetryReason struct {
	Step   string `json:"step"`
	Code   string `json:"code"`
	Count  int64  `json:"count"`
	Reason string `json:"reason"`
}

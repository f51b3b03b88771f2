package wire

// Upload says how far a file is stored. Its counts are those of all requests with the same Idempotency-Key.
type Upload struct {
	// The file is in this batch and those before it. It is 0 if the file has no tuple.
	BatchID  int64 `json:"batch_id"`
	Accepted int64 `json:"accepted"`
	// The invalid tuples that on_error=skip turned into dead letters.
	Rejected int64 `json:"rejected"`
	// The tuples that an earlier upload or load had stored.
	Skipped int64 `json:"skipped"`
	// The first few keys that no field took.
	IgnoredFields []string `json:"ignored_fields"`
	// What was left out because it is no tuple, such as a row of totals.
	Notes []string `json:"notes,omitempty" validate:"optional"`
	// The file is stored up to this line.
	StoredLine int `json:"stored_line"`
	// It was stored up to this line before.
	SkippedLine int `json:"skipped_line"`
	// The name of another file of the source that has the same content.
	Equals string `json:"equals,omitempty" validate:"optional"`
	// Whether the request waited, and the states have all that is stored.
	Committed bool `json:"committed"`
	// With more or keep_open, the next request has this cursor, and the file's text from the byte offset on.
	Cursor string `json:"cursor,omitempty" validate:"optional"`
	Offset int64  `json:"offset,omitempty" validate:"optional"`
}

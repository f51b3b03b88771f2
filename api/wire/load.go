package wire

import "time"

// LoadRequest says which files to load into a source.
type LoadRequest struct {
	// A file, a folder or a glob, as the server sees it; for Spark, also a URL.
	Path string `json:"path"`
	// By default, what the files' names say.
	Format string `json:"format,omitempty" enums:"ndjson,csv,parquet" validate:"optional"`
	// By default local.
	Engine string `json:"engine,omitempty" enums:"local,spark" validate:"optional"`
	// A duration such as 1m, after which to look for new files again, until the load is cancelled.
	Every string `json:"every,omitempty" validate:"optional"`
}

// Load says how far a load has come.
type Load struct {
	ID     int64  `json:"id"`
	Source string `json:"source"`
	LoadRequest
	CreatedAt time.Time `json:"created_at" format:"date-time"`
	Status    string    `json:"status" enums:"running,watching,done,failed,cancelled"`
	// The files that it has taken whole.
	Files int64 `json:"files"`
	// How much of its files it has taken, and how much there is. A Spark load takes a round's files all at once.
	Bytes      int64 `json:"bytes"`
	TotalBytes int64 `json:"total_bytes"`
	// The valid tuples.
	Accepted int64 `json:"accepted"`
	// The invalid tuples, and the failures of expressions.
	Rejected int64 `json:"rejected"`
	// The files that its last round passed over, because the source had taken them before.
	SkippedFiles int64 `json:"skipped_files"`
	// The first few of those that have changed since.
	ChangedFiles []string `json:"changed_files"`
	// Its first remarks on files: which are copies or equal others, and what was left out of them.
	Notes []string `json:"notes"`
	// The last batch that it has appended, or null.
	BatchID *int64 `json:"batch_id" extensions:"x-nullable"`
	// Why it failed, or null.
	Error *string `json:"error" extensions:"x-nullable"`
}

// Loads is a page of a topology's loads: those that are running or watching and then the others, each newest first.
type Loads struct {
	Loads []Load `json:"loads"`
	// Leads to the next page, and is null on the last.
	Cursor *string `json:"cursor" extensions:"x-nullable"`
}

// SparkPlan says what Spark would run for one source, or why it cannot.
type SparkPlan struct {
	Source string `json:"source"`
	// The paths of the steps that run there. What follows them runs in tine.
	Steps []string `json:"steps"`
	// Null if there is a refusal.
	SQL *string `json:"sql" extensions:"x-nullable"`
	// The step that stands in the way, and why.
	Refusal *Fault `json:"refusal,omitempty" validate:"optional"`
}

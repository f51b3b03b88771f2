package wire

import "encoding/json"

// GapsHeader is TuplePage.Gaps for an export, without the messages: "swept=1-40, skipped=52-52".
const GapsHeader = "Tine-Gaps"

// TuplePage is some of the tuples that a source has taken, oldest first.
type TuplePage struct {
	// The last batch that was committed. No later one has been searched.
	BatchID int64 `json:"batch_id"`
	// Why the tuples from this page on may not be all that happened to the source. Absent if they are.
	Gaps  []Gap       `json:"gaps,omitempty" validate:"optional"`
	Items []TupleItem `json:"items"`
	// Leads to the next page, and is null on the last. A page may be short or empty, and still have one.
	Cursor *string `json:"cursor" extensions:"x-nullable"`
}

// TupleItem is a tuple, and the batch that brought it.
type TupleItem struct {
	BatchID int64           `json:"batch_id"`
	Tuple   json.RawMessage `json:"tuple" swaggertype:"object"`
	// What the tuple does to its key's row. Only a keyed source that follows a table or a topic has it.
	Change string `json:"change,omitempty" enums:"put,delete,copy" validate:"optional"`
	// The fields of such a change that are null only because the log lacks their values.
	Omitted []string `json:"omitted,omitempty" validate:"optional" extensions:"x-nullable"`
}

// Gap has the first and the last of some batches for which a list of tuples is not complete.
type Gap struct {
	Code         string `json:"code" enums:"swept,skipped,computed,changed,deleted,retried"`
	FirstBatchID int64  `json:"first_batch_id"`
	LastBatchID  int64  `json:"last_batch_id"`
	Message      string `json:"message"`
}

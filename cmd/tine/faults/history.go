// Package faults tests tine's guarantees. Its tests run real servers on a real Postgres under faults, while clients
// record a History, which Check then judges. See docs/testing.md.
package faults

// A History is all that the clients of one job sent and were told. The job is a ledger: it adds entries to the
// balances of their accounts.
type History struct {
	// Rebuilt says that the job has been rebuilt, which takes batch ids that no push has.
	Rebuilt bool
	// BatchSize is where the job cuts a push into batches.
	BatchSize int
	Pushes    []*Push
	Reads     []Read

	// The rest is as it stood at the end, when all that had been accepted was committed.

	// Accepted is the last batch id that the job gave out.
	Accepted int64
	// Journal is the job's own account of its batches, by id. It tells the fate of an unanswered push.
	Journal []Batch
	// HasOutput says that the job writes each batch's changed balances to an output.
	HasOutput bool
	// Output is what one reader got, who followed that output by its cursor from start to end.
	Output []Item
	// Summaries has the outputs of windows and the like, by name. It is nil for a job without them, whose every
	// batch is a push. In one with them, an id that the journal lacks is a tick.
	Summaries map[string][]Summary
	// DeadLetters has the batch id of each.
	DeadLetters []int64
}

// A Span is when a request was sent and when it ended, on a counter that all clients share.
type Span struct{ Start, End int64 }

// An Entry is one tuple of a push.
type Entry struct{ Account, Amount int64 }

// A Push is a body, and each try to send it. Tries after the first have the first one's idempotency key.
type Push struct {
	ID      int64
	Entries []Entry
	// Doomed says that the first entry also makes a dead letter.
	Doomed bool
	// Loaded says that the body was a file, which a load took. Its one try lasts as long as the load, and names no batch.
	Loaded bool
	Tries  []Try
}

// An Outcome is what an answer promises.
type Outcome int

// The outcomes, from the weakest promise of storage to the strongest.
const (
	// Refused is a 4xx: nothing was stored.
	Refused Outcome = iota
	// Unanswered is a 5xx or no answer: the push was stored whole or not at all.
	Unanswered
	// Acknowledged is a 202: it is stored.
	Acknowledged
	// Committed is a 200: it is in the state too.
	Committed
)

// A Try is one request to push, with its answer.
type Try struct {
	Span
	Outcome  Outcome
	BatchID  int64
	Replayed bool
	// Returned is what the push added to the output, or nil if the answer does not say.
	Returned []Balance
}

// A Balance is a row of the job's state. LastPush makes it depend on the order of batches.
type Balance struct {
	Account  int64 `json:"account"`
	Entries  int64 `json:"entries"`
	Total    int64 `json:"total"`
	LastPush int64 `json:"last_push"`
}

// A Read asked for the balances of the accounts in [From, To), as of batch After or later, and got an answer.
type Read struct {
	Span
	From, To, After int64

	BatchID int64
	Rows    []Balance
}

// A Batch says that a batch had Count entries of a push, from its entry First on.
type Batch struct {
	ID    int64 `json:"batch"`
	Push  int64 `json:"push"`
	First int   `json:"first"`
	Count int   `json:"count"`
	// Now is when it was accepted, in microseconds.
	Now int64 `json:"now"`
}

// An Item is a tuple of the output.
type Item struct {
	BatchID int64   `json:"batch_id"`
	Tuple   Balance `json:"tuple"`
}

// outcome is the strongest promise that any try got.
func (p *Push) outcome() Outcome {
	strongest := Refused
	for _, try := range p.Tries {
		strongest = max(strongest, try.Outcome)
	}
	return strongest
}

// cut returns the batches that the push makes if it starts with this one's id and time.
func (p *Push) cut(start Batch, batchSize int) []Batch {
	var batches []Batch
	for first := 0; first < len(p.Entries); first += batchSize {
		batches = append(batches, Batch{start.ID + int64(len(batches)), p.ID, first, min(batchSize, len(p.Entries)-first), start.Now})
	}
	return batches
}

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// balances is the model of the job's state, by account.
type balances map[int64]Balance

// add applies some of a push's entries, and returns the rows that they changed.
func (b balances) add(push int64, entries []Entry) []Balance {
	changed := balances{}
	for _, entry := range entries {
		old := b[entry.Account]
		b[entry.Account] = Balance{entry.Account, old.Entries + 1, old.Total + entry.Amount, push}
		changed[entry.Account] = b[entry.Account]
	}
	return slices.Collect(maps.Values(changed))
}

func (b balances) between(from, to int64) []Balance {
	var rows []Balance
	for account, row := range b {
		if from <= account && account < to {
			rows = append(rows, row)
		}
	}
	return rows
}

// checkFold runs the batches through the model, and stops at each for the reads and outputs that claim its id.
func (c checker) checkFold() error {
	reads := map[int64][]Read{}
	for _, read := range c.Reads {
		if read.BatchID > c.Accepted {
			return fmt.Errorf("%w: it was as of batch %d, and the last is %d", ErrRead, read.BatchID, c.Accepted)
		}
		reads[read.BatchID] = append(reads[read.BatchID], read)
	}
	state, changes := balances{}, make([][]Balance, c.Accepted+1)
	for id, rest := int64(0), c.Journal; id <= c.Accepted; id++ {
		if len(rest) > 0 && rest[0].ID == id {
			batch := rest[0]
			changes[id], rest = state.add(batch.Push, c.pushes[batch.Push].Entries[batch.First:][:batch.Count]), rest[1:]
		}
		if err := checkReads(reads[id], state); err != nil {
			return err
		}
	}
	if !c.HasOutput {
		return nil
	}
	return cmp.Or(c.checkOutput(changes), c.checkReturned(changes))
}

func checkReads(reads []Read, state balances) error {
	for _, read := range reads {
		if difference := differ(read.Rows, state.between(read.From, read.To)); difference != "" {
			return fmt.Errorf("%w: as of batch %d it %s", ErrRead, read.BatchID, difference)
		}
	}
	return nil
}

// checkOutput takes the changed rows by batch id, as does checkReturned.
func (c checker) checkOutput(changes [][]Balance) error {
	rest := c.Output
	for id, want := range changes {
		var got []Balance
		for ; len(rest) > 0 && rest[0].BatchID == int64(id); rest = rest[1:] {
			got = append(got, rest[0].Tuple)
		}
		if difference := differ(got, want); difference != "" {
			return fmt.Errorf("%w: for batch %d it %s", ErrOutput, id, difference)
		}
	}
	if len(rest) > 0 {
		return fmt.Errorf("%w: it goes on after the last batch, with %+v", ErrOutput, rest[0])
	}
	return nil
}

func (c checker) checkReturned(changes [][]Balance) error {
	for _, push := range c.Pushes {
		for _, try := range push.Tries {
			if try.Returned == nil {
				continue
			}
			want := slices.Concat(changes[c.batchesOf[push.ID][0].ID : try.BatchID+1]...)
			if difference := differ(try.Returned, want); difference != "" {
				return fmt.Errorf("%w: what push %d returned %s", ErrReceipt, push.ID, difference)
			}
		}
	}
	return nil
}

// differ describes the first difference between two sets of rows, or returns "".
func differ(got, want []Balance) string {
	order := func(a, b Balance) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Entries, b.Entries))
	}
	return firstDifference(slices.SortedFunc(slices.Values(got), order), slices.SortedFunc(slices.Values(want), order))
}

// firstDifference is differ for rows whose order matters.
func firstDifference[T comparable](got, want []T) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Sprintf("has %+v in place of %+v", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("has %d rows in place of %d", len(got), len(want))
	}
	return ""
}

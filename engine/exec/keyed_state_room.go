package exec

import "context"

// MakeRoom is where the cache may drop slots within a batch. As yet it drops them only between batches.
func (c *KeyedState) MakeRoom(ctx context.Context) error { return ctx.Err() }

// IsOverBudget reports whether MakeRoom would drop slots.
func (c *KeyedState) IsOverBudget() bool { return false }

// ReadLimit returns how many rows one read should ask for.
func (c *KeyedState) ReadLimit() int { return DefaultVectorSize }

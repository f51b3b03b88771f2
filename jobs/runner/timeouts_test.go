package runner

import (
	"context"
	"testing"
	"time"
)

// Each try of a switch comes after a quick commit, which must not take back the time that the last try lacked.
func TestASwitchThatRanOutOfTimeGetsMoreAfterAQuickCommit(t *testing.T) {
	var limits timeouts
	if err := limits.switchOver(t.Context(), -baseTimeout, context.Context.Err); err == nil {
		t.Fatal("a switch with no time did not run out of it")
	}
	if err := limits.write(t.Context(), time.Hour, context.Context.Err); err != nil {
		t.Fatal(err)
	}
	_ = limits.switchOver(t.Context(), time.Hour, func(ctx context.Context) error {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < 90*time.Minute {
			t.Errorf("the next try has only %v", time.Until(deadline))
		}
		return nil
	})
}

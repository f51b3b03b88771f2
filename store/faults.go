//go:build faults

package store

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// At append.locked, commit.fenced, commit.piece, commit.written, update.written, load.appended and backfill.copied,
// the transaction is open and holds its row's lock.
var faultPoints = []string{
	"append.before", "append.locked", "append.after", "claim.after",
	"commit.before", "commit.fenced", "commit.piece", "commit.written", "commit.after", "sweep.after",
	"update.written", "rebuild.held", "load.staged", "load.appended", "backfill.copied", "backfill.committed",
	"slot.claimed", "copy.announced", "copy.begun", "copy.locked", "copy.staged", "erase.written",
}

var faultSignals = map[string]syscall.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGSTOP}

type fault struct {
	point, action string
	// remaining counts down the arrivals.
	remaining atomic.Int64
}

// faults come from TINE_FAULT, a list such as "append.after:kill:3,commit.fenced:stop:1": at the third arrival at
// append.after the process kills itself, and at the first at commit.fenced it stops until it is continued.
var faults = parseFaults(os.Getenv("TINE_FAULT"))

func parseFaults(list string) (parsed []*fault) {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		point, rest, _ := strings.Cut(item, ":")
		action, count, _ := strings.Cut(rest, ":")
		arrival, err := strconv.ParseInt(count, 10, 64)
		if err != nil || arrival < 1 || faultSignals[action] == 0 || !slices.Contains(faultPoints, point) {
			fmt.Fprintf(os.Stderr, "TINE_FAULT: %q is not POINT:kill:N or POINT:stop:N, with a POINT of %v\n", item, faultPoints)
			os.Exit(2)
		}
		f := &fault{point: point, action: action}
		f.remaining.Store(arrival)
		parsed = append(parsed, f)
	}
	return parsed
}

// Reach marks a point at which TINE_FAULT can make the process die or freeze.
func Reach(point string) {
	for _, f := range faults {
		if f.point == point && f.remaining.Add(-1) == 0 {
			f.trigger()
		}
	}
}

// trigger sends the signal and then waits to be continued, since the signal may go to another thread and
// let this one run on for a moment.
func (f *fault) trigger() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	fmt.Fprintf(os.Stderr, "fault: %s at %s\n", f.action, f.point)
	_ = syscall.Kill(os.Getpid(), faultSignals[f.action]) // A process may always signal itself.
	<-continued
}

// armed reports whether a fault is still to come at a point, which then needs a transaction that can be left open.
func armed(point string) bool {
	return slices.ContainsFunc(faults, func(f *fault) bool { return f.point == point && f.remaining.Load() > 0 })
}

//go:build extended

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var duration = flag.Duration("duration", time.Minute, "how long the soak injects faults")

// promisedTakeover is how soon the jobs of a dead or frozen node must go on.
const promisedTakeover = 10 * time.Second

// deck has every fault, in a random order. Those that must wait out a lease are in it least often.
// A rebuild needs the whole log, and with starved caches it would hardly catch up. So a deck has one or the other.
func deck(d dice, keepsLog bool) []fault {
	quick := append(slices.Clip(networkFaults), killAtRandom, terminate, raceKey, pushHazards, recreateTopology)
	faults := slices.Concat(slices.Repeat(quick, 4), killsAtPoints(), tableFaults, slices.Repeat(loadFaults, 2), slices.Repeat(updateFaults, 2), []fault{
		crashPostgres, crashPostgres, promoteStandby, killOwnerForGood, freezeInAppend, freezeInCommit, freezeInCopy,
		strand("an append", anAppend), strand("a commit", aCommit),
		freezeAt("append.locked"), freezeAt("commit.piece"), freezeAt(pick(d, "commit.fenced", "commit.written")), freezeAt(pick(d, "commit.before", "commit.after")),
	})
	if keepsLog {
		faults = slices.Concat(faults, slices.Repeat(rebuildFaults, 2), backfillFaults)
	} else {
		faults = append(faults, starveCaches)
	}
	d.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

var (
	// streamPoints are those that a batch of changes passes. Every append with a checkpoint passes load.appended.
	streamPoints = []string{"append.before", "load.appended", "append.after", "commit.fenced", "commit.after"}
	// copyPoints are those that every copy of the table checking passes.
	copyPoints = []string{"copy.begun", "copy.locked", "copy.staged"}
)

// bankDeck is the deck of a cluster whose job follows tables.
func bankDeck(d dice) []fault {
	quick := append(slices.Clip(networkFaults), killAtRandom, terminate, crashPostgres, crashSource, dropSlot, truncateTable, rewriteTable, swapPartition)
	faults := slices.Concat(slices.Repeat(quick, 2), restoreFaults, []fault{promoteStandby, killOwnerForGood, freezeInAppend, freezeInCommit, copyWithNoFreeSlot})
	for _, action := range []string{"kill", "stop"} {
		for _, point := range streamPoints {
			faults = append(faults, inStream(action, point))
		}
		for _, point := range copyPoints {
			faults = append(faults, inCopy(action, point, pick(d, dropSlot, truncateTable, rewriteTable)), inFirstCopy(action, point))
		}
		faults = append(faults, inCopy(action, "copy.announced", dropSlot), inFirstCopy(action, "copy.announced"), inFirstCopy(action, "slot.claimed"))
	}
	d.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// TestSoak gives each deck a new cluster and the next seed, so that a round that fails can be run alone.
func TestSoak(t *testing.T) {
	s := newSetup(buildWithPoints(t))
	if s.seed == 0 {
		s.seed = uint64(rand.Uint32())
	}
	fmt.Println("seed", s.seed)
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); s.seed++ {
		d := newDice(s.seed)
		s.nodes, s.env = pick(d, 2, 3), nil
		keepsLog := s.seed%2 == 0
		if keepsLog {
			s.env = forRebuilds
		}
		faults := deck(d, keepsLog)
		if s.hasBank = s.seed%3 == 0; s.hasBank {
			faults = bankDeck(d)
		}
		t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
			s.run(t, func(yield func(fault) bool) {
				for _, f := range faults {
					if time.Now().After(end) || !yield(f) {
						return
					}
				}
			})
		})
		fmt.Printf("seed %d is done, with %v to go\n", s.seed, max(time.Until(end), 0).Round(time.Second))
	}
	fmt.Println(s.tally)
	for _, took := range s.tally.takeovers {
		if took > promisedTakeover {
			t.Errorf("a takeover took %v, and %v is promised", took, promisedTakeover)
		}
	}
}

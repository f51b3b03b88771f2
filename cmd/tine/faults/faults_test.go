package faults

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

var seed = flag.Uint64("seed", 1, "seed of the workload and the faults; 0 draws one")

var networkFaults = []fault{
	loseAnswerTo("an append", anAppend), loseAnswerTo("a commit", aCommit),
	loseEndOf("an append", anAppend), loseEndOf("a commit", aCommit),
	delayEndOf("an append", anAppend), delayEndOf("a commit", aCommit),
	delayAllOf("an append", anAppend), delayAllOf("a commit", aBareCommit),
}

var (
	freezeInAppend = freezeIn("an append", anAppend)
	freezeInCommit = freezeIn("a commit", aCommit)
)

func buildWithPoints(t *testing.T) apptest.Binary { return apptest.Build(t, "-tags=faults", "..") }

func newSetup(tine apptest.Binary) setup {
	return setup{tine: tine, seed: *seed, nodes: 2, tally: newTally()}
}

func (s setup) runOnce(t *testing.T, faults ...fault) {
	s.run(t, slices.Values(faults))
	t.Logf("\n%s", s.tally)
}

// TestFaults injects each kind of fault once. It asserts nothing about time.
func TestFaults(t *testing.T) {
	tine := buildWithPoints(t)
	t.Run("are not in a release build", func(t *testing.T) {
		if tagged, release := hasKillPoints(t, tine), hasKillPoints(t, apptest.Build(t, "..")); !tagged || release {
			t.Errorf("kill points with the tag faults: %t; without it: %t", tagged, release)
		}
	})
	for name, faults := range map[string][]fault{
		"kills":    append(killsAtPoints(), killAtRandom, terminate),
		"freezes":  {freezeInCommit, freezeInAppend},
		"postgres": append(slices.Clip(networkFaults), crashPostgres, promoteStandby),
		"loads":    loadFaults,
		"tables":   tableFaults,
		"data":     {starveCaches, raceKey, pushHazards, recreateTopology},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSetup(tine).runOnce(t, faults...)
		})
	}
}

func hasKillPoints(t *testing.T, tine apptest.Binary) bool {
	t.Helper()
	program, err := os.ReadFile(tine.Path)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Contains(program, []byte("TINE_FAULT"))
}

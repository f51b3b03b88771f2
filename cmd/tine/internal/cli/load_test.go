package cli

import "testing"

func TestLoadReportsWhatItTookAndPassedOver(t *testing.T) {
	sh := newShell(t)
	sh.write("a.csv", "k,n\na,1\na,x\n")
	sh.ok("load t s a.csv", "load 1 is done: 1 file, 1 tuple, 1 rejected", "tine dead-letters t")
	sh.ok("get t totals --json", `"count":1`)
	sh.write("a.csv", "k,n\na,1\na,2\na,3\n")
	sh.ok("load t s *.csv --every 1m", "load 2 is watching: 0 files", "skipped 1 file", "a.csv has changed")
	sh.ok("loads t --cancel 2", "load 2 is cancelled")
	sh.fails("load t s b.csv", "load 3 is failed", "no such file")
	sh.fails("load t s ../a.csv", "--load-from")
	sh.ok("loads t", "failed", "cancelled", "done")
}

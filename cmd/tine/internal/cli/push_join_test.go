package cli

import "testing"

func TestAFileForOneSideOfAJoinIsRefused(t *testing.T) {
	sh := newShell(t)
	sh.write("j.yaml", `
name: j
sources: {l: {fields: {k: int}}, r: {fields: {k: int}}}
streams: {j: {join: [{from: l, key: [k]}, {from: r, key: [k]}], steps: [{output: out}]}}`)
	sh.ok("apply j.yaml")
	sh.write("l.csv", "k\n1\n")
	sh.fails("push j l l.csv", `{"l": [...], "r": [...]}`, "one source at a time")
}

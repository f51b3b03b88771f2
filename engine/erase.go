package engine

import "github.com/tine-stream/tine/engine/exec"

// erase has the steps remove the batch's erasure from what they store.
func (f *flow) erase(erasure *Erasure) error {
	for _, node := range f.plan.Nodes {
		if node.IsForViews() || f.Options.Backfill.Skips(node) {
			continue
		}
		for _, t := range f.tasks[node.ID] {
			if err := t.erase(erasure); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *task) erase(erasure *Erasure) (err error) {
	eraser, keepsValues := t.Operator.(exec.Eraser)
	if !keepsValues {
		return nil
	}
	t.owner.Running = t.Context
	defer t.owner.RecoverPanic(&err)
	return eraser.Erase(erasure)
}

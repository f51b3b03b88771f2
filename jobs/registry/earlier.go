package registry

import (
	"context"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/joberr"
)

// PlanOfVersion returns the plan of this version of the job or an earlier one. It is an ErrConflict if this server cannot make it.
func (j *Job) PlanOfVersion(ctx context.Context, version int) (*plan.Plan, error) {
	if version == j.Version {
		return j.Plan, nil
	}
	definition, err := j.config.Store.Definition(ctx, j.ID, version)
	if err != nil {
		return nil, err
	}
	p, err := steps.Build([]byte(definition), plan.Options{Operators: j.config.Operators, Stored: true})
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrConflict, "this server cannot read version %d of the topology: %s", version, err.Error())
	}
	return p, nil
}

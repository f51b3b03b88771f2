package read

import (
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/registry"
)

// feedChoice says which of a feed's items a reader gets. The zero value gives all.
type feedChoice struct {
	// tenant is for an output, and the others are for the dead letters.
	tenant     filter.Tenant
	letters    *filter.Letters
	step, code string
}

// chooseItems refuses a feed that the job lacks, or that the request's token may not read.
func chooseItems(j *registry.Job, request FeedRequest) (feedChoice, error) {
	if request.Output == engine.DeadLetterFeed {
		letters, err := filter.ChooseLetters(j.Plan, request.Tenant, request.Listed)
		return feedChoice{letters: letters, step: request.Step, code: request.Code}, err
	}
	if err := j.CheckOutput(request.Output); err != nil {
		return feedChoice{}, err
	}
	_, err := request.Tenant.BindOutput(j.Plan.Output(request.Output))
	return feedChoice{tenant: request.Tenant}, err
}

func (c *feedChoice) givesAll() bool {
	return len(c.tenant) == 0 && c.letters == nil && c.step == "" && c.code == ""
}

// showLetter may change the letter.
func (c *feedChoice) showLetter(letter *engine.DeadLetter) bool {
	return (c.step == "" || c.step == letter.Step) && (c.code == "" || c.code == letter.Code) && c.letters.Show(letter)
}

// tuplesOf returns whether a row of an output's chunk is given. A chunk has the fields of the version that wrote it, and if
// those cannot have the tenant's values, none of its tuples is the tenant's.
func (c *feedChoice) tuplesOf(schema column.Schema, table *column.Table) func(row int) bool {
	condition, err := c.tenant.Bind("", schema)
	return func(row int) bool { return err == nil && condition.Allows(table.Cols, row) }
}

package postgres

import (
	"testing"

	"github.com/tine-stream/tine/store/upstream"
)

func TestAReplayFindsOutAnotherHistory(t *testing.T) {
	last := upstream.Commit{LSN: 50, At: 5}
	for name, c := range map[string]struct {
		confirmed upstream.LSN
		sent      []upstream.Commit
		isSame    bool
	}{
		"nothing to replay":                {70, nil, true},
		"only other tables since the last": {60, nil, true},
		"the last again":                   {10, []upstream.Commit{{LSN: 20, At: 2}, last}, true},
		"the last is missing":              {10, []upstream.Commit{{LSN: 20, At: 2}}, false},
		"another in its place":             {10, []upstream.Commit{{LSN: 50, At: 9}}, false},
		"one more after it":                {10, []upstream.Commit{last, {LSN: 65, At: 9}}, false},
		"one where there was none":         {60, []upstream.Commit{{LSN: 65, At: 9}}, false},
	} {
		r := newReplay(position{Next: 70, Last: last}, c.confirmed)
		var err error
		for _, commit := range c.sent {
			if err == nil {
				err = r.begin(commit)
			}
			if !r.isSkipping || r.isDone {
				t.Errorf("%s: %v is taken for new", name, commit)
			}
		}
		if err == nil {
			err = r.begin(upstream.Commit{LSN: 70, At: 10})
		}
		if (err == nil) != c.isSame || c.isSame && (r.isSkipping || !r.isDone) {
			t.Errorf("%s: %v, %+v", name, err, r)
		}
	}
}

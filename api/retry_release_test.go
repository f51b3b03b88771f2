package api_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestLettersOfAReleasedDatabaseCanBeRetried(t *testing.T) {
	t.Parallel()
	const job = "/v1/topologies/kinds"
	r := release{t, filepath.Join("testdata", "releases", "migration4")}
	c := r.open()
	c.post(job+"/job/resume", "").is(http.StatusOK)
	c.get(job+"/states/latest?k=c&n=0&fresh=true").has("rows", "[]")
	c.send(http.MethodPut, job, edited(r.file("kinds.yaml"), "{share: 100 / n}", `{share: "100 / greatest(n, 1)"}`)).is(http.StatusOK)
	c.post(job+"/dead-letters/retry?wait=true&to_batch=3", "").has("retried", "2").has("not_retried", "0")
	c.get(job+"/states/latest?k=c").has("rows", `[{"k":"c","n":0,"j":null,"at":"2020-01-31T15:00:21Z"}]`)
	if letters := c.get(job + "/dead-letters?code=invalid").body; strings.Count(letters, `is not an int`) != 2 {
		t.Errorf("the text that is still invalid has no second letter: %s", letters)
	}
}

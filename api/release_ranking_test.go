package api_test

import (
	"net/http"
	"path/filepath"
	"testing"
)

// The database has had the scores 10 and 20 of game 1, and 5 of game 2.
func TestARankingThatWasStoredWithoutAKeyGoesOnUntilARebuildGivesItOne(t *testing.T) {
	t.Parallel()
	r := release{t, filepath.Join("testdata", "releases", "migration10-ranking")}
	c := r.openWith(nil)
	const job = "/v1/topologies/ranking"
	c.post(job+"/sources/scores?wait=true", `{"game": 1, "score": 30}`).is(http.StatusOK)
	c.send(http.MethodPut, job, r.file("ranking.yaml")+"description: again").is(http.StatusOK).has("added", "[]").has("dropped", "[]")
	c.post(job+"/sources/scores?wait=true", `{"game": 2, "score": 7}`).is(http.StatusOK)
	const rows = `[{"game":1,"place":1,"score":60},{"game":1,"place":2,"score":40},{"game":2,"place":1,"score":14},{"game":2,"place":2,"score":10}]`
	c.get(job+"/states/doubled?order_by=game,place").has("rows", rows)

	c.send(http.MethodPut, job+"?rebuild=true", r.file("ranking.yaml")).is(http.StatusAccepted)
	c.await(job+"/schema", `"key":[{"name":"game"`)
	c.get(job+"/states/doubled").has("rows", rows)
	c.get(job+"/states/best?game=2&place=2").has("rows", `[{"game":2,"score":5,"place":2}]`)
}

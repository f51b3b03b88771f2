package api_test

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
)

func TestADraftIsAJobThatTakesItsFile(t *testing.T) {
	long := strings.Repeat("amount spent ", 6) + "in all"
	file := "shop," + long + "\ncaf\xe9,\"$1,250.50\"\ncaf\xe9,N/A\ncaf\xe9,2\n"
	c := newClient(t)
	refusal := c.post("/v1/draft?name=Sales.csv", file).isProblem(422, "line 2", "encoding")
	if refusal.Errors[0].Path != "charset" {
		t.Errorf("got %+v, want it to blame charset", refusal)
	}
	drafted := decode[wire.Draft](c.post("/v1/draft?name=Sales.csv&charset=windows-1252", file).has("format", `"csv"`))
	c.post("/v1/topologies", drafted.Document).is(201)
	c.post("/v1/topologies/sales/sources/events?wait=true", file, "Content-Type: text/csv; charset=windows-1252").is(200)
	if rows := c.get("/v1/topologies/sales/states/by_shop").is(200).String(); !strings.Contains(rows, `"shop":"café"`) || !strings.Contains(rows, `:1252.50,"count":3`) {
		t.Errorf("got %s, want 1252.50 in 3 tuples", rows)
	}
}

func TestADraftIsRefusedWithTheCause(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{}))
	c.post("/v1/draft", "PK\x03\x04").isProblem(422, "workbook", "CSV")
	c.post("/v1/draft", `{"a": 1,}`).isProblem(422, "malformed JSON")
	c.post("/v1/draft?charset=klingon", "a,b\n1,2").isProblem(422, "unknown charset")
	c.post("/v1/draft?size=-1", "a,b\n1,2").isProblem(400, "size")
	c.post("/v1/draft", strings.Repeat("a", 2<<20+1)).isProblem(413, "first MiB")
}

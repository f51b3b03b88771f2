package api_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// keyed returns a topology that counts by one field into each of these states.
func keyed(name, field string, states ...string) string {
	key, _ := json.Marshal(field)
	document := fmt.Sprintf("name: %s\nsources: {s: {fields: {%s: text}}}\nstreams:\n", name, key)
	for i, state := range states {
		document += fmt.Sprintf("  x%d: {from: s, steps: [{group_by: [%s]}, {persistent_aggregate: {state: %s, values: {n: count(*) + %d}}}]}\n",
			i, key, state, i)
	}
	return document
}

func TestNamesThatAreNearlyTheSameShareNoTable(t *testing.T) {
	long := strings.Repeat("x", 47)
	names := []string{"a-b", "a_b", long + "a", long + "b", "select"}
	c := newClient(t)
	for _, name := range names {
		c.post("/v1/topologies", keyed(name, "k", names...)).is(201).hasHeader("Location", "/v1/topologies/"+name)
		c.post("/v1/topologies/"+name+"/sources/s?wait=true", name, "Content-Type: text/plain").is(200)
	}
	c.delete("/v1/topologies/a-b").is(204)
	db := c.connect()
	for _, name := range names[1:] {
		for i, state := range names {
			want := fmt.Sprintf(`[{"k": %q, "n": %d}]`, name, 1+i)
			c.get("/v1/topologies/"+name+"/states/"+state).has("rows", want)
			var viewed string
			err := db.QueryRow(t.Context(), "SELECT json_agg(json_build_object('k', k, 'n', n))::text FROM "+pgx.Identifier{"tine_" + name, state}.Sanitize()).Scan(&viewed)
			if err != nil || compact(viewed) != compact(want) {
				t.Errorf("the view of %s in %s has %s, %v", state, name, viewed, err)
			}
		}
	}
}

// plainLabels matches a drawing whose quoted labels hold nothing that Mermaid or dot would act on.
var plainLabels = regexp.MustCompile(`^[^"]*("([\pL\d _.,×\[\]-]|&?#\d+;|<br/>|\\n)*"[^"]*)*$`)

func TestOddFieldNamesAndValuesStayText(t *testing.T) {
	c := newClient(t)
	db := c.connect()
	for i, odd := range []string{
		`a"; SELECT 1; --`, `it's \ $1 %s %I`, "two\r\nlines", `"] --> <b>|x|`, "{{x}} `y` &amp;", "ctid", "c0", "Ünï 名", strings.Repeat("é", 31) + "z",
	} {
		name := fmt.Sprint("odd", i)
		path := "/v1/topologies/" + name
		c.post("/v1/topologies", keyed(name, odd, "counts")).is(201)
		tuple := must(json.Marshal(map[string]string{odd: odd}))(t)
		c.post(path+"/sources/s?wait=true", string(tuple)).has("accepted", "1")

		state := path + "/states/counts?" + url.Values{odd: {odd}, "where": {pgx.Identifier{odd}.Sanitize() + " <> ''"}}.Encode()
		if rows := decode[struct{ Rows []map[string]any }](c.get(state).is(200)).Rows; len(rows) != 1 || rows[0][odd] != odd {
			t.Errorf("%q: the state has %v", odd, rows)
		}
		cell := strings.ReplaceAll(odd, "\r\n", "\n") // as package csv reads it
		if cells := must(csv.NewReader(c.open(state, asCSV)).ReadAll())(t); len(cells) != 2 || cells[0][0] != cell || cells[1][0] != cell {
			t.Errorf("%q: the CSV has %q", odd, cells)
		}
		var viewed string
		err := db.QueryRow(t.Context(), "SELECT "+pgx.Identifier{odd}.Sanitize()+" FROM tine_"+name+".counts").Scan(&viewed)
		if err != nil || viewed != odd {
			t.Errorf("%q: the view has %q, %v", odd, viewed, err)
		}
		for _, format := range []string{"mermaid", "dot"} {
			if drawing := c.get(path + "/plan?format=" + format).is(200); !plainLabels.MatchString(drawing.body) {
				t.Errorf("%q: %v", odd, drawing)
			}
		}
	}
}

func TestAnOddNameInAPathIsOnlyUnknown(t *testing.T) {
	c := newClient(t, ratios)
	for _, odd := range []string{"%00", "%ff", "a%0d%0aX-Added:%201", "'%22;--", "ratios%2Fjob"} {
		c.get("/v1/topologies/"+odd).hasHeader("X-Added", "").isProblem(404)
		c.get("/v1/topologies/" + odd + "/commits").isProblem(404)
		c.post("/v1/topologies/"+odd+"/job/pause", "").isProblem(404)
		c.post("/v1/topologies/ratios/sources/"+odd, "").isProblem(404)
	}
}

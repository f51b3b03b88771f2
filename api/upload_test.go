package api_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const (
	summed      = "name: summed\nsources: {s: {fields: {k: text, n: int}}}\nviews: {total: 'select count(*) as tuples, sum(n) as total from s'}"
	summedFiles = "/v1/topologies/summed/sources/s/files?wait=true&piece_kib=1&name="
)

func countingRows(count int) string {
	text := "k,n\n"
	for n := 1; n <= count; n++ {
		text += fmt.Sprintf("a,%d\n", n)
	}
	return text
}

func (c client) hasSummed(count int) {
	c.Helper()
	c.get("/v1/topologies/summed/states/total?fresh=true").has("rows", fmt.Sprintf(`[{"tuples": %d, "total": %d}]`, count, count*(count+1)/2))
}

func TestAnUploadGoesOnFromWhatIsStored(t *testing.T) {
	c := newClient(t, summed)
	const byName = "Content-Type: application/octet-stream"
	refusal := c.post(summedFiles+"a.csv", strings.Replace(countingRows(1000), "a,700", "a,x", 1), byName).isProblem(422, "line 701")
	stored := refusal.Stored
	if stored == nil || stored.Accepted == 0 || stored.StoredLine != int(stored.Accepted)+1 {
		t.Fatalf("the refusal says that %+v is stored", stored)
	}
	c.hasSummed(int(stored.Accepted))
	for range 2 {
		c.post(summedFiles+"a.csv.gz", gzipped(countingRows(1000)), byName, "Idempotency-Key: mended").is(200).
			has("accepted", fmt.Sprint(1000-stored.Accepted)).has("skipped", fmt.Sprint(stored.Accepted)).has("stored_line", "1001")
	}
	c.post(summedFiles+"a.csv.1", countingRows(1001), byName).is(200).has("accepted", "1").has("skipped", "1000")
	c.hasSummed(1001)

	c.post(summedFiles+"a.csv.1", strings.Replace(countingRows(1001), "a,900", "a,009", 1), byName).isProblem(409, "has changed in lines", "again=true")
	for range 2 {
		c.post(summedFiles+"a.csv.1&again=true", countingRows(1001), byName, "Idempotency-Key: again").is(200).has("accepted", "1001")
	}
	c.get("/v1/topologies/summed/states/total").has("rows", `[{"tuples": 2002, "total": 1003002}]`)
}

func TestAnUploadThatIsCutOffStoresNoHalfLine(t *testing.T) {
	c := newClient(t, summed)
	text := countingRows(1000)
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", c.server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	fmt.Fprintf(connection, "POST %sa.csv HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", summedFiles, len(text), text[:len(text)-3])
	_ = connection.(*net.TCPConn).CloseWrite()
	if answer, _ := io.ReadAll(connection); !strings.Contains(string(answer), "unexpected EOF") {
		t.Errorf("the answer is %s", answer)
	}
	c.post(summedFiles+"a.csv", text, "Content-Type: text/csv").is(200)
	c.hasSummed(1000)
}

func TestAnUploadThatCannotWorkSaysWhy(t *testing.T) {
	c := newClient(t, summed)
	const csv = "Content-Type: text/csv"
	c.post(summedFiles, "", csv).isProblem(400, "name")
	c.post(summedFiles+"a&cursor=x", "", csv).isProblem(400, "cursor")
	c.post(summedFiles+"a", gzipped(countingRows(10))[:30], csv).isProblem(422, "cannot be read")
	c.post(summedFiles+"a", "k,n\nZ\xfcrich,1", csv).isProblem(422, "charset")
	c.post(summedFiles+"a", "k,n\nZ\xfcrich,1", csv+"; charset=unheard-of").isProblem(422, "unknown charset")
	c.post(summedFiles+"a", "k,n\nZ\xfcrich,1", csv+"; charset=windows-1252").is(200).has("accepted", "1")

	const accented = "k,n\na,1\nZ\xfcrich,1\n"
	c.post(summedFiles+"c", accented, csv+"; charset=windows-1252").is(200)
	c.post(summedFiles+"c", accented, csv).isProblem(422, "line 3", "charset")

	begun := decode[wire.Upload](c.post(summedFiles+"b&more=true", "k,n\na,1\na,", csv).is(200))
	c.delete("/v1/topologies/summed").is(http.StatusNoContent)
	c.post("/v1/topologies", summed).is(http.StatusCreated)
	c.post(summedFiles+"b&cursor="+begun.Cursor, "\na,2", csv).isProblem(410, "from its start")
}

func TestTenantsHaveLedgersOfTheirOwn(t *testing.T) {
	c := newGuardedClient(t, metered)
	const files, own = meteredEvents + "/files?wait=true&name=", `{"tenant": "acme", "user": "a", "n": 1}`
	c.post(files+"globex.json", own).is(200)
	acme := c.limitedTo(acmeOnly)
	acme.post(files+"a.json", own).is(200).has("accepted", "1").lacks("globex")
	acme.post(files+"a.json", own).is(200).has("skipped", "1")
	acme.post(files+"a.json", own+"\n"+strings.Replace(own, "acme", "globex", 1)).isProblem(403)
}

func TestAnEditNearTheStartOfALargeFileIsRefused(t *testing.T) {
	c := newClient(t, summed)
	const files, csv = "/v1/topologies/summed/sources/s/files?wait=true&name=a.csv", "Content-Type: text/csv"
	text := countingRows(20_000) + strings.Repeat(strings.Repeat("a", 1000)+",0\n", 5000)
	c.post(files, text, csv).is(200)
	c.post(files, strings.Replace(text, "a,1\n", "a,-1\n", 1), csv).isProblem(409, "has changed")
}

func TestLinesThatFilesRepeatDoNotMakeOneAnEditOfTheOther(t *testing.T) {
	c := newClient(t, summed)
	for _, first := range []string{"x,1\n", "y,1\n"} {
		c.post(summedFiles+"a.csv", "k,n\n"+first+strings.Repeat("a,1\nb,1\n", 10), "Content-Type: text/csv").is(200).has("accepted", "21")
	}
}

func TestAnEarlierCopyThatIsPushedAgainLeavesTheFileKnown(t *testing.T) {
	c := newClient(t, summed)
	const csv = "Content-Type: text/csv"
	c.post(summedFiles+"a.csv", countingRows(10), csv).is(200)
	c.post(summedFiles+"a.csv", countingRows(15), csv).is(200)
	c.post(summedFiles+"a.csv&again=true", countingRows(10), csv).is(200).has("accepted", "10")
	c.post(summedFiles+"a.csv", countingRows(15), csv).is(200).has("accepted", "0")
	c.post(summedFiles+"b.csv", countingRows(20), csv).is(200).has("accepted", "20").
		has("notes", `["it starts with the same lines as a.csv, which the source had already; both count"]`)
}

func TestAnUploadThatFindsNoRoomGoesOnLater(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxBacklog: 2}, api.Config{ClientTimeout: 2 * time.Second}, summed)
	c.post("/v1/topologies/summed/job/pause", "").is(200)
	refusal := c.post(summedFiles+"a.csv", countingRows(300), "Content-Type: text/csv").isProblem(429, "unprocessed")
	if refusal.Stored == nil || refusal.Stored.Accepted == 0 {
		t.Fatalf("the refusal says that %+v is stored", refusal.Stored)
	}
	c.post("/v1/topologies/summed/job/resume", "").is(200)
	c.hasSummed(int(refusal.Stored.Accepted))
	c.post(summedFiles+"a.csv", countingRows(300), "Content-Type: text/csv").is(200)
	c.hasSummed(300)
}

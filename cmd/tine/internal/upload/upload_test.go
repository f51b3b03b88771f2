package upload

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/client"
)

// The commands' tests run uploads against a real server. These need journals that a day has aged.
func TestPiecesWhoseKeysHaveExpiredAreNeverSentBlindly(t *testing.T) {
	for name, test := range map[string]struct {
		etag              string
		accepted, batchID int64
		// pushes is -1 if the upload must stop.
		pushes int
	}{
		"the job has it":             {"1-1", 5, 5, 0},
		"the job lacks it":           {"2-1", 4, 5, 1},
		"the job may be another":     {"2-1", 5, 5, -1},
		"its answer was never given": {"1-1", 5, 0, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_CACHE_HOME", "")
			t.Setenv("HOME", t.TempDir())
			pushes := 0
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				pushes++
				fmt.Fprint(w, `{"batch_id": 5, "accepted": 1}`)
			}))
			defer server.Close()
			u := Upload{Path: "/in", PieceBytes: 100, Stored: &client.Topology{ETag: "1-1"}, Note: t.Logf, Progress: func(Result) {}}
			u.Client, _ = client.New(server.URL, client.Options{})
			if _, err := u.Run(t.Context(), strings.NewReader("{}")); err != nil {
				t.Fatal(err)
			}
			ageJournal(t, test.batchID)
			u.Stored.ETag, u.Stored.Job.AcceptedBatchID, pushes = test.etag, test.accepted, 0
			_, err := u.Run(t.Context(), strings.NewReader("{}"))
			if _, cannotResume := errors.AsType[*CannotResumeError](err); cannotResume != (test.pushes < 0) || cannotResume != (err != nil) || pushes != max(test.pushes, 0) {
				t.Errorf("got %d pushes and the error %v, want %d", pushes, err, test.pushes)
			}
		})
	}
}

func ageJournal(t *testing.T, batchID int64) {
	cache, _ := os.UserCacheDir()
	paths, _ := filepath.Glob(filepath.Join(cache, "tine", "pushes", "*"))
	file, err := os.OpenFile(paths[0], os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	j := journal{file: file}
	r, err := j.record(0)
	r.SentAt, r.BatchID = r.SentAt-24*60*60, batchID
	if err := errors.Join(err, j.save(0, r), j.close(false)); err != nil {
		t.Fatal(err)
	}
}

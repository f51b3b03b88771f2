package codec

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func connect(t *testing.T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomNumber(r *rand.Rand) string {
	return pick(r, "", "", "-") + pick(r, "0", "7", "120", "12345678", "9007199254740993", "123456789012345678901") +
		pick(r, "", "", ".0", ".50", ".001", ".123456789") + pick(r, "", "", "", "e0", "E+2", "e-3", "e25", "e-30")
}

func randomString(r *rand.Rand) string {
	var text strings.Builder
	for range r.IntN(4) {
		text.WriteString(pick(r, "a", "b", "B", "longer words", "é", "😀", "\x7f", `\u00e9`, `\ud83d\ude00`, `\n\b\f\r\t`, `\u001f`, `\"`, `\\`, `\/`, "{["))
	}
	return `"` + text.String() + `"`
}

func randomJSON(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(3) == 0 {
		return pick(r, randomNumber(r), randomString(r), pick(r, "true", "false", "null"))
	}
	items, brackets := make([]string, r.IntN(5)), pick(r, "[]", "{}")
	for i := range items {
		if items[i] = randomJSON(r, depth-1); brackets == "{}" {
			items[i] = randomString(r) + pick(r, ":", " : ") + items[i]
		}
	}
	return brackets[:1] + strings.Join(items, pick(r, ",", " ,\n")) + pick(r, "", " ") + brackets[1:]
}

func TestJSONBAsPostgresPrintsIt(t *testing.T) {
	t.Parallel()
	texts := []string{
		"1e131071", "1e131072", "0.1e131072", "1e-16383", "1e-16384", "0e-16384", "0e200000", "0e9999999999", "-0.00", `"\u0000"`,
		`"\ud800"`, `"\ud800\u0041"`, `{"a":"\u0000","a":1}`, "", "[1,]", "01", "1 2", " [ ] ",
		strings.Repeat("[", maxJSONBDepth) + strings.Repeat("]", maxJSONBDepth),
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		texts = append(texts, randomJSON(r, 3))
	}
	conn := connect(t)
	for _, text := range texts {
		var want string
		wantErr := conn.QueryRow(t.Context(), "SELECT $1::text::jsonb::text", text).Scan(&want)
		if got, err := AppendJSONB(nil, []byte(text)); string(got) != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%.200s gives %.200s, %v; Postgres gives %.200s, %v", text, got, err, want, wantErr)
		}
	}
}

// TestZonesAsInPostgres goes through the half hours around changes of offset, where readings repeat or are skipped.
func TestZonesAsInPostgres(t *testing.T) {
	t.Parallel()
	conn := connect(t)
	for _, name := range []string{"America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		for change := time.Date(2011, 1, 1, 0, 0, 0, 0, zone); change.Year() == 2011; {
			_, change = change.ZoneBounds()
			for step := -6; step <= 6; step++ {
				clock := time.Date(change.Year(), change.Month(), change.Day(), change.Hour(), 30*step, 0, 0, time.UTC).Format(time.DateTime)
				var want time.Time
				if err := conn.QueryRow(t.Context(), "SELECT $1::text::timestamptz", fmt.Sprint(clock, " ", name)).Scan(&want); err != nil {
					t.Fatal(err)
				}
				if got, err := ParseTimestamp([]byte(clock), zone); got != want.UnixMicro() || err != nil {
					t.Errorf("%s in %s gives %v, %v; Postgres gives %v", clock, name, time.UnixMicro(got).UTC(), err, want.UTC())
				}
			}
		}
	}
}

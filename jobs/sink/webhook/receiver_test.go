package webhook

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
)

func TestURLNeedsAHostAndASecret(t *testing.T) {
	for text, want := range map[string]string{
		"https://example.com/a?b#whsec_c2VjcmV0":    "",
		"https://example.com#c2VjcmV0":              "",
		"https://example.com#whsec_YQ%3D%3D":        "",
		"https://example.com#" + webhooktest.Secret: "",
		"https://example.com/SECRET":                "must end with #",
		"https://example.com/#whsec_":               "must end with #",
		"https://example.com/#whsec_SECRET!":        "must end with #",
		"https://example.com/#%SECRET":              "must end with #",
		"https:/SECRET#whsec_c2VjcmV0":              "no host",
		"https://example.com:SECRET#whsec_c2VjcmV0": "malformed",
	} {
		_, _, err := parseURL(text)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET")) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, test := range []struct {
		text, date string
		want       time.Duration
	}{
		{"", "", 0}, {"soon", "", 0}, {"-3", "", 0}, {"3", "", 3 * time.Second}, {"99999999999999999999999", "", maxRetryAfter},
		{date(time.Minute), "", time.Minute}, {date(-time.Minute), "", 0}, {date(1000 * time.Hour), "", maxRetryAfter},
		{date(-time.Minute), date(-3 * time.Minute), 2 * time.Minute},
	} {
		if got := parseRetryAfter(http.Header{"Retry-After": {test.text}, "Date": {test.date}}, now); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func raw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, answer)
		_ = conn.Close()
	}
}

func TestAnswersAreToldWithoutTheirTextOrTheURL(t *testing.T) {
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"299":      {handler: raw("HTTP/1.1 299 SECRET\r\n\r\n")},
		"endless":  {handler: func(w http.ResponseWriter, r *http.Request) { _ = http.NewResponseController(w).Flush(); stall(w, r) }},
		"410":      {raw("HTTP/1.1 410 SECRET\r\n\r\nSECRET"), "the receiver answered 410 Gone"},
		"redirect": {raw("HTTP/1.1 307 x\r\nLocation: /SECRET\r\n\r\n"), "the receiver answered 307 Temporary Redirect, and redirects are not followed"},
		"garbage":  {raw("SECRET\r\n\r\n"), "the receiver gave no valid HTTP answer"},
		"hang-up":  {raw(""), "the receiver closed the connection without an answer"},
		"stall":    {stall, "the receiver did not answer within the timeout of 50ms"},
		"down":     {nil, "the connection to the receiver failed: connection refused"},
		"TLS":      {nil, "the receiver's TLS certificate has expired, or is not from an authority that this server trusts"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if user, password, _ := r.BasicAuth(); user+password+r.URL.String() != "meSECRET/SECRET?key=SECRET" {
					t.Errorf("got %s as %s:%s", r.URL, user, password)
				}
				test.handler(w, r)
			}))
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			defer server.Close()
			timeout := time.Minute
			switch name {
			case "TLS":
				server.StartTLS()
			case "down":
				server.Start()
				server.Close()
			case "stall":
				timeout = 50 * time.Millisecond
				fallthrough
			default:
				server.Start()
			}
			to, err := newReceiver(strings.Replace(server.URL, "//", "//me:SECRET@", 1)+"/SECRET?key=SECRET#"+webhooktest.Secret, timeout)
			if err != nil {
				t.Fatal(err)
			}
			defer to.close()
			if _, err := to.send(t.Context(), "msg_1", []byte("{}")); err == nil && test.want != "" || err != nil && err.Error() != test.want {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

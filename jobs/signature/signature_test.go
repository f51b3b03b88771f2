package signature

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func headerOf(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

// GitHub's example is from its manual, and Standard Webhooks' from the tests of its library. Stripe's was made with
// printf '1614265330.{"id":"evt_1"}' | openssl dgst -sha256 -hmac whsec_test.
const (
	githubExample   = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	standardExample = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	stripeExample   = "347e9afe3d74ec4c5cbefd270edc9246513ae3da7b375223e302560fbd4146eb"
	standardID      = "webhook-id: msg_p5jXN8AQM9LWM0D4loKWxJek"
	standardTime    = "webhook-timestamp: 1614265330"
)

var (
	signedAt = time.Unix(1614265330, 0)
	examples = map[string]struct {
		secret, body string
		// Each of good and bad is a request's headers.
		good, bad [][]string
	}{
		"github": {
			"It's a Secret to Everybody", "Hello, World!",
			[][]string{{"X-Hub-Signature-256: " + githubExample}},
			[][]string{
				{}, {"X-Hub-Signature-256: "}, {"X-Hub-Signature-256: " + githubExample[:69]}, {"X-Hub-Signature-256: " + githubExample[7:]},
				{"X-Hub-Signature-256: sha256=" + strings.ToUpper(githubExample[7:])}, {"X-Hub-Signature-256: " + githubExample, "X-Hub-Signature-256: x"},
				{"X-Hub-Signature: sha1=01dc10d0c83e72ed246219cdd91669667fe2ca59"},
			},
		},
		"stripe": {
			"whsec_test", `{"id":"evt_1"}`,
			[][]string{{"Stripe-Signature: t=1614265330,v1=" + stripeExample}, {"Stripe-Signature: t=1614265330,v1=00,v1=" + stripeExample + ",v1=zz,v0=11"}},
			[][]string{
				{"Stripe-Signature: t=1614265330"}, {"Stripe-Signature: v1=" + stripeExample}, {"Stripe-Signature: t=1614265330,v0=" + stripeExample},
				{"Stripe-Signature: t=1614265331,v1=" + stripeExample}, {"Stripe-Signature: t=1614265330,v1=" + stripeExample + ",t=1614265331"},
			},
		},
		"standard": {
			"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`,
			[][]string{
				{standardID, standardTime, "webhook-signature: " + standardExample},
				{standardID, standardTime, "webhook-signature: v1,AAAA v1a,BBBB " + standardExample + " v1,"},
			},
			[][]string{
				{standardID, standardTime}, {standardID, "webhook-signature: " + standardExample}, {standardTime, "webhook-signature: " + standardExample},
				{standardID + "x", standardTime, "webhook-signature: " + standardExample}, {standardID, standardTime, "webhook-signature: v2" + standardExample[2:]},
			},
		},
	}
)

func TestKnownSignatures(t *testing.T) {
	for name, e := range examples {
		scheme, body := Schemes[name], []byte(e.body)
		for _, lines := range e.good {
			header := headerOf(lines...)
			if err := scheme.Verify(e.secret, header, body, signedAt); err != nil || !IsPresent(header) {
				t.Errorf("%s: %q: %v", name, lines, err)
			}
			if scheme.Verify(e.secret, header, []byte(e.body+"\n"), signedAt) == nil || scheme.Verify(e.secret+"BBBB", header, body, signedAt) == nil {
				t.Errorf("%s: %q also fits another body or secret", name, lines)
			}
		}
		for _, lines := range e.bad {
			if err := scheme.Verify(e.secret, headerOf(lines...), body, signedAt); err == nil || errors.Is(err, ErrOutsideWindow) {
				t.Errorf("%s: %q: got %v", name, lines, err)
			}
		}
	}
}

func TestASignedTimeMustBeWithinFiveMinutes(t *testing.T) {
	for name, e := range examples {
		for _, age := range []time.Duration{-301 * time.Second, -5 * time.Minute, 5 * time.Minute, 301 * time.Second, 1000 * time.Hour} {
			var want error
			if age.Abs() > 5*time.Minute && name != "github" {
				want = ErrOutsideWindow
			}
			if err := Schemes[name].Verify(e.secret, headerOf(e.good[0]...), []byte(e.body), signedAt.Add(age)); !errors.Is(err, want) {
				t.Errorf("%s after %v: got %v, want %v", name, age, err, want)
			}
		}
	}
}

func TestWhatTheStandardLibrarySignsIsAccepted(t *testing.T) {
	for size := 24; size <= 66; size++ { // These have every padding, and the last are longer than the hash's block.
		secret := "whsec_" + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xfb, 0xff, byte(size)}, size)[:size])
		id, body := "msg_"+strconv.Itoa(size), bytes.Repeat([]byte("\x00\xff.%s"), size-24)
		sender, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			t.Fatal(err)
		}
		signature, err := sender.Sign(id, signedAt, body)
		header := headerOf("webhook-id: "+id, "webhook-timestamp: "+strconv.FormatInt(signedAt.Unix(), 10), "webhook-signature: "+signature)
		if err := errors.Join(err, standard.Verify(secret, header, body, signedAt)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnEventWithoutAnIDIsKnownByItsBody(t *testing.T) {
	if id := stripe.Open(nil, []byte(`{"data": {"id": "ch_1"}, "id": "evt_1"}`)).ID; id != "evt_1" {
		t.Errorf("the id is %q", id)
	}
	for _, scheme := range []Scheme{stripe, github} {
		first, again, other := scheme.Open(nil, []byte(`{"a": 1}`)), scheme.Open(nil, []byte(`{"a": 1}`)), scheme.Open(nil, []byte(`{"a": 2}`))
		if first.ID != again.ID || first.ID == other.ID {
			t.Errorf("%s: the ids are %q, %q and %q", scheme.Header, first.ID, again.ID, other.ID)
		}
	}
}
